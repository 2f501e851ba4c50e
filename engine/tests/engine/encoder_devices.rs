//! Encoders with random weights on the GPU, against the CPU, and in batches on both.

use std::fs;
use std::sync::Arc;

use afsmc_engine::Device;
use afsmc_inference::{CpuPool, Encoder};
use serde_json::json;

use crate::tiny::Tiny;

const HIDDEN: usize = 128;
const INNER: usize = 320;
const LAYERS: usize = 3;

fn tiny_encoder(family: &str, heads: usize) -> Tiny {
    let (parts, norm) = match family {
        "bert" => (["self.query", "self.key", "self.value", "output.dense"], "attention.output"),
        _ => (["attn.q", "attn.k", "attn.v", "attn.o"], "attention"),
    };
    let tables = [("word", 259), ("position", 300), ("token_type", 2)];
    let mut shapes =
        Vec::from(tables.map(|(name, rows)| (format!("embeddings.{name}_embeddings.weight"), vec![rows, HIDDEN])));
    shapes.push(("encoder.relative_attention_bias.weight".into(), vec![32, heads]));
    let mut add = |name: String, shape: &[usize]| {
        shapes.extend([(format!("{name}.weight"), shape.into()), (format!("{name}.bias"), vec![shape[0]])]);
    };
    add("embeddings.LayerNorm".into(), &[HIDDEN]);
    for layer in (0..LAYERS).map(|layer| format!("encoder.layer.{layer}")) {
        parts.iter().for_each(|part| add(format!("{layer}.attention.{part}"), &[HIDDEN, HIDDEN]));
        add(format!("{layer}.intermediate.dense"), &[INNER, HIDDEN]);
        add(format!("{layer}.output.dense"), &[HIDDEN, INNER]);
        [norm, "output"].iter().for_each(|part| add(format!("{layer}.{part}.LayerNorm"), &[HIDDEN]));
    }
    // Large biases for the distances, so that a wrong one shows.
    let tiny = Tiny::with_tensors(shapes, |name, _, value| if name.contains("relative") { 3.0 * value } else { value });
    let config = json!({
        "model_type": family, "hidden_size": HIDDEN, "intermediate_size": INNER, "num_hidden_layers": LAYERS,
        "num_attention_heads": heads, "vocab_size": 259, "max_position_embeddings": 300, "type_vocab_size": 2,
        "layer_norm_eps": 1e-12,
    });
    tiny.write("config.json", &config);
    fs::copy(Tiny::new().folder().join("tokenizer.json"), tiny.folder().join("tokenizer.json")).unwrap();
    tiny
}

/// The states of some texts, which must be the same together, alone, and from threads at once.
fn states(tiny: &Tiny, device: Device) -> Vec<f32> {
    let pool = Arc::new(CpuPool::new(None, None).unwrap());
    let encoder = Encoder::load(&tiny.folder(), &tiny.options().cache_folder(), device, &pool, &mut |_| {}).unwrap();
    let mut rng = fastrand::Rng::with_seed(1);
    let texts = [0, 5, 255, 17, 70, 200].map(|length| (0..length).map(|_| rng.u32(..256)).collect::<Vec<_>>());
    let (texts, encoder) = (texts.each_ref().map(Vec::as_slice), &encoder);
    let alone = move |text| encoder.encode(&[text], LAYERS).unwrap().remove(0);
    let together = encoder.encode(&texts, LAYERS).unwrap();
    assert!(together == texts.map(alone));
    let threads =
        std::thread::scope(|scope| texts.map(|text| scope.spawn(move || alone(text))).map(|it| it.join().unwrap()));
    assert!(together == threads);
    together.concat()
}

#[test]
fn texts_that_share_an_encoders_pass_get_what_each_would_alone() {
    assert_eq!(states(&tiny_encoder("mpnet", 2), Device::Cpu).len(), 553 * HIDDEN);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn the_gpu_runs_both_families_of_encoder() {
    for tiny in [tiny_encoder("bert", 4), tiny_encoder("mpnet", 2)] {
        let [cpu, gpu] = [Device::Cpu, Device::Gpu].map(|device| states(&tiny, device));
        let worst = cpu.iter().zip(gpu).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        // The states spread over about ±4. The devices part only where a value rounds the other way.
        assert!(worst < 0.1, "{worst}");
    }
}
