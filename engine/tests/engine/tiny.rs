//! A tiny model with random weights, and its forward pass in plain floats.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use afsmc_engine::{Answer, Device, EngineError, LoadOptions, Model};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

const HIDDEN: usize = 192;
const INNER: usize = 320;
const LAYERS: usize = 2;
const HEADS: usize = 4;
const KV_HEADS: usize = 2;
/// A token for each byte, then `<s>`, `</s>` and `<think>`.
const VOCABULARY: usize = 259;
pub(crate) const CONTEXT: usize = 700;

pub(crate) struct Tiny {
    root: TempDir,
    head_dim: usize,
    tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

impl Tiny {
    pub(crate) fn new() -> Self {
        Self::with_head_dim(64)
    }

    pub(crate) fn with_head_dim(head_dim: usize) -> Self {
        let mut shapes = Vec::new();
        let mut add = |name: &str, shape: &[usize]| shapes.push((format!("{name}.weight"), shape.into()));
        add("model.embed_tokens", &[VOCABULARY, HIDDEN]);
        add("lm_head", &[VOCABULARY, HIDDEN]);
        add("model.norm", &[HIDDEN]);
        for layer in 0..LAYERS {
            let mut add = |name, shape: &[usize]| add(&format!("model.layers.{layer}.{name}"), shape);
            add("input_layernorm", &[HIDDEN]);
            add("self_attn.q_proj", &[HEADS * head_dim, HIDDEN]);
            add("self_attn.k_proj", &[KV_HEADS * head_dim, HIDDEN]);
            add("self_attn.v_proj", &[KV_HEADS * head_dim, HIDDEN]);
            add("self_attn.o_proj", &[HIDDEN, HEADS * head_dim]);
            add("post_attention_layernorm", &[HIDDEN]);
            add("mlp.gate_proj", &[INNER, HIDDEN]);
            add("mlp.up_proj", &[INNER, HIDDEN]);
            add("mlp.down_proj", &[HIDDEN, INNER]);
        }
        let tiny = Self { head_dim, ..Self::with_tensors(shapes, |_, _, value| value) };
        tiny.write(
            "config.json",
            &json!({
                "model_type": "llama", "hidden_size": HIDDEN, "intermediate_size": INNER,
                "num_hidden_layers": LAYERS, "num_attention_heads": HEADS, "head_dim": head_dim,
                "num_key_value_heads": KV_HEADS, "vocab_size": VOCABULARY, "rms_norm_eps": 1e-5,
                "max_position_embeddings": CONTEXT, "rope_theta": 1000, "eos_token_id": 257,
            }),
        );
        tiny.write("tokenizer.json", &tokenizer());
        let template = "{{ bos_token }}{{ messages[0].content.strip() }}</s>";
        tiny.write("tokenizer_config.json", &json!({"bos_token": "<s>", "chat_template": template}));
        tiny
    }

    /// A folder with only weights. `adjust` is given each random value, after its tensor's name and its place there.
    pub(crate) fn with_tensors(shapes: Vec<(String, Vec<usize>)>, adjust: impl Fn(&str, usize, f32) -> f32) -> Self {
        let mut tiny = Self { root: TempDir::new().unwrap(), head_dim: 0, tensors: BTreeMap::new() };
        let mut state = 7u64;
        for (name, shape) in shapes {
            let values = (0..shape.iter().product()).map(|place| {
                state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                let noise = (state >> 40) as f32 / (1 << 23) as f32 - 1.0;
                let value = match shape[..] {
                    [_, inputs] => 2.0 * noise / (inputs as f32).sqrt(),
                    _ if name.ends_with("bias") => noise,
                    _ => 1.0 + noise / 2.0,
                };
                adjust(&name, place, value)
            });
            let values = values.collect();
            tiny.tensors.insert(name, (shape, values));
        }
        fs::create_dir(tiny.folder()).unwrap();
        tiny.save("model.safetensors", |_| true);
        tiny
    }

    pub(crate) fn folder(&self) -> PathBuf {
        self.root.path().join("model")
    }

    pub(crate) fn write(&self, file: &str, json: &Value) {
        fs::write(self.folder().join(file), json.to_string()).unwrap();
    }

    pub(crate) fn set(&self, file: &str, key: &str, value: Value) {
        let mut json: Value = serde_json::from_slice(&fs::read(self.folder().join(file)).unwrap()).unwrap();
        json[key] = value;
        self.write(file, &json);
    }

    /// Writes the tensors whose names are `wanted` to `file`.
    pub(crate) fn save(&self, file: &str, wanted: impl Fn(&str) -> bool) {
        let views = self.tensors.iter().filter(|(name, _)| wanted(name)).map(|(name, (shape, values))| {
            (name, TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap())
        });
        fs::write(self.folder().join(file), safetensors::serialize(views, None).unwrap()).unwrap();
    }

    /// The CPU, and a cache that goes with this model.
    pub(crate) fn options(&self) -> LoadOptions {
        let cache = Some(self.root.path().join("cache"));
        LoadOptions { device: Device::Cpu, cache, ..LoadOptions::default() }
    }

    pub(crate) fn load(&self, options: &LoadOptions) -> Result<Model, EngineError> {
        Model::load(self.folder().to_str().unwrap(), options, |_| {})
    }

    /// The logits that follow `text`, for every token.
    pub(crate) fn reference(&self, text: &[u8]) -> Vec<f32> {
        let table = &self.tensors["model.embed_tokens.weight"].1;
        let mut cache = vec![Vec::new(); LAYERS];
        let mut state = Vec::new();
        for (position, &byte) in text.iter().enumerate() {
            state = table[usize::from(byte) * HIDDEN..][..HIDDEN].to_vec();
            for (layer, cache) in cache.iter_mut().enumerate() {
                let name = |part| format!("model.layers.{layer}.{part}");
                let normed = self.norm(&name("input_layernorm"), &state);
                let project = |part| self.linear(&name(part), &normed);
                let queries = self.turn(project("self_attn.q_proj"), position);
                cache.push([self.turn(project("self_attn.k_proj"), position), project("self_attn.v_proj")]);
                let update = self.linear(&name("self_attn.o_proj"), &self.attend(&queries, cache));
                state.iter_mut().zip(update).for_each(|(state, update)| *state += update);
                let normed = self.norm(&name("post_attention_layernorm"), &state);
                let [gates, values] = ["mlp.gate_proj", "mlp.up_proj"].map(|part| self.linear(&name(part), &normed));
                let inner: Vec<f32> = gates.iter().zip(values).map(|(g, v)| g * v / (1.0 + (-g).exp())).collect();
                let update = self.linear(&name("mlp.down_proj"), &inner);
                state.iter_mut().zip(update).for_each(|(state, update)| *state += update);
            }
        }
        self.linear("lm_head", &self.norm("model.norm", &state))
    }

    fn linear(&self, name: &str, input: &[f32]) -> Vec<f32> {
        let rows = self.tensors[&format!("{name}.weight")].1.chunks(input.len());
        rows.map(|row| dot(row, input)).collect()
    }

    fn norm(&self, name: &str, input: &[f32]) -> Vec<f32> {
        let size = (dot(input, input) / input.len() as f32 + 1e-5).sqrt();
        input.iter().zip(&self.tensors[&format!("{name}.weight")].1).map(|(x, g)| x * g / size).collect()
    }

    fn turn(&self, mut heads: Vec<f32>, position: usize) -> Vec<f32> {
        let half = self.head_dim / 2;
        for head in heads.chunks_mut(self.head_dim) {
            for i in 0..half {
                let (sin, cos) = (position as f32 * 1000f32.powf(-(i as f32) / half as f32)).sin_cos();
                let (x, y) = (head[i], head[half + i]);
                (head[i], head[half + i]) = (x * cos - y * sin, y * cos + x * sin);
            }
        }
        heads
    }

    fn attend(&self, queries: &[f32], cache: &[[Vec<f32>; 2]]) -> Vec<f32> {
        let mut out = Vec::new();
        for (head, query) in queries.chunks(self.head_dim).enumerate() {
            let start = head / (HEADS / KV_HEADS) * self.head_dim;
            let weight = |[keys, _]: &[Vec<f32>; 2]| (dot(query, &keys[start..]) / (self.head_dim as f32).sqrt()).exp();
            let weights: Vec<f32> = cache.iter().map(weight).collect();
            let total: f32 = weights.iter().sum();
            out.extend((start..start + self.head_dim).map(|i| {
                cache.iter().zip(&weights).map(|([_, values], weight)| values[i] * weight / total).sum::<f32>()
            }));
        }
        out
    }
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Byte-level with no merges, so that a byte's token is its value. It adds `<s>` if it is let.
fn tokenizer() -> Value {
    let mut spare = '\u{100}'..;
    let vocab: BTreeMap<char, u8> = (0..=255)
        .map(|byte| match byte {
            33..=126 | 161..=172 | 174..=255 => (char::from(byte), byte),
            _ => (spare.next().unwrap(), byte),
        })
        .collect();
    let added = [(256, "<s>", true), (257, "</s>", true), (258, "<think>", false)].map(|(id, content, special)| {
        json!({"id": id, "content": content, "special": special, "single_word": false,
               "lstrip": false, "rstrip": false, "normalized": false})
    });
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true});
    let single = json!([{"SpecialToken": {"id": "<s>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]);
    json!({
        "version": "1.0", "added_tokens": added, "pre_tokenizer": bytes, "decoder": bytes,
        "post_processor": {
            "type": "TemplateProcessing", "single": single,
            "pair": [single[0], single[1], {"Sequence": {"id": "B", "type_id": 0}}],
            "special_tokens": {"<s>": {"id": "<s>", "ids": [256], "tokens": ["<s>"]}},
        },
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
    })
}

pub(crate) fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.into()).collect()
}

/// A choice's winner and probabilities.
pub(crate) fn choice(answer: Answer) -> (usize, Vec<f64>) {
    match answer {
        Answer::Choice { index, probabilities, .. } => (index, probabilities),
        other => panic!("no choice: {other:?}"),
    }
}

/// A real model, which is downloaded if the Hugging Face cache lacks it.
pub(crate) fn smol(size: &str, options: &LoadOptions) -> Model {
    Model::load(&format!("HuggingFaceTB/SmolLM2-{size}-Instruct"), options, |_| {}).unwrap()
}

pub(crate) fn on(device: Device) -> LoadOptions {
    LoadOptions { device, ..LoadOptions::default() }
}
