//! The real model, which the first run downloads. The reference tokens came from transformers.

use std::fs;

use qslice::{CancelToken, Error, Position, bits::assert_bits_eq, wgpu::v31::Scheduler};
use qslice_gpt2::{Checkpoint, Model, greedy};
use qslice_workloads::adapter::Gpu;
use serde_json::{Value, json};

#[test]
fn greedy_tokens_are_the_reference_s_and_logits_keep_their_bits() {
    let Some(gpu) = Gpu::or_skip(wgpu::Features::TIMESTAMP_QUERY) else {
        return;
    };
    let reference: Value =
        serde_json::from_str(include_str!("data/distilgpt2-greedy.json")).unwrap();
    let checkpoint = Checkpoint::open(reference["model"].as_str().unwrap()).unwrap();
    let model = Model::new(&gpu.device, &checkpoint).unwrap();
    let new = |policy: &str| Scheduler::new(&gpu.device, &gpu.queue, policy.parse().unwrap());
    let (mut scheduler, never) = (new("bound=50ms"), CancelToken::new());
    let mut job = scheduler.job(&never);
    model.upload(&mut job).unwrap();

    let mut last = Default::default();
    for case in reference["cases"].as_array().unwrap() {
        let mut tokens = checkpoint
            .encode(case["prompt"].as_str().unwrap(), 16)
            .unwrap();
        assert_eq!(json!(tokens), case["prompt_ids"]);
        let (prompt, mut past) = (tokens.len(), 0);
        for step in 0..16 {
            let logits = model.logits(&mut job, &tokens, past, 64).unwrap();
            if step == 1 {
                last = (tokens.clone(), logits.clone());
            }
            past = tokens.len();
            tokens.push(greedy(&logits));
        }
        assert_eq!(json!(tokens[prompt..]), case["greedy_ids"]);
        assert_eq!(checkpoint.decode(&tokens[prompt..]).unwrap(), case["text"]);
    }
    drop(job);

    let (tokens, expected): (Vec<u32>, Vec<f32>) = last;
    for (policy, ubatch) in [("batch=1", 64), ("batch=all", 64), ("bound=50ms", 5)] {
        let logits = model
            .logits(&mut new(policy).job(&never), &tokens, 0, ubatch)
            .unwrap();
        assert_bits_eq!(logits, expected, "under {policy}");
    }

    // Each job is cancelled at its fifth drain, often in the middle of a quantum.
    let (mut scheduler, mut position, mut inside) = (new("work=500"), Position::default(), 0);
    let logits = loop {
        let cancel = CancelToken::new();
        let job = scheduler.job(&cancel).skip_to(position);
        let mut job = job.on_progress(|batch| {
            if batch.batch == 4 {
                cancel.cancel();
            }
        });
        match model.logits(&mut job, &tokens, 0, 8) {
            Err(Error::Cancelled(report)) => position = report.position,
            logits => break logits.unwrap(),
        }
        inside += u32::from(position.offset() > 0);
    };
    assert!(inside > 3);
    assert_bits_eq!(logits, expected, "after cancels");

    for (prompt, cause) in [
        (String::new(), "empty"),
        ("a ".repeat(1100), "context of 1024"),
    ] {
        assert!(
            checkpoint
                .encode(&prompt, 1)
                .unwrap_err()
                .to_string()
                .contains(cause)
        );
    }
}

#[test]
fn a_missing_or_truncated_model_gets_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    let error = |model: &str| format!("{:#}", Checkpoint::open(model).unwrap_err());
    let name = folder.path().to_str().unwrap();
    assert!(
        error("../no folder").contains("neither a folder nor a name")
            && error(name).contains("config.json")
    );
    let config = json!({"n_embd": 64, "n_head": 1, "n_layer": 1, "n_positions": 8, "vocab_size": 8, "layer_norm_epsilon": 1e-5});
    fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    let header = br#"{"wte.weight":{"dtype":"F32","shape":[8,64],"data_offsets":[0,2048]}}"#;
    fs::write(
        folder.path().join("model.safetensors"),
        [&(header.len() as u64).to_le_bytes()[..], header, &[0; 100]].concat(),
    )
    .unwrap();
    assert!(error(name).contains("cut short"));
}
