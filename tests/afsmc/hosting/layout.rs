//! What the host's modules, and the host without its features, must not depend on.

use crate::support::{read, root};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::Command;

fn source_of(path: &Path) -> String {
    match path.read_dir() {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) => {
            if path.extension().is_some_and(|extension| extension == "rs") {
                read(path)
            } else {
                String::new()
            }
        }
    }
}

/// For each module in a folder, those beside it that it names after `prefix`.
fn imports(folder: &Path, prefix: &str) -> BTreeMap<String, BTreeSet<String>> {
    let modules = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let modules = modules.map(|path| (path.file_stem().unwrap().to_string_lossy().into_owned(), source_of(&path)));
    let modules = BTreeMap::from_iter(modules.filter(|(name, _)| !["mod", "lib", "main"].contains(&name.as_str())));
    let named = |own: &String, source: &str| {
        modules
            .keys()
            .filter(|&other| other != own && source.contains(&format!("{prefix}::{other}::")))
            .cloned()
            .collect()
    };
    modules.iter().map(|(name, source)| (name.clone(), named(name, source))).collect()
}

#[test]
fn no_modules_import_each_other() {
    let mut folders =
        vec![(root().join("host/src"), "crate"), (root().join("src"), "crate"), (root().join("server/src"), "crate")];
    while let Some((folder, prefix)) = folders.pop() {
        let mut left = imports(&folder, prefix);
        while let Some(leaf) =
            left.keys().find(|name| left[*name].iter().all(|other| !left.contains_key(other))).cloned()
        {
            left.remove(&leaf);
        }
        assert!(left.is_empty(), "{folder:?} has a circle among {left:?}");
        let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        folders.extend(entries.filter(|path| path.is_dir()).map(|path| (path, "super")));
    }
}

#[test]
fn an_instance_knows_nothing_that_does_io() {
    let source = source_of(&root().join("host/src/instance")) + &source_of(&root().join("host/src/snapshot"));
    for name in
        ["std::io", "std::fs", "std::thread", "std::time", "rusqlite", "crate::journal", "crate::model", "crate::sink"]
    {
        assert!(!source.contains(name), "{name}");
    }
}

#[test]
fn without_its_features_the_host_builds_nothing_heavy() {
    let tree = "tree --offline --locked -p afsmc-host --no-default-features -e normal --prefix none";
    let output = Command::new(env!("CARGO")).args(tree.split(' ')).current_dir(root()).output().unwrap();
    let crates = String::from_utf8(output.stdout).unwrap();
    assert!(crates.contains("afsmc-runtime"), "{}", String::from_utf8_lossy(&output.stderr));
    for heavy in ["wgpu", "rustls", "sqlite", "tokio", "afsmc-prover"] {
        assert!(!crates.contains(heavy), "{heavy}");
    }
}
