//! The names of the files in a model's folder.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;

use crate::error::{EngineError, Result};
use crate::files::read_json;

/// Lists the files of a model whose weights are in several.
pub const SHARD_INDEX: &str = "model.safetensors.index.json";

/// The names of the files in `folder` that hold the weights.
pub fn weight_files(folder: &Path) -> Result<Vec<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: HashMap<String, String>,
    }
    let path = folder.join(SHARD_INDEX);
    if !path.exists() {
        return Ok(vec!["model.safetensors".into()]);
    }
    let names: BTreeSet<String> = read_json::<Index>(&path)?.weight_map.into_values().collect();
    match names.iter().find(|name| !is_plain_name(name)) {
        Some(name) => Err(EngineError::damaged(&path, format!("`{name}` is not a file name"))),
        None => Ok(names.into_iter().collect()),
    }
}

/// Whether `name` is safe as one part of a path or an address.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
