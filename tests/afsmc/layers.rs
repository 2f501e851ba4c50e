//! What each crate must not know.

use crate::support::{read, root};

#[test]
fn no_crate_depends_on_what_it_must_not_know() {
    let rules: &[(&str, &[&str])] = &[
        ("bindings/c", &["afsmc-compiler", "afsmc-grammar", "afsmc-engine", "afsmc-host"]),
        ("import", &["afsmc-runtime", "afsmc-compiler", "afsmc-engine", "afsmc-host"]),
        ("runtime", &["afsmc-", "pest", "wgpu"]),
        ("grammar", &["afsmc-"]),
        ("compiler", &["afsmc-engine", "afsmc-host", "miette"]),
        ("prover", &["afsmc-compiler", "afsmc-grammar", "afsmc-engine", "afsmc-host", "codespan"]),
        ("diagram", &["afsmc-compiler", "afsmc-grammar", "afsmc-engine", "afsmc-host"]),
        ("lsp", &["afsmc-engine", "afsmc-host", "pest"]),
        ("engine", &["afsmc-runtime", "afsmc-compiler", "afsmc-host", "codespan"]),
    ];
    for (name, forbidden) in rules {
        let manifest = read(format!("{name}/Cargo.toml"));
        let dependencies = manifest.split_once("[dependencies]").unwrap().1.split("[dev-").next().unwrap();
        assert!(forbidden.iter().all(|crate_name| !dependencies.contains(crate_name)), "{name}");
    }
    assert!(read("examples/runtime-only/Cargo.toml").contains("[dependencies]\nafsmc-runtime.workspace = true\n\n["));
    assert!(read("runtime/src/lib.rs").contains("#![no_std]"));
}

/// Otherwise `cargo install --git URL` would ask which package is meant.
#[test]
fn only_the_command_has_a_binary() {
    let mut folders = vec![root().to_owned()];
    while let Some(folder) = folders.pop() {
        if folder != root() && folder.join("Cargo.toml").exists() {
            let manifest = read(folder.join("Cargo.toml"));
            let has_main = folder.join("src/main.rs").exists() || folder.join("src/bin").exists();
            assert!(
                !manifest.contains("[[bin]]") && (!has_main || manifest.contains("autobins = false")),
                "{folder:?}"
            );
        }
        let is_ours = |name: &str| !name.starts_with('.') && !["target", "node_modules"].contains(&name);
        let entries = folder.read_dir().unwrap().flatten().filter(|entry| entry.file_type().unwrap().is_dir());
        folders.extend(entries.filter(|entry| is_ours(&entry.file_name().to_string_lossy())).map(|entry| entry.path()));
    }
}
