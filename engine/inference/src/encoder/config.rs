//! An encoder's shape, read from its `config.json`.

use std::path::Path;

use afsmc_engine_base::files::read_json;
use afsmc_engine_base::{EngineError, Result};
use serde::Deserialize;
use serde_json::Value;

/// The most tokens in one text of a pass. Sentence encoders are trained on no more.
pub(super) const MOST_TOKENS: usize = 256;

/// The dimensions and constants of an encoder. Each is within what the kernels can take.
#[derive(Clone, Debug, Deserialize)]
pub struct EncoderConfig {
    #[serde(rename = "model_type")]
    pub(super) family: EncoderFamily,
    /// The width of a state.
    #[serde(rename = "hidden_size")]
    pub hidden: usize,
    #[serde(rename = "intermediate_size")]
    pub(super) inner: usize,
    /// How many layers there are.
    #[serde(rename = "num_hidden_layers")]
    pub layers: usize,
    #[serde(rename = "num_attention_heads")]
    pub(super) heads: usize,
    #[serde(rename = "vocab_size")]
    pub(super) vocabulary: usize,
    #[serde(rename = "max_position_embeddings")]
    pub(super) positions: usize,
    #[serde(rename = "type_vocab_size", default)]
    pub(super) token_types: usize,
    #[serde(rename = "layer_norm_eps")]
    pub(super) epsilon: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum EncoderFamily {
    Bert,
    /// Adds to each attention score a bias for the distance between its two tokens.
    MpNet,
}

impl EncoderConfig {
    /// Reads the one in `folder`, and refuses a model that cannot be run.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        let json: Value = read_json(&path)?;
        let refuse = |what: String| Err(EngineError::UnsupportedEncoder(what));
        if EncoderFamily::deserialize(&json["model_type"]).is_err() {
            return refuse(format!("its architecture is {}", json["model_type"].as_str().unwrap_or("not named")));
        }
        let usual = [
            ("hidden_act", Value::from("gelu")),
            ("position_embedding_type", "absolute".into()),
            ("relative_attention_num_buckets", 32.into()),
            ("is_decoder", false.into()),
            ("quantization_config", Value::Null),
        ];
        if let Some((key, _)) = usual.iter().find(|(key, value)| !json[key].is_null() && json[key] != *value) {
            return refuse(format!("it sets `{key}` to {:.60}", json[key].to_string()));
        }
        let config = Self::deserialize(&json).map_err(|cause| EngineError::damaged(&path, cause))?;
        // The upper bounds keep the 32-bit sums of the int8 products from overflowing.
        let is_wide_enough = |width: usize| (64..=32_768).contains(&width) && width.is_multiple_of(64);
        let limits = [
            (is_wide_enough(config.hidden) && is_wide_enough(config.inner), "widths must be multiples of 64"),
            ([32, 64].iter().any(|size| config.heads == config.hidden / size), "heads must have 32 or 64 dimensions"),
            ((1..=256).contains(&config.layers), "layers must number 1 to 256"),
            ((1..=1 << 20).contains(&config.vocabulary), "vocabulary must hold at most a million tokens"),
            ((16..=1 << 20).contains(&config.positions), "positions must number 16 or more"),
        ];
        limits.iter().find(|(holds, _)| !holds).map_or(Ok(config), |(_, limit)| refuse(format!("its {limit}")))
    }

    pub(super) fn head_dim(&self) -> usize {
        self.hidden / self.heads
    }

    /// MPNet counts from after its padding token.
    pub(super) fn first_position(&self) -> usize {
        if self.family == EncoderFamily::MpNet { 2 } else { 0 }
    }

    /// The most tokens in a text, its brackets included.
    pub(super) fn window(&self) -> usize {
        MOST_TOKENS.min(self.positions - self.first_position())
    }
}
