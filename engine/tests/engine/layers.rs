//! What each of the engine's crates must not depend on.

use std::fs;
use std::path::Path;

#[test]
fn each_crate_keeps_to_its_job() {
    let rules: [(&str, &[&str]); 5] = [
        ("base", &["afsmc-", "wgpu", "ureq", "rustls", "ring"]),
        ("inference", &["afsmc-probes", "afsmc-http", "afsmc-wire", "afsmc-engine.", "ureq", "rustls", "ring"]),
        ("probes", &["afsmc-inference", "afsmc-http", "afsmc-wire", "afsmc-engine.", "tokenizers", "wgpu", "ureq"]),
        ("http", &["afsmc-inference", "afsmc-wire", "afsmc-engine.", "tokenizers", "wgpu"]),
        ("wire", &["afsmc-inference", "afsmc-http", "wgpu", "ureq"]),
    ];
    let machines = ["afsmc-runtime", "afsmc-grammar", "afsmc-compiler", "afsmc-prover", "afsmc-host"];
    for (name, forbidden) in rules {
        let manifest = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(name).join("Cargo.toml")).unwrap();
        for line in manifest.split_once("[dependencies]").unwrap().1.lines() {
            assert!(!forbidden.iter().chain(&machines).any(|start| line.starts_with(start)), "{name}: {line}");
        }
    }
}
