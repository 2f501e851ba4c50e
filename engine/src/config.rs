//! A model's shape, read from its `config.json`.

use std::ops::RangeInclusive;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::error::{EngineError, Result};
use crate::files::read_json;

/// The dimensions and constants of a Llama model. Each is within what the kernels can take.
#[derive(Clone, Debug, Deserialize)]
pub(crate) struct Config {
    #[serde(rename = "hidden_size")]
    pub hidden: usize,
    #[serde(rename = "intermediate_size")]
    pub inner: usize,
    #[serde(rename = "num_hidden_layers")]
    pub layers: usize,
    #[serde(rename = "num_attention_heads")]
    pub heads: usize,
    #[serde(rename = "num_key_value_heads", default)]
    pub kv_heads: usize,
    #[serde(default)]
    pub head_dim: usize,
    #[serde(rename = "vocab_size")]
    pub vocabulary: usize,
    #[serde(rename = "max_position_embeddings")]
    pub context: usize,
    #[serde(rename = "rms_norm_eps")]
    pub epsilon: f32,
    #[serde(default = "default_theta")]
    pub rope_theta: f64,
    #[serde(rename = "tie_word_embeddings", default)]
    pub tied: bool,
    /// The tokens that end a reply.
    #[serde(skip)]
    pub stops: Vec<u32>,
}

fn default_theta() -> f64 {
    10_000.0
}

impl Config {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        let mut json: serde_json::Map<_, _> = read_json(&path)?;
        json.retain(|_, value| !value.is_null());
        let json = Value::Object(json);
        refuse_other_architectures(&json)?;
        let mut config = Self::deserialize(&json).map_err(|cause| EngineError::damaged(&path, cause))?;
        if config.kv_heads == 0 {
            config.kv_heads = config.heads;
        }
        if config.head_dim == 0 {
            config.head_dim = config.hidden / config.heads.max(1);
        }
        if let Some(theta) = json["rope_parameters"]["rope_theta"].as_f64() {
            config.rope_theta = theta;
        }
        config.stops = stops(&json);
        let generation = folder.join("generation_config.json");
        if generation.exists() {
            config.stops.extend(stops(&read_json(&generation)?));
        }
        config.check_dimensions()?;
        config.stops.retain(|&token| (token as usize) < config.vocabulary);
        config.stops.sort_unstable();
        config.stops.dedup();
        Ok(config)
    }

    /// The width of all query heads together.
    pub(crate) fn query_width(&self) -> usize {
        self.heads * self.head_dim
    }

    /// The width of all key heads together, and of all value heads.
    pub(crate) fn kv_width(&self) -> usize {
        self.kv_heads * self.head_dim
    }

    fn check_dimensions(&self) -> Result<()> {
        let check = |name, value: usize, range: RangeInclusive<usize>, step: usize| {
            if range.contains(&value) && value.is_multiple_of(step) {
                return Ok(());
            }
            let (low, high) = range.into_inner();
            Err(EngineError::Unsupported(format!(
                "its {name} is {value}, and must be from {low} to {high} in steps of {step}"
            )))
        };
        // The upper bounds keep the 32-bit sums of the int8 products from overflowing.
        check("hidden_size", self.hidden, 64..=32_768, 64)?;
        check("intermediate_size", self.inner, 64..=32_768, 64)?;
        check("num_hidden_layers", self.layers, 1..=256, 1)?;
        check("num_key_value_heads", self.kv_heads, 1..=256, 1)?;
        check("num_attention_heads", self.heads, self.kv_heads..=256, self.kv_heads)?;
        check("head_dim", self.head_dim, 64..=128, 64)?;
        check("vocab_size", self.vocabulary, 1..=1 << 20, 1)?;
        check("max_position_embeddings", self.context, 1..=1 << 24, 1)
    }
}

fn refuse_other_architectures(json: &Value) -> Result<()> {
    let refuse = |what| Err(EngineError::Unsupported(what));
    let family = json["model_type"].as_str();
    let class = json["architectures"][0].as_str();
    if family != Some("llama") || class.is_some_and(|class| class != "LlamaForCausalLM") {
        return refuse(format!("its architecture is {}", class.or(family).unwrap_or("not named")));
    }
    for rope in [&json["rope_scaling"], &json["rope_parameters"]] {
        let kind = rope["rope_type"].as_str().or(rope["type"].as_str());
        if let Some(kind) = kind.filter(|&kind| kind != "default") {
            return refuse(format!("it uses `{kind}` RoPE scaling"));
        }
    }
    if let Some(activation) = json["hidden_act"].as_str().filter(|&name| name != "silu") {
        return refuse(format!("it uses the `{activation}` activation"));
    }
    for key in ["attention_bias", "mlp_bias", "rope_interleaved", "quantization_config"] {
        if json.get(key).is_some_and(|value| *value != false) {
            return refuse(format!("it sets `{key}`"));
        }
    }
    Ok(())
}

fn stops(json: &Value) -> Vec<u32> {
    let ids = &json["eos_token_id"];
    let ids = ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice);
    ids.iter().filter_map(|id| u32::deserialize(id).ok()).collect()
}
