//! Which model answers which probe.

use super::chat::LocalChat;
use super::prepared::{Exam, Ready, Trial, examine, hearing};
use super::socket::SocketChat;
use crate::HostError;
use crate::model::Models;
use afsmc_compiler::{Needs, needs};
use afsmc_engine::{DEFAULT_MODEL, Engine, LoadOptions, Progress};
use afsmc_runtime::{ProbeId, Table};
use afsmc_wire::Peer;
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

/// The spec that leaves a probe to `answer` lines.
const NO_MODEL: &str = "none";

/// `[ROLE=]SPEC`: a model for the probes that say `model ROLE`, or the main one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModelChoice {
    /// The role; the main model has none.
    pub role: Option<String>,
    /// A Hugging Face name, a folder, `ollama:NAME`, `openai:URL`, `unix:PATH`, or `none`.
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
    /// It is also given each probe's name, for the fit to its examples.
    pub fn load<Hear: FnMut(Progress)>(
        table: &Table,
        choices: &[ModelChoice],
        options: &LoadOptions,
        mut progress: impl FnMut(&str) -> Hear,
    ) -> Result<Self, HostError> {
        check_roles(table, choices)?;
        let Needs { probes, conversation } = needs(table);
        let speaker = Some(spec_for(&None, choices)).filter(|&spec| conversation && spec != NO_MODEL);
        let mut needed: BTreeMap<&str, Vec<ProbeId>> = speaker.map(|spec| (spec, Vec::new())).into_iter().collect();
        for id in probes {
            let (probe, spec) = (&table.probes[id], spec_for(&table.probes[id].role, choices));
            if probe.in_conversation && spec != NO_MODEL && speaker.is_some_and(|speaker| speaker != spec) {
                let flaw =
                    format!("`{}` is asked in the conversation, which its own model cannot see", probe.signature.name);
                return Err(HostError::Conversation(flaw));
            }
            needed.entry(spec).or_default().push(id);
        }
        let mut models = Self::default();
        for (spec, probes) in needed.into_iter().filter(|&(spec, _)| spec != NO_MODEL) {
            if let Some(peer) = Peer::open(spec, options)? {
                let ready = Ready::new(peer, table, &probes, &mut progress)?;
                if speaker == Some(spec) {
                    models.attach(&probes, SocketChat::new(ready, options)?);
                } else {
                    models.attach(&probes, ready);
                }
                continue;
            }
            let engine = Engine::open(spec, options)?;
            if speaker != Some(spec) {
                models.attach(&probes, Ready::new(engine, table, &probes, &mut progress)?);
            } else if engine.is_remote() {
                return Err(HostError::Conversation(format!("`{spec}` cannot hold the machine's conversation")));
            } else {
                let model = engine.model(&mut hearing(spec, &mut progress))?;
                models.attach(
                    &probes,
                    LocalChat::new(Ready::new(engine, table, &probes, &mut progress)?, model, options)?,
                );
            }
        }
        Ok(models)
    }
}

/// Puts an exam to a probe on the model that a run would use, and gives that model's spec.
pub(crate) fn examine_with<Hear: FnMut(Progress)>(
    (choices, options): (&[ModelChoice], &LoadOptions),
    (table, id): (&Table, ProbeId),
    exam: Exam<'_>,
    progress: impl FnMut(&str) -> Hear,
    answered: &mut dyn FnMut(Trial),
) -> Result<String, HostError> {
    check_roles(table, choices)?;
    let (spec, name) = (spec_for(&table.probes[id].role, choices), &table.probes[id].signature.name);
    if spec == NO_MODEL {
        let flaw = format!("`{name}` cannot be measured without a model");
        return Err(HostError::Evaluation { flaw, advice: "leave out `--model none`".into() });
    }
    let hear = &mut hearing(name, progress);
    match Peer::open(spec, options)? {
        Some(peer) => examine(&peer, (table, id), exam, hear, answered)?,
        None => examine(&Engine::open(spec, options)?, (table, id), exam, hear, answered)?,
    }
    Ok(spec.into())
}

fn check_roles(table: &Table, choices: &[ModelChoice]) -> Result<(), HostError> {
    let roles: BTreeSet<&str> = table.probes.iter().filter_map(|probe| probe.role.as_deref()).collect();
    let Some(role) = choices.iter().filter_map(|choice| choice.role.as_deref()).find(|role| !roles.contains(role))
    else {
        return Ok(());
    };
    let known = if roles.is_empty() { "none".into() } else { Vec::from_iter(roles).join(", ") };
    Err(HostError::UnknownRole { role: role.into(), known })
}

/// The last model given for the role, else the last main one, else the default.
fn spec_for<'a>(role: &Option<String>, choices: &'a [ModelChoice]) -> &'a str {
    let given = |role: &Option<String>| choices.iter().rfind(|choice| choice.role == *role);
    given(role).or(given(&None)).map_or(DEFAULT_MODEL, |choice| &choice.spec)
}
