//! The real models on test sets that are kept outside the repository.

use std::fs;
use std::path::Path;

use afsmc_engine::{BareProbe, Device, InstructionSet, LoadOptions};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::questions::{ask, question};
use crate::tiny::{choice, on, smol, strings};

fn read(case: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/cases").join(case);
    fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

fn lines<T: DeserializeOwned>(case: &str) -> Vec<T> {
    read(case).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Compares every `step`th prompt's probabilities with those of the transformers library in f32.
fn matches_f32(size: &str, options: &LoadOptions, step: usize) {
    #[derive(Deserialize)]
    struct Case {
        r#in: Request,
        tokens: Vec<u32>,
        probabilities: Vec<f64>,
    }
    #[derive(Deserialize)]
    struct Request {
        prompt: String,
        candidates: Vec<String>,
    }
    let model = smol(size, options);
    let mut probe = BareProbe::new(&model);
    let mut errors = Vec::new();
    for case in lines::<Case>(&format!("logits/SmolLM2-{size}-Instruct.jsonl")).iter().step_by(step) {
        let reply = probe.choose(&case.r#in.prompt, &case.r#in.candidates, 1.0).unwrap();
        let (index, found) = choice(reply.answer);
        assert_eq!(reply.token, Some(case.tokens[index]));
        let pairs = found.iter().zip(&case.probabilities);
        errors.push(pairs.map(|(a, b)| (a - b).abs()).fold(0.0, f64::max));
    }
    let mean = errors.iter().sum::<f64>() / errors.len() as f64;
    let worst = errors.iter().copied().fold(0.0, f64::max);
    println!("{size} on {}, {} prompts: mean {mean:.3}, worst {worst:.3}", model.device(), errors.len());
    assert!(mean <= 0.035 && worst <= 0.12);
}

#[test]
#[ignore = "needs ../shared"]
fn the_cpu_is_close_to_f32() {
    for set in InstructionSet::available() {
        let step = if set == InstructionSet::Portable { 5 } else { 1 };
        for size in ["135M", "360M"] {
            matches_f32(size, &LoadOptions { instructions: Some(set), ..on(Device::Cpu) }, step);
        }
    }
}

#[test]
#[ignore = "needs ../shared and a wgpu adapter"]
fn the_gpu_is_close_to_f32() {
    matches_f32("135M", &on(Device::Gpu), 5);
}

#[test]
#[ignore = "needs ../shared"]
fn choices_are_read_well_without_examples() {
    #[derive(Deserialize)]
    struct Example {
        message: String,
        label: String,
    }
    let model = smol("360M", &on(Device::Cpu));
    let accuracies = ["assistant", "banking", "gate"].map(|task| {
        let machine = read(&format!("probes/{task}/route.afsm"));
        let entries = |keyword: &'static str| {
            let rests = machine.lines().filter_map(move |line| line.trim().strip_prefix(keyword));
            rests.filter_map(|rest| rest.strip_suffix('"')?.split_once(" \""))
        };
        let choices: Vec<_> = entries("choice").map(|(name, meaning)| (name.trim(), meaning)).collect();
        let prepared = model.prepare(&question(entries("ask").next().unwrap().1, &choices)).unwrap();
        let examples: Vec<Example> = lines(&format!("probes/{task}/examples.jsonl"));
        let right = |case: &&Example| choices[ask(&model, &prepared, &case.message).0].0 == case.label;
        examples.iter().filter(right).count() as f64 / examples.len() as f64
    });
    println!("accuracy without examples: {accuracies:.3?}");
    assert!(accuracies.iter().sum::<f64>() / 3.0 >= 0.7);
}

/// Repeats of a text's first token put the model near a tipping point, which shows up coarse weights.
#[test]
#[ignore = "downloads the 360M model"]
fn a_repeated_first_token_keeps_its_answer() {
    let model = smol("360M", &on(Device::Cpu));
    let candidates = strings(&[" one", " two", " three"]);
    let reply = BareProbe::new(&model).choose(&" one two three".repeat(33), &candidates, 1.0);
    let (_, found) = choice(reply.unwrap().answer);
    assert!((found[0] - 0.81).abs() < 0.12, "{found:?}, where llama.cpp in bf16 gives 0.81");
}
