//! Sentence embeddings, computed in this process.
//!
//! A BERT encoder is a page of arithmetic, so it is written out here: an inference framework would be the largest
//! part of the build.

mod bert;
mod download;
mod error;
mod source;
mod tokenizer;
mod weights;

use std::path::Path;

use serde::de::DeserializeOwned;

use bert::Bert;
pub use error::{Error, Result};
pub use source::ModelSource;
use tokenizer::Tokenizer;

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
const FILES: [&str; 3] = [WEIGHTS, TOKENIZER, CONFIG];

/// The length that sentence models are trained on. More is slower and no better.
const MAX_TOKENS: usize = 128;

/// A loaded sentence model: a BERT encoder with mean pooling.
pub struct Model {
    tokenizer: Tokenizer,
    bert: Bert,
}

impl Model {
    /// Loads the model in a folder, as given by [`ModelSource::find`] or [`ModelSource::download`]. Blocks.
    pub fn load(folder: &Path) -> Result<Model> {
        let bert = Bert::load(&read_json(&folder.join(CONFIG))?, &folder.join(WEIGHTS))?;
        Ok(Model { bert, tokenizer: Tokenizer::load(&folder.join(TOKENIZER))? })
    }

    /// A unit vector for each text, from its first 128 tokens. Blocks, and uses one core.
    pub fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let max_tokens = MAX_TOKENS.min(self.bert.max_tokens());
        texts.iter().map(|text| self.bert.embed(&self.tokenizer.encode(text, max_tokens))).collect()
    }
}

fn read_json<T: DeserializeOwned>(file: &Path) -> Result<T> {
    let bytes = std::fs::read(file).map_err(|why| Error::unusable(file, why))?;
    serde_json::from_slice(&bytes).map_err(|why| Error::unusable(file, why))
}
