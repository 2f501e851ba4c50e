//! The encoders' pass, on published models.

use std::num::NonZeroUsize;
use std::sync::Arc;

use afsmc_engine::{DEFAULT_ENCODERS, Device, Engine, EngineError, InstructionSet, LoadOptions};
use afsmc_http::ModelKind;
use afsmc_inference::{CpuPool, Encoder};
use serde_json::{Value, json};

use crate::intents::bank;
use crate::tiny::Tiny;

fn load(name: &str, threads: usize, instructions: Option<InstructionSet>) -> Encoder {
    let (options, any) = (LoadOptions::default(), ModelKind { check: |_| Ok(()), lacks_template: |_| false });
    let folder = options.hub.locate(name, &any, &mut |_| {}).unwrap();
    let pool = Arc::new(CpuPool::new(NonZeroUsize::new(threads), instructions).unwrap());
    Encoder::load(&folder, &options.cache_folder(), Device::Cpu, &pool, &mut |_| {}).unwrap()
}

fn states(encoder: &Encoder, texts: &[&str]) -> Vec<Vec<f32>> {
    let tokens: Vec<_> = texts.iter().map(|text| encoder.tokenize(text).unwrap()).collect();
    encoder.encode(&Vec::from_iter(tokens.iter().map(Vec::as_slice)), usize::MAX).unwrap()
}

fn assert_agrees(name: &str, encoder: &Encoder) {
    let reference: Value = serde_json::from_str(include_str!("../families/encoders.json")).unwrap();
    let texts: Vec<&str> = reference["texts"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect();
    let wanted: Vec<Vec<Vec<f32>>> = serde_json::from_value(reference["states"][name].clone()).unwrap();
    for (found, wanted) in states(encoder, &texts).iter().zip(wanted) {
        let rows: Vec<&[f32]> = found.chunks(encoder.config().hidden).collect();
        let found = [0, 1, rows.len() - 2, rows.len() - 1].map(|row| rows[row].iter().step_by(8));
        let pairs = Vec::from_iter(found.into_iter().flatten().zip(wanted.concat()));
        let error: f32 = pairs.iter().map(|(found, wanted)| (100.0 * *found - wanted).powi(2)).sum();
        let size: f32 = pairs.iter().map(|(_, wanted)| wanted * wanted).sum();
        assert!((error / size).sqrt() < 0.06, "{name} on {}: {}", encoder.device(), (error / size).sqrt());
    }
}

#[test]
fn bert_agrees_with_the_transformers_library_on_every_instruction_set() {
    for set in InstructionSet::available() {
        assert_agrees(DEFAULT_ENCODERS[0], &load(DEFAULT_ENCODERS[0], 2, Some(set)));
    }
}

#[test]
#[ignore = "downloads 900 MB"]
fn so_do_mpnet_and_a_multilingual_model() {
    for name in [DEFAULT_ENCODERS[1], "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"] {
        assert_agrees(name, &load(name, 2, None));
    }
}

#[test]
fn states_depend_neither_on_threads_nor_on_other_texts() {
    let texts: Vec<String> = (0..40).map(|count| "where is it? ".repeat(count * count % 37)).collect();
    let texts = Vec::from_iter(texts.iter().map(String::as_str));
    let [one, several] = [1, 4].map(|threads| load(DEFAULT_ENCODERS[0], threads, None));
    let alone: Vec<_> = texts.iter().map(|text| states(&several, &[text]).remove(0)).collect();
    assert!(states(&one, &texts) == alone && states(&several, &texts) == alone);
    assert!(matches!(one.encode(&[&[5; 255]], 6), Err(EngineError::TooLong { tokens: 255, limit: 254 })));
}

#[test]
fn what_is_no_encoder_is_refused_by_name() {
    let tiny = Tiny::new();
    let options = LoadOptions { encoders: Some(vec![tiny.folder().to_str().unwrap().into()]), ..tiny.options() };
    let refusal =
        || Engine::open("unused", &options).unwrap().prepare(&bank(), &mut |_, _| {}).err().unwrap().to_string();
    assert!(refusal().contains("architecture is llama"));
    tiny.set("config.json", "model_type", json!("bert"));
    tiny.set("config.json", "layer_norm_eps", json!(1e-12));
    assert!(refusal().contains("32 or 64 dimensions"));
    tiny.set("config.json", "hidden_act", json!("relu"));
    assert!(refusal().contains("`hidden_act`"));
}
