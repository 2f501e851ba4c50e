//! What each crate must not know.

use crate::support::read;

#[test]
fn no_crate_depends_on_what_it_must_not_know() {
    let rules: [(&str, &[&str]); 5] = [
        ("runtime", &["afsmc-", "pest", "wgpu"]),
        ("grammar", &["afsmc-"]),
        ("compiler", &["afsmc-engine", "afsmc-host", "miette"]),
        ("diagram", &["afsmc-engine", "afsmc-host"]),
        ("engine", &["afsmc-runtime", "afsmc-compiler", "afsmc-host", "codespan"]),
    ];
    for (name, forbidden) in rules {
        let manifest = read(format!("{name}/Cargo.toml"));
        let dependencies = manifest.split_once("[dependencies]").unwrap().1;
        assert!(forbidden.iter().all(|crate_name| !dependencies.contains(crate_name)), "{name}");
    }
    assert!(read("examples/runtime-only/Cargo.toml").contains("[dependencies]\nafsmc-runtime.workspace = true\n\n["));
    assert!(read("runtime/src/lib.rs").contains("#![no_std]"));
}
