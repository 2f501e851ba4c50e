//! Gives a machine what a stored run was given, and compares the records.

use super::reader::{Row, StoreReader};
use super::version::Version;
use crate::definition::Definition;
use crate::error::{HostError, StoreError};
use crate::instance::{Instance, Policy};
use crate::journal::Prompt;
use crate::sink::StoredStep;
use crate::snapshot::{Catalog, Edit, Outline, Snapshot};
use crate::stream::Stream;
use afsmc_runtime::json::{Fields, Line};
use afsmc_runtime::{Cause, Listener, Machine, Origin, Outcome, Record, Refusal, Table};
use serde::Serialize;
use serde_json::Value as Json;
use std::collections::VecDeque;
use std::sync::Arc;

/// How a machine took a stored run's inputs.
#[derive(Debug, Default, Serialize)]
pub struct Replay {
    /// Among many runs, how many are the same, the oldest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_runs: Option<u64>,
    /// The key of the first that is not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// How many steps are the same: from the start of the run that differs, or else of all.
    pub same_steps: u64,
    /// The first that is not.
    pub difference: Option<Box<Difference>>,
}

/// A step that a replay takes otherwise.
#[derive(Debug, Serialize)]
pub struct Difference {
    /// The step before it.
    pub before: Option<StoredStep>,
    /// What the store has. Nothing if the machine takes a step after its last.
    pub stored: Option<StoredStep>,
    /// What the machine does. Nothing if it does not take the step.
    pub replayed: Option<StoredStep>,
    /// The names of the record's fields that differ.
    pub fields: Vec<&'static str>,
}

/// The records that have not been compared yet.
struct Replayed<'a>(VecDeque<String>, Watcher<'a>);

/// Sees each record of a replay.
pub(super) type Watcher<'a> = &'a mut dyn FnMut(&Record<'_>);

impl Listener for &mut Replayed<'_> {
    fn record(&mut self, record: &Record<'_>) {
        self.1(record);
        self.0.push_back(serde_json::to_string(record).unwrap_or_default());
    }
}

/// One version of the machine in a history.
struct Era<'a> {
    version: &'a Version,
    policy: Policy,
    catalog: Catalog,
    outline: Outline,
    /// Another machine stands in for the one that ran.
    is_edited: bool,
}

impl<'a> Era<'a> {
    fn new(version: &'a Version, stand_in: Option<&Arc<Table>>) -> Option<Self> {
        let table = stand_in.or(version.table.as_ref())?;
        Some(Self {
            version,
            policy: Policy { is_durable: true, ..Policy::new(table.clone(), false) },
            catalog: Catalog::new(table.clone()),
            outline: Outline::of(table),
            is_edited: !version.is_of(table),
        })
    }

    /// Carries a run of the era before into this one.
    fn adopt(&self, before: &Self, instance: &Instance) -> Option<Instance> {
        let edit = Edit {
            before: &before.outline,
            after: &self.outline,
            forgets: &self.version.forgets,
            now: self.version.micros,
        };
        edit.fit(&self.catalog, Snapshot::of(&before.catalog, instance)).ok()
    }
}

impl StoreReader {
    /// Feeds the stored inputs, answers and replies to a machine. It asks no model and carries out no op.
    ///
    /// The machine stands in for the latest that ran. Steps from before the last edit are taken by the machines of then.
    pub fn replay(&self, definition: &Definition) -> Result<Replay, HostError> {
        self.replay_watched(Some(definition), &mut |_| {})
    }

    /// Without a `definition`, each step is taken by the machine that the store has for it.
    pub(super) fn replay_watched(
        &self,
        definition: Option<&Definition>,
        watcher: Watcher,
    ) -> Result<Replay, HostError> {
        let versions = self.versions(-1)?;
        let Some(latest) = versions.last() else { return Ok(Replay::default()) };
        let definition =
            definition.map(|given| latest.keep_params(given, &[])).transpose().map_err(|flaws| self.misfit(flaws))?;
        let stands_in = |version: &Version| std::ptr::eq(version, latest) || version.table.is_none();
        let eras = versions.iter().filter_map(|version| {
            Era::new(version, definition.as_ref().filter(|_| stands_in(version)).map(Definition::table))
        });
        let eras = Vec::from_iter(eras);
        if eras.is_empty() {
            return Ok(Replay::default());
        }
        if !self.has_keys() {
            return Ok(self.replay_run(&eras, None, 0, self.rows(0), watcher)?);
        }
        let select = "SELECT key, born FROM runs WHERE ?1 IS NULL OR key = ?1 ORDER BY id";
        let only = self.only.as_ref().map(|(key, _)| key);
        let runs: Vec<(String, i64)> = self
            .database
            .attempt(|connection| connection.prepare(select)?.query_map([only], |row| row.try_into())?.collect())?;
        let mut all = Replay { same_runs: Some(0), ..Replay::default() };
        for (key, born) in runs {
            let replay = self.replay_run(&eras, Some(&key), born, self.rows_at(&self.numbers_of(&key, 0)?), watcher)?;
            if replay.difference.is_some() {
                return Ok(Replay { key: Some(key), same_runs: all.same_runs, ..replay });
            }
            (all.same_steps, all.same_runs) = (all.same_steps + replay.same_steps, all.same_runs.map(|runs| runs + 1));
        }
        Ok(all)
    }

    fn replay_run(
        &self,
        eras: &[Era<'_>],
        key: Option<&str>,
        born: i64,
        rows: impl Iterator<Item = Result<Row, StoreError>>,
        watcher: Watcher,
    ) -> Result<Replay, StoreError> {
        let mut rows = rows.peekable();
        let Some(first) = rows.peek().map(|row| row.as_ref().map_or(0, |row| row.seq)) else {
            return Ok(Replay::default());
        };
        let era_of = |seq| eras.partition_point(|era| era.version.first_seq <= seq).saturating_sub(1);
        let (mut era, mut replayed) = (era_of(first), Replayed(VecDeque::new(), watcher));
        let mut instance = Some(Instance::start(&eras[era].policy, key.map(Into::into), born, &mut replayed));
        let (mut before, mut same_steps) = (None::<Row>, 0);
        loop {
            let row = rows.next().transpose()?;
            if let Some(row) = row.as_ref().filter(|_| replayed.0.is_empty()) {
                while era < era_of(row.seq) {
                    instance = instance.and_then(|instance| eras[era + 1].adopt(&eras[era], &instance));
                    era += 1;
                }
                if let Some(instance) = &mut instance {
                    prompt(instance, &eras[era], row, &self.parse(&row.record)?, &mut replayed);
                }
            }
            let own = replayed.0.pop_front();
            if row.as_ref().map(|row| &row.record) != own.as_ref() {
                let parse = |record: Option<&String>| record.map(|record| self.parse(record)).transpose();
                let (stored, replayed) = (parse(row.as_ref().map(|row| &row.record))?, parse(own.as_ref())?);
                let is_given = row.as_ref().is_some_and(|row| row.prompt == Prompt::Input);
                let fields = stored.as_ref().zip(replayed.as_ref()).map(|(one, other)| differing(one, other, is_given));
                if fields.as_ref().is_none_or(|fields| !fields.is_empty()) {
                    let before = parse(before.as_ref().map(|row| &row.record))?;
                    let difference = Difference { before, stored, replayed, fields: fields.unwrap_or_default() };
                    return Ok(Replay { same_steps, difference: Some(difference.into()), ..Replay::default() });
                }
            }
            if row.is_none() {
                return Ok(Replay { same_steps, ..Replay::default() });
            }
            (before, same_steps) = (row, same_steps + 1);
        }
    }
}

/// Does to the machine what led to a stored step.
fn prompt(instance: &mut Instance, era: &Era<'_>, row: &Row, step: &StoredStep, replayed: &mut Replayed) {
    let stream = if step.stream.is_some() { Stream::Events } else { Stream::Input };
    let origin = Origin { reply_to: step.reply_to.as_ref().and_then(|op| op.parse().ok()), ..stream.into() };
    instance.drive(&era.policy, origin, replayed, |machine, tap| {
        let steps = machine.steps();
        machine.take_due(step.line, tap);
        if machine.steps() == steps {
            // One timer that the stored run did not have is a difference, however many would follow.
            machine.advance(step.line, machine.next_deadline().map_or(row.micros, |due| due.min(row.micros)), tap);
        }
        if let (Prompt::Input, Some(input), true) = (row.prompt, &step.input, machine.steps() == steps) {
            give(machine, step, input, era.is_edited, tap);
        }
    });
    instance.agenda.drop_ops();
    instance.line = step.line;
}

fn give(machine: &mut Machine, step: &StoredStep, input: &Fields, is_edited: bool, replayed: &mut impl Listener) {
    let reason = step.reason.as_deref().unwrap_or_default();
    let reason = reason.strip_prefix(&format!("line {}: ", step.line)).unwrap_or(reason).to_owned();
    let (is_invalid, line) = (step.outcome == "invalid", step.line);
    let (kind, text) = kind_of(input);
    let outcome = match (kind, step.outcome.as_str()) {
        // No state heard of these.
        ("remark", "invalid") => Outcome::Invalid(reason),
        ("remark" | "wait", "handled") => Outcome::Handled,
        ("answer", "refused") => Outcome::Refused(Refusal::Stale),
        ("event", _) if text == "error" => {
            return machine.send_error(line, input.get("reason").and_then(Json::as_str).unwrap_or_default(), replayed);
        }
        // A line that had bytes that are no text is stored with a replacement character for them.
        ("unreadable", _) if !is_edited || text.contains('\u{fffd}') => {
            return machine.reject(line, text, reason, replayed);
        }
        _ => {
            let json =
                if kind == "unreadable" { text.into() } else { serde_json::to_string(input).unwrap_or_default() };
            return match Line::parse(machine.table(), &json) {
                Ok(input) => machine.apply(line, &input, replayed),
                Err(flaw) => machine.reject(line, &json, if is_invalid { reason } else { flaw }, replayed),
            };
        }
    };
    machine.note(line, Cause::Remark(text), &outcome, replayed);
}

/// An input's first field: `event`, `timer` or the like, and the name after it.
fn kind_of(input: &Fields) -> (&str, &str) {
    input.0.first().map_or(("", ""), |(kind, name)| (kind, name.as_str().unwrap_or_default()))
}

/// Wording and line numbers do not count, nor does a `pub` value that only one of the machines has.
fn differing(stored: &StoredStep, replayed: &StoredStep, is_given: bool) -> Vec<&'static str> {
    let has_same_values =
        stored.values.0.iter().all(|(name, value)| replayed.values.get(name).is_none_or(|other| other == value));
    let has_same_input = is_given || stored.input.as_ref().map(kind_of) == replayed.input.as_ref().map(kind_of);
    let fields = [
        ("time", stored.time == replayed.time),
        ("input", has_same_input),
        ("outcome", stored.outcome == replayed.outcome),
        ("fallback", stored.fallback == replayed.fallback),
        ("transitions", stored.transitions == replayed.transitions),
        ("refused", stored.refused == replayed.refused),
        ("states", stored.states == replayed.states),
        ("values", has_same_values),
        ("ops", stored.ops == replayed.ops),
        ("cancelled", stored.cancelled == replayed.cancelled),
    ];
    fields.into_iter().filter(|&(_, is_same)| !is_same).map(|(name, _)| name).collect()
}
