//! The BERT encoder. A text's state is a matrix with a row for each token.

use std::path::Path;

use ndarray::{Array1, Array2, Axis, Slice};
use serde::Deserialize;

use super::weights::Weights;
use super::{CONFIG, Error, Result};

const WORD_EMBEDDINGS: &str = "embeddings.word_embeddings.weight";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    model_type: String,
    hidden_act: String,
    hidden_size: usize,
    intermediate_size: usize,
    num_attention_heads: usize,
    num_hidden_layers: usize,
    max_position_embeddings: usize,
    type_vocab_size: usize,
    vocab_size: usize,
    layer_norm_eps: f32,
}

pub(super) struct Bert {
    /// Word embeddings stay in the file: they are half to four fifths of a model, and a text needs a few rows.
    weights: Weights,
    vocabulary_shape: [usize; 2],
    /// With the embedding of the first segment added, the only one that a lone text uses.
    positions: Array2<f32>,
    norm: Norm,
    layers: Vec<Layer>,
}

struct Layer {
    head_width: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    merge: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
}

struct Linear {
    weight: Array2<f32>,
    bias: Array1<f32>,
}

struct Norm {
    weight: Array1<f32>,
    bias: Array1<f32>,
    epsilon: f32,
}

impl Bert {
    pub(super) fn load(config: &Config, file: &Path) -> Result<Bert> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let head_width = width.checked_div(config.num_attention_heads).unwrap_or(0);
        if config.model_type != "bert" || config.hidden_act != "gelu" || head_width == 0 {
            let why = format!("it describes no BERT model with GELU (model_type is {:?})", config.model_type);
            return Err(Error::unusable(&file.with_file_name(CONFIG), why));
        }
        let weights = Weights::open(file)?;
        let linear = |name: String, outputs, inputs| -> Result<Linear> {
            let weight = weights.matrix(&format!("{name}.weight"), [outputs, inputs])?;
            // Turned once, so that each product reads it in order.
            let weight = weight.t().as_standard_layout().into_owned();
            Ok(Linear { weight, bias: weights.vector(&format!("{name}.bias"), outputs)? })
        };
        let norm = |name: String| -> Result<Norm> {
            let vector = |part| weights.vector(&format!("{name}.LayerNorm.{part}"), width);
            Ok(Norm { weight: vector("weight")?, bias: vector("bias")?, epsilon: config.layer_norm_eps })
        };
        let layer = |number| {
            let part = |name| format!("encoder.layer.{number}.{name}");
            Ok(Layer {
                head_width,
                query: linear(part("attention.self.query"), width, width)?,
                key: linear(part("attention.self.key"), width, width)?,
                value: linear(part("attention.self.value"), width, width)?,
                merge: linear(part("attention.output.dense"), width, width)?,
                attention_norm: norm(part("attention.output"))?,
                expand: linear(part("intermediate.dense"), inner, width)?,
                contract: linear(part("output.dense"), width, inner)?,
                output_norm: norm(part("output"))?,
            })
        };
        Ok(Bert {
            vocabulary_shape: [config.vocab_size, width],
            positions: weights
                .matrix("embeddings.position_embeddings.weight", [config.max_position_embeddings, width])?
                + weights.rows("embeddings.token_type_embeddings.weight", [config.type_vocab_size, width], &[0])?,
            norm: norm("embeddings".to_owned())?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            weights,
        })
    }

    pub(super) fn max_tokens(&self) -> usize {
        self.positions.nrows()
    }

    /// The mean of the tokens' final states, at unit length.
    pub(super) fn embed(&self, tokens: &[u32]) -> Result<Vec<f32>> {
        let words = self.weights.rows(WORD_EMBEDDINGS, self.vocabulary_shape, tokens)?;
        let state = self.norm.apply(words + self.positions.slice_axis(Axis(0), Slice::from(..tokens.len())));
        let sum = self.layers.iter().fold(state, |state, layer| layer.apply(&state)).sum_axis(Axis(0));
        let length = sum.dot(&sum).sqrt().max(f32::MIN_POSITIVE);
        Ok((sum / length).to_vec())
    }
}

impl Layer {
    fn apply(&self, state: &Array2<f32>) -> Array2<f32> {
        let state = self.attention_norm.apply(self.merge.apply(&self.attend(state)) + state);
        self.output_norm.apply(self.contract.apply(&self.expand.apply(&state).mapv_into(gelu)) + &state)
    }

    fn attend(&self, state: &Array2<f32>) -> Array2<f32> {
        let queries = self.query.apply(state) / (self.head_width as f32).sqrt();
        let (keys, mut values) = (self.key.apply(state), self.value.apply(state));
        let heads =
            queries.axis_chunks_iter(Axis(1), self.head_width).zip(keys.axis_chunks_iter(Axis(1), self.head_width));
        for ((query, key), mut value) in heads.zip(values.axis_chunks_iter_mut(Axis(1), self.head_width)) {
            let mixed = softmax(query.dot(&key.t())).dot(&value);
            value.assign(&mixed);
        }
        values
    }
}

impl Linear {
    fn apply(&self, state: &Array2<f32>) -> Array2<f32> {
        state.dot(&self.weight) + &self.bias
    }
}

impl Norm {
    fn apply(&self, mut state: Array2<f32>) -> Array2<f32> {
        for mut row in state.rows_mut() {
            let width = row.len() as f32;
            row -= row.sum() / width;
            row /= (row.dot(&row) / width + self.epsilon).sqrt();
        }
        state * &self.weight + &self.bias
    }
}

fn softmax(mut scores: Array2<f32>) -> Array2<f32> {
    for mut row in scores.rows_mut() {
        let highest = row.fold(f32::MIN, |highest, &score| highest.max(score));
        row.mapv_inplace(|score| (score - highest).exp());
        row /= row.sum();
    }
    scores
}

/// With the error function of Abramowitz and Stegun (7.1.28), which has no branch or call and so vectorises.
fn gelu(x: f32) -> f32 {
    const COEFFICIENTS: [f32; 7] = [4.30638e-5, 2.765672e-4, 1.520143e-4, 9.270527e-3, 4.228201e-2, 7.052308e-2, 1.0];
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let erf = 1.0 - 1.0 / COEFFICIENTS.iter().fold(0.0, |sum, coefficient| sum * z + coefficient).powi(16);
    0.5 * (x + x.abs() * erf)
}
