//! Model folders as they come, damaged ones too, and the cache of packed weights.

use std::fs;
use std::path::{Path, PathBuf};

use afsmc_engine::{BareAnswer, BareProbe, Device, LoadOptions, Model};
use miette::Diagnostic;
use serde_json::json;

use crate::tiny::{Tiny, strings};

/// Every file below `folder` but locks.
pub(crate) fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_none_or(|extension| extension != "lock")).collect()
}

/// An answer, and whether the weights had to be packed for it.
fn answer(tiny: &Tiny) -> (BareAnswer, bool) {
    let mut packed = false;
    let folder = tiny.folder();
    let model = Model::load(folder.to_str().unwrap(), &tiny.options(), |_| packed = true).unwrap();
    (BareProbe::new(&model).choose("hello", &strings(&["a", "b"]), 1.0).unwrap(), packed)
}

fn refused(expected: &str, spoil: impl Fn(&Tiny)) {
    let tiny = Tiny::new();
    spoil(&tiny);
    let error = tiny.load(&tiny.options()).err().expect(expected);
    assert!(error.to_string().contains(expected), "`{error}` lacks `{expected}`");
    assert!(error.is_fatal() && error.help().is_some());
    assert_eq!(files(&tiny.options().cache.unwrap().join("weights")), [] as [PathBuf; 0]);
}

fn edit(path: &Path, change: impl Fn(&mut Vec<u8>)) {
    let mut bytes = fs::read(path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

#[test]
fn other_architectures_are_refused_by_name() {
    for (key, value, expected) in [
        ("model_type", json!("mamba"), "architecture is mamba"),
        ("architectures", json!(["LlamaForTokenClassification"]), "LlamaForTokenClassification"),
        ("rope_scaling", json!({"rope_type": "yarn"}), "`yarn` RoPE"),
        ("rope_parameters", json!({"rope_type": "linear", "factor": 2}), "`linear` RoPE"),
        ("rope_scaling", json!({"rope_type": "llama3", "factor": 8}), "low_freq_factor"),
        ("rope_theta", json!(0), "RoPE settings"),
        ("partial_rotary_factor", json!(0.5), "partial_rotary_factor"),
        ("model_type", json!("qwen3_moe"), "architecture is qwen3_moe"),
        ("model_type", json!("qwen2"), "q_proj.bias` is missing"),
        ("use_sliding_window", json!(true), "use_sliding_window"),
        ("layer_types", json!(["full_attention", "sliding_attention"]), "`sliding_attention` layers"),
        ("attention_bias", json!(true), "attention_bias"),
        ("num_attention_heads", json!(0), "num_attention_heads is 0"),
        ("hidden_size", json!(100), "hidden_size is 100"),
    ] {
        refused(expected, |tiny| tiny.set("config.json", key, value.clone()));
    }
}

#[test]
fn damaged_folders_are_refused_with_their_cause() {
    let weights = |tiny: &Tiny| tiny.folder().join("model.safetensors");
    for file in ["config.json", "tokenizer.json", "model.safetensors"] {
        refused(file, |tiny| fs::remove_file(tiny.folder().join(file)).unwrap());
        refused(file, |tiny| edit(&tiny.folder().join(file), Vec::clear));
        refused(file, |tiny| edit(&tiny.folder().join(file), |bytes| bytes.truncate(bytes.len() - 9)));
    }
    refused("not finite", |tiny| edit(&weights(tiny), |bytes| bytes[20_000..20_008].fill(0xff)));
    refused("Git LFS", |tiny| fs::write(weights(tiny), "version https://git-lfs.github.com").unwrap());
    refused("lm_head.weight` is missing", |tiny| tiny.save("model.safetensors", |name| name != "lm_head.weight"));
    refused("config.json says [384, 192]", |tiny| tiny.set("config.json", "intermediate_size", json!(384)));
}

#[test]
fn packed_weights_are_made_again_only_when_stale_or_damaged() {
    let tiny = Tiny::new();
    let (first, packed) = answer(&tiny);
    assert!(packed);
    assert_eq!(answer(&tiny), (first.clone(), false));
    let [file] = &files(&tiny.options().cache.unwrap().join("weights"))[..] else { panic!("not one file") };
    let length = fs::metadata(file).unwrap().len() as usize;
    for place in [0, 40, length / 2, length - 1] {
        edit(file, |bytes| bytes[place] ^= 1);
        assert_eq!(answer(&tiny), (first.clone(), true), "a flipped bit at {place}");
    }
    for keep in [0, length / 2] {
        edit(file, |bytes| bytes.truncate(keep));
        assert_eq!(answer(&tiny), (first.clone(), true));
    }
    edit(&tiny.folder().join("model.safetensors"), |bytes| bytes[20_000..400_000].fill(0));
    assert_ne!(answer(&tiny).0, first);
}

#[test]
fn a_kept_tokenizer_gives_way_to_an_edited_one_and_is_made_again_if_damaged() {
    let tiny = Tiny::new();
    let tokens = || {
        let model = tiny.load(&tiny.options()).unwrap();
        BareProbe::new(&model).choose("<think>", &strings(&["a", "b"]), 1.0).unwrap().new_tokens
    };
    assert_eq!([tokens(), tokens()], [1, 1]);
    let [file] = &files(&tiny.options().cache.unwrap().join("tokenizers"))[..] else { panic!("not one file") };
    edit(file, |bytes| bytes[100] ^= 1);
    assert_eq!(tokens(), 1);
    tiny.set("tokenizer.json", "added_tokens", json!([]));
    assert_eq!(tokens(), "<think>".len());
}

#[test]
fn loads_at_the_same_time_pack_once() {
    let tiny = Tiny::new();
    let results = std::thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(|| answer(&tiny))).map(|thread| thread.join().unwrap())
    });
    assert_eq!(results.iter().filter(|(_, packed)| *packed).count(), 1);
    assert!(results.iter().all(|(answer, _)| *answer == results[0].0));
}

#[test]
fn shards_give_what_one_file_does() {
    let tiny = Tiny::new();
    let whole = answer(&tiny);
    fs::remove_file(tiny.folder().join("model.safetensors")).unwrap();
    tiny.save("a.safetensors", |name| name.contains("mlp"));
    tiny.save("b.safetensors", |name| !name.contains("mlp"));
    let index = json!({"weight_map": {"x": "a.safetensors", "y": "b.safetensors"}});
    tiny.write("model.safetensors.index.json", &index);
    assert_eq!(answer(&tiny), whole);
}

#[test]
#[ignore = "needs a wgpu adapter"]
fn auto_takes_a_gpu_only_if_it_is_real() {
    let tiny = Tiny::new();
    let device = |device| tiny.load(&LoadOptions { device, ..tiny.options() }).unwrap().device();
    let gpu = device(Device::Gpu);
    assert!(gpu.starts_with("GPU"), "{gpu}");
    let expected = if gpu.contains("software") { device(Device::Cpu) } else { gpu };
    assert_eq!(device(Device::Auto), expected);
}
