//! A model's files, read and checked.

use std::{collections::HashMap, fs};

use anyhow::{Context, Result, anyhow, ensure};
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use tokenizers::Tokenizer;

use crate::hub;

/// The sizes of a model, by their names in `config.json`.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Config {
    /// The width of a token.
    pub n_embd: usize,
    /// The attention heads.
    pub n_head: usize,
    /// The layers.
    pub n_layer: usize,
    /// The most tokens in a prompt and what follows it.
    pub n_positions: usize,
    /// The tokens that there are.
    pub vocab_size: usize,
    /// What a norm adds to the variance.
    pub layer_norm_epsilon: f32,
}

/// A model on the host.
#[derive(Debug)]
pub struct Checkpoint {
    /// Its sizes.
    pub config: Config,
    /// Its tokenizer.
    pub tokenizer: Tokenizer,
    tensors: HashMap<String, Vec<f32>>,
}

impl Checkpoint {
    /// From a folder, or by its name at Hugging Face.
    pub fn open(model: &str) -> Result<Self> {
        let folder = hub::folder(model)?;
        let read = |name| {
            fs::read(folder.join(name))
                .with_context(|| format!("can't read {}", folder.join(name).display()))
        };
        let config: Config = serde_json::from_slice(&read("config.json")?)
            .context("config.json is not that of a GPT-2")?;
        ensure!(
            config.n_embd > 0 && config.n_head.checked_mul(64) == Some(config.n_embd),
            "the kernels take heads that are 64 wide"
        );
        let bytes = read("model.safetensors")?;
        let file = SafeTensors::deserialize(&bytes).map_err(|error| {
            anyhow!(
                "model.safetensors in {} is cut short or damaged: {error}",
                folder.display()
            )
        })?;
        let floats = file
            .iter()
            .filter(|(_, tensor)| tensor.dtype() == Dtype::F32);
        let tensors = floats.map(|(name, tensor)| {
            (
                name.trim_start_matches("transformer.").to_owned(),
                bytemuck::pod_collect_to_vec(tensor.data()),
            )
        });
        Ok(Self {
            config,
            tensors: tensors.collect(),
            tokenizer: Tokenizer::from_bytes(read("tokenizer.json")?)
                .map_err(|error| anyhow!("tokenizer.json: {error}"))?,
        })
    }

    pub(crate) fn tensor(&self, name: &str, rows: usize, width: usize) -> Result<&[f32]> {
        let tensor = self
            .tensors
            .get(name)
            .filter(|tensor| Some(tensor.len()) == rows.checked_mul(width));
        Ok(tensor
            .with_context(|| format!("the model has no f32 tensor {name} of {rows} × {width}"))?)
    }

    /// A prompt's tokens, if they leave room for `more`.
    pub fn encode(&self, prompt: &str, more: usize) -> Result<Vec<u32>> {
        let tokens = self
            .tokenizer
            .encode(prompt, false)
            .map_err(|error| anyhow!(error))?
            .get_ids()
            .to_vec();
        let (count, context) = (tokens.len(), self.config.n_positions);
        ensure!(
            count > 0,
            "the prompt is empty: give the text to go on from"
        );
        ensure!(
            count.saturating_add(more) <= context,
            "the prompt's {count} tokens and {more} more pass the model's context of {context}"
        );
        Ok(tokens)
    }

    /// Some tokens' text.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.tokenizer
            .decode(tokens, false)
            .map_err(|error| anyhow!(error))
    }
}
