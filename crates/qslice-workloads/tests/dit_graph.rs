//! The DiT graph has the published structure, and each scale does its share of the arithmetic.

use qslice_workloads::dit::{self, Node, Scale};

fn totals(nodes: &[Node]) -> (u32, u64) {
    (
        nodes.iter().map(|node| node.dispatches).sum(),
        nodes.iter().map(|node| node.multiply_adds).sum(),
    )
}

#[test]
fn the_graph_has_the_published_totals() {
    let graph = dit::graph();
    assert_eq!(graph.len(), 2_553);
    assert_eq!(totals(&graph), (6_833, 26_840_955_355_136));
}

#[test]
fn batches_have_the_published_maxima() {
    for (batch, published) in [
        (1, (14, 28_588_376_064)),
        (8, (40, 124_334_546_944)),
        (16, (79, 235_121_401_856)),
    ] {
        let graph = dit::graph();
        let batches = graph.chunks(batch).map(totals);
        let most = batches.fold((0, 0), |a, b| (a.0.max(b.0), a.1.max(b.1)));
        assert_eq!(most, published, "batch {batch}");
    }
}

#[test]
fn the_graph_has_the_digest_of_the_models_table() {
    let row = |node: Node| {
        let phase = match node.evaluation {
            Some(index) => format!("evaluation-{index}"),
            None => "prepare".to_owned(),
        };
        let (kind, family) = (node.kind, node.family);
        let (dispatches, work) = (node.dispatches, node.multiply_adds);
        format!("{phase},{kind},{family},{dispatches},{work}\n")
    };
    let table: String = dit::graph().into_iter().map(row).collect();
    assert_eq!(
        qslice_bits::sha256(table.as_bytes()).to_string(),
        "3f2dcaaa9a8cae0cff5de8e2436d6c1868139e0c9d267c11fc2f7ed30ddbfa0b"
    );
}

#[test]
fn the_full_scale_does_exactly_the_tables_multiply_adds() {
    let table: Vec<_> = dit::graph().iter().map(|node| node.multiply_adds).collect();
    assert_eq!(dit::multiply_adds(Scale::Full), table);
}

#[test]
fn the_small_scale_keeps_each_quantum_within_three_percent_of_its_share() {
    for (node, work) in dit::graph().iter().zip(dit::multiply_adds(Scale::Small)) {
        let error = (work * 8_192).abs_diff(node.multiply_adds);
        assert!(error * 100 <= node.multiply_adds * 3, "{work} for {node:?}");
    }
}

#[test]
fn a_scale_parses_from_its_name_and_nothing_else() {
    for scale in [Scale::Tiny, Scale::Small, Scale::Full] {
        assert_eq!(scale.to_string().parse(), Ok(scale));
    }
    assert_eq!(
        "huge".parse::<Scale>().unwrap_err().to_string(),
        "`huge` is not a scale: use tiny, small or full"
    );
}
