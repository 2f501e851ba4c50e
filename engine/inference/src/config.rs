//! A model's shape, read from its `config.json`.

use std::ops::RangeInclusive;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use afsmc_engine_base::files::read_json;
use afsmc_engine_base::{EngineError, Result};

/// The dimensions and constants of a model. Each is within what the kernels can take.
#[derive(Clone, Debug, Deserialize)]
pub struct DecoderConfig {
    #[serde(rename = "model_type")]
    pub(crate) family: Family,
    /// The width of the residual stream.
    #[serde(rename = "hidden_size")]
    pub hidden: usize,
    #[serde(rename = "intermediate_size")]
    pub(crate) inner: usize,
    /// How many layers there are.
    #[serde(rename = "num_hidden_layers")]
    pub layers: usize,
    #[serde(rename = "num_attention_heads")]
    pub(crate) heads: usize,
    #[serde(rename = "num_key_value_heads", default)]
    pub(crate) kv_heads: usize,
    #[serde(default)]
    pub(crate) head_dim: usize,
    #[serde(rename = "vocab_size")]
    pub(crate) vocabulary: usize,
    #[serde(rename = "max_position_embeddings")]
    pub(crate) context: usize,
    #[serde(rename = "rms_norm_eps")]
    pub(crate) epsilon: f32,
    #[serde(default = "default_theta")]
    pub(crate) rope_theta: f64,
    #[serde(skip)]
    pub(crate) rope_scaling: Option<RopeScaling>,
    #[serde(rename = "tie_word_embeddings", default)]
    pub(crate) tied: bool,
    /// The tokens that end a reply.
    #[serde(skip)]
    pub(crate) stops: Vec<u32>,
}

/// The architectures that can be run. They differ only in what happens to queries, keys and values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Family {
    Llama,
    /// Adds a bias to each.
    Qwen2,
    /// Takes each head of the queries and keys through an RMS norm.
    Qwen3,
}

/// Llama 3's RoPE scaling, which slows the pairs that turned seldom within the first context.
#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) struct RopeScaling {
    pub(crate) factor: f64,
    /// A pair with fewer turns is slowed by the whole factor.
    #[serde(rename = "low_freq_factor")]
    pub(crate) low_frequency: f64,
    /// A pair with more turns stays as it is.
    #[serde(rename = "high_freq_factor")]
    pub(crate) high_frequency: f64,
    #[serde(rename = "original_max_position_embeddings")]
    pub(crate) original_context: f64,
}

fn default_theta() -> f64 {
    10_000.0
}

impl DecoderConfig {
    /// Reads the one in `folder`, and refuses a model that cannot be run.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join("config.json");
        let mut json: serde_json::Map<_, _> = read_json(&path)?;
        json.retain(|_, value| !value.is_null());
        let json = Value::Object(json);
        refuse_other_architectures(&json)?;
        refuse_other_settings(&json)?;
        let mut config = Self::deserialize(&json).map_err(|cause| EngineError::damaged(&path, cause))?;
        if config.kv_heads == 0 {
            config.kv_heads = config.heads;
        }
        if config.head_dim == 0 {
            config.head_dim = if config.family == Family::Qwen3 { 128 } else { config.hidden / config.heads.max(1) };
        }
        config.read_rope(&json, &path)?;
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

    /// The transformers library wrote `rope_scaling` before its version 5, and `rope_parameters` since.
    fn read_rope(&mut self, json: &Value, path: &Path) -> Result<()> {
        let rope = json.get("rope_scaling").unwrap_or(&json["rope_parameters"]);
        if [json, rope].iter().any(|within| within["partial_rotary_factor"].as_f64().is_some_and(|part| part != 1.0)) {
            return Err(EngineError::Unsupported("it sets `partial_rotary_factor`".into()));
        }
        self.rope_theta = rope["rope_theta"].as_f64().unwrap_or(self.rope_theta);
        self.rope_scaling = match rope["rope_type"].as_str().or(rope["type"].as_str()) {
            None | Some("default") => None,
            Some("llama3") => Some(RopeScaling::deserialize(rope).map_err(|cause| EngineError::damaged(path, cause))?),
            Some(kind) => return Err(EngineError::Unsupported(format!("it uses `{kind}` RoPE scaling"))),
        };
        let is_sound = |rope_scaling: RopeScaling| {
            rope_scaling.factor > 0.0 && rope_scaling.low_frequency < rope_scaling.high_frequency
        };
        if self.rope_theta > 0.0 && self.rope_scaling.is_none_or(is_sound) {
            return Ok(());
        }
        Err(EngineError::damaged(path, "its RoPE settings are out of range"))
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
    let family = json["model_type"].as_str();
    let class = json["architectures"][0].as_str();
    let other = match Family::deserialize(&json["model_type"]) {
        Ok(family) if class.is_none_or(|class| class == format!("{family:?}ForCausalLM")) => return Ok(()),
        _ => class.or(family).unwrap_or("not named"),
    };
    Err(EngineError::Unsupported(format!("its architecture is {other}")))
}

fn refuse_other_settings(json: &Value) -> Result<()> {
    let refuse = |what| Err(EngineError::Unsupported(what));
    let mut kinds = json["layer_types"].as_array().into_iter().flatten().filter_map(Value::as_str);
    if let Some(kind) = kinds.find(|&kind| kind != "full_attention") {
        return refuse(format!("it has `{kind}` layers"));
    }
    // Qwen's files name a window even where it is off, or begins after the last layer.
    let first_windowed = json["max_window_layers"].as_u64().unwrap_or(0);
    if json["use_sliding_window"] == true && Some(first_windowed) < json["num_hidden_layers"].as_u64() {
        return refuse("it sets `use_sliding_window`".into());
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
