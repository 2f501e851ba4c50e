//! Which model answers which probe.

use super::Models;
use super::built_in::BuiltIn;
use crate::HostError;
use afsmc_compiler::askable_probes;
use afsmc_engine::{DEFAULT_MODEL, LoadOptions, Progress};
use afsmc_runtime::{ProbeId, Table};
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

/// The spec that leaves a probe to `answer` lines.
const NO_MODEL: &str = "none";

/// `[ROLE=]SPEC`: a model for the probes that say `model ROLE`, or the main one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelChoice {
    /// The role; the main model has none.
    pub role: Option<String>,
    /// A Hugging Face name, a folder, or `none`.
    pub spec: String,
}

impl FromStr for ModelChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_name = |role: &str| {
            !role.is_empty() && role.chars().all(|character| character.is_alphanumeric() || character == '_')
        };
        let (role, spec) = text
            .split_once('=')
            .filter(|(role, _)| is_name(role))
            .map_or((None, text), |(role, spec)| (Some(role.into()), spec));
        if spec.is_empty() { Err("name a model, a folder or `none`") } else { Ok(Self { role, spec: spec.into() }) }
    }
}

impl Models {
    /// Loads each model that the machine, with its params as they are, can come to need.
    ///
    /// `progress` is given a model's spec, and returns what hears of its download and first packing.
    pub fn load<Hear: FnMut(Progress)>(
        table: &Table,
        choices: &[ModelChoice],
        options: &LoadOptions,
        mut progress: impl FnMut(&str) -> Hear,
    ) -> Result<Self, HostError> {
        let roles: BTreeSet<&str> = table.probes.iter().filter_map(|probe| probe.role.as_deref()).collect();
        if let Some(role) =
            choices.iter().filter_map(|choice| choice.role.as_deref()).find(|role| !roles.contains(role))
        {
            let known = if roles.is_empty() { "none".into() } else { Vec::from_iter(roles).join(", ") };
            return Err(HostError::UnknownRole { role: role.into(), known });
        }
        let spec_for = |role: &Option<String>| {
            choices.iter().rfind(|choice| choice.role == *role).map(|choice| choice.spec.as_str())
        };
        let mut needed: BTreeMap<&str, Vec<ProbeId>> = BTreeMap::new();
        for probe in askable_probes(table) {
            needed
                .entry(spec_for(&table.probes[probe].role).or(spec_for(&None)).unwrap_or(DEFAULT_MODEL))
                .or_default()
                .push(probe);
        }
        let mut models = Self::default();
        for (spec, probes) in needed.into_iter().filter(|&(spec, _)| spec != NO_MODEL) {
            let engine = afsmc_engine::Model::load(spec, options, progress(spec))?;
            models.attach(&probes, BuiltIn::new(engine, table, &probes)?);
        }
        Ok(models)
    }
}
