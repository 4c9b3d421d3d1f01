//! The comparison for people.

use comfy_table::{Table, presets};
use qslice_bits::files::{Difference, Summary, Tensor, TensorComparison};

pub(super) fn render(tensors: &[TensorComparison]) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header([
        "tensor",
        "in",
        "dtype",
        "shape",
        "non-finite",
        "nonzero",
        "max abs",
        "sha256",
    ]);
    let mut lines = Vec::new();
    for found in tensors {
        let sides = if found.is_identical() {
            // A raw file's side has no shape to show.
            let sides = found.left().into_iter().chain(found.right());
            vec![("both", sides.max_by_key(|side| side.tensor().shape()))]
        } else {
            lines.extend(explain(found));
            vec![("A", found.left()), ("B", found.right())]
        };
        for (file, summary) in sides {
            if let Some(summary) = summary {
                table.add_row(row(name(found), file, summary));
            }
        }
    }
    format!(
        "{}\n\n{}{}",
        table.trim_fmt(),
        lines.concat(),
        verdict(tensors)
    )
}

fn name(found: &TensorComparison) -> String {
    found
        .name()
        .map_or("(unnamed)".into(), |name| name.escape_debug().to_string())
}

fn shape(tensor: &Tensor) -> String {
    match tensor.shape() {
        Some(shape) => format!("{shape:?}"),
        None => format!("{} raw", tensor.elements()),
    }
}

fn row(name: String, file: &str, summary: &Summary) -> [String; 8] {
    let max_abs = match summary.max_abs_integer() {
        Some(exact) => exact.to_string(),
        None => format!("{:.4e}", summary.max_abs()),
    };
    [
        name,
        file.into(),
        summary.tensor().dtype().to_string(),
        shape(summary.tensor()),
        summary.non_finite().to_string(),
        summary.nonzero().to_string(),
        max_abs,
        format!("{:.12}", summary.sha256()),
    ]
}

/// The lines that say how a tensor differs.
fn explain(found: &TensorComparison) -> Vec<String> {
    let mismatches = found.mismatches();
    let how = match (
        found.left().map(Summary::tensor),
        found.right().map(Summary::tensor),
    ) {
        (None, _) => "missing in A".into(),
        (_, None) => "missing in B".into(),
        (Some(a), Some(b)) => match found.difference() {
            Some(Difference::Dtype) => format!("dtypes differ: {} vs {}", a.dtype(), b.dtype()),
            Some(Difference::Shape) => format!("shapes differ: {} vs {}", shape(a), shape(b)),
            Some(Difference::Length) => {
                format!(
                    "lengths differ: {} vs {} elements",
                    a.elements(),
                    b.elements()
                )
            }
            _ => format!(
                "bits differ in {mismatches} of {}",
                count(found.compared(), "element")
            ),
        },
    };
    let listed = found.first_mismatches();
    let mut lines = vec![format!("{}: {how}\n", name(found))];
    lines.extend(listed.iter().map(|mismatch| format!("  {mismatch}\n")));
    if mismatches > listed.len() as u64 {
        lines.push(format!("  and {} more\n", mismatches - listed.len() as u64));
    }
    lines
}

fn verdict(tensors: &[TensorComparison]) -> String {
    let all = count(tensors.len() as u64, "tensor");
    let elements = tensors.iter().map(TensorComparison::compared).sum();
    match tensors.iter().filter(|found| !found.is_identical()).count() {
        0 => format!("identical: {all}, {}", count(elements, "element")),
        different => format!("different: {different} of {all}"),
    }
}

fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
