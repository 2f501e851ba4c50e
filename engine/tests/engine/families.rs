//! Each family of models against the transformers library. `tests/families/reference.py` makes the figures.

use std::fs;
use std::path::Path;

use afsmc_engine::{BareProbe, Device, InstructionSet, LoadOptions};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::tiny::{Tiny, choice};

/// The log-probabilities spread over about ±3, and int8 rounding moves the worst by less than this.
const ROUNDING: f64 = 0.2;
const SLOW_KEY_BIAS: f32 = 200.0;

#[derive(Deserialize)]
struct Reference {
    /// As the models' makers write it, and as the library saves it today.
    configs: [Value; 2],
    tensors: Vec<(String, Vec<usize>)>,
    tokenizer: Value,
    candidates: Vec<String>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    prompt: String,
    tokens: usize,
    logs: Vec<f64>,
}

impl Reference {
    fn read(family: &str) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/families/{family}.json"));
        serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
    }

    fn model(&self, adjust: impl Fn(&str, f32) -> f32) -> Tiny {
        let tiny = Tiny::with_tensors(self.tensors.clone(), |name, place, value| {
            let is_slow_key = name.ends_with("k_proj.bias") && place % 32 == 31;
            adjust(name, if is_slow_key { value * SLOW_KEY_BIAS } else { value })
        });
        tiny.write("config.json", &self.configs[0]);
        tiny.write("tokenizer.json", &self.tokenizer);
        tiny
    }

    fn worst_error(&self, tiny: &Tiny, options: &LoadOptions) -> f64 {
        let model = tiny.load(options).unwrap();
        let errors = self.cases.iter().flat_map(|case| {
            let reply = BareProbe::new(&model).choose(&case.prompt, &self.candidates, 1.0).unwrap();
            assert_eq!(reply.new_tokens, case.tokens, "{}", case.prompt);
            choice(reply.answer).1.into_iter().zip(&case.logs).map(|(found, log)| (found.ln() - log).abs())
        });
        errors.fold(0.0, f64::max)
    }
}

fn check(options: impl Fn(LoadOptions) -> LoadOptions) {
    for family in ["llama3", "qwen2", "qwen3"] {
        let reference = Reference::read(family);
        let tiny = reference.model(|_, value| value);
        for config in &reference.configs {
            tiny.write("config.json", config);
            let error = reference.worst_error(&tiny, &options(tiny.options()));
            assert!(error < ROUNDING, "{family} is off by {error}");
        }
    }
}

#[test]
fn every_instruction_set_runs_every_family() {
    for set in InstructionSet::available() {
        check(|options| LoadOptions { instructions: Some(set), ..options });
    }
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn the_gpu_runs_every_family() {
    check(|options| LoadOptions { device: Device::Gpu, ..options });
}

#[test]
fn the_comparison_notices_each_part_that_sets_a_family_apart() {
    for (family, part, neutral) in [
        ("qwen2", "q_proj.bias", 0.0),
        ("qwen2", "k_proj.bias", 0.0),
        ("qwen2", "v_proj.bias", 0.0),
        ("qwen3", "q_norm.weight", 1.0),
        ("qwen3", "k_norm.weight", 1.0),
    ] {
        let reference = Reference::read(family);
        let tiny = reference.model(|name, value| if name.ends_with(part) { neutral } else { value });
        assert!(reference.worst_error(&tiny, &tiny.options()) > 2.0 * ROUNDING, "{part}");
    }
    let reference = Reference::read("llama3");
    let tiny = reference.model(|_, value| value);
    let mut without_blending = reference.configs[0]["rope_scaling"].clone();
    without_blending["high_freq_factor"] = json!(1.001);
    for scaling in [Value::Null, without_blending] {
        tiny.set("config.json", "rope_scaling", scaling);
        assert!(reference.worst_error(&tiny, &tiny.options()) > 2.0 * ROUNDING);
    }
}
