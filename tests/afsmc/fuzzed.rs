//! The fuzzers' checks, on their seeds and on whatever they have found.

#[path = "../../fuzz/checks/frames.rs"]
mod frames;
#[path = "../../fuzz/checks/input.rs"]
mod input;
#[path = "../../fuzz/checks/source.rs"]
mod source;
#[path = "../../fuzz/checks/table.rs"]
mod table;

use crate::support::{read, root};

fn check_seeds(target: &str, check: impl Fn(&[u8])) {
    for seed in std::fs::read_dir(root().join("fuzz/seeds").join(target)).unwrap().flatten() {
        println!("{}", seed.path().display());
        check(&std::fs::read(seed.path()).unwrap());
    }
}

#[test]
fn no_source_breaks_the_compiler() {
    check_seeds("source", source::check);
}

#[test]
fn no_input_breaks_a_run() {
    check_seeds("input", input::check);
}

#[test]
fn no_stream_breaks_the_frame_decoder() {
    check_seeds("frames", frames::check);
}

#[test]
fn a_table_that_loads_never_panics_in_a_step() {
    let parts: serde_json::Value =
        serde_json::from_str(read("tests/tables/v2-everything.table").split_once('\n').unwrap().1).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let damaged = (0..600).map(|_| table::changed(parts.clone(), &mut random).to_string());
    let loaded = damaged.filter(|body| table::check(body.as_bytes())).count();
    assert!((60..540).contains(&loaded), "{loaded} loaded");
}
