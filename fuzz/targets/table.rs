//! Hands `checks/table.rs` to libFuzzer.

#![no_main]

#[path = "../checks/table.rs"]
mod table;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    table::check(bytes);
});

// A changed byte mostly spoils the JSON, so three changes in four are made to the tree instead.
libfuzzer_sys::fuzz_mutator!(|bytes: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let tree = serde_json::from_slice(&bytes[..size]).ok().filter(|_| random.u8(..4) > 0);
    match tree.map(|tree| table::changed(tree, &mut random).to_string()).filter(|text| text.len() <= max_size) {
        Some(text) => {
            bytes[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(bytes, size, max_size),
    }
});
