//! The trace for people: what came in, what moved, and what went out.

use super::chart;
use super::voice::Voice;
use crate::step_printer::{MARGIN, StepPrinter, When};
use crate::terminal::{GOOD, Palette, printable};
use afsmc_compiler::listing::{args_text, readable_trigger};
use afsmc_compiler::standard::{FINISHED, PAUSED};
use afsmc_host::StoredStep;
use afsmc_runtime::duration::Readable;
use afsmc_runtime::listing::reply_text;
use afsmc_runtime::{Callee, Cause, Content, OpId, Outcome, Record, StateId, Value};
use std::io::{self, Write};

pub(super) struct Trace {
    pub(super) voice: Voice,
    palette: Palette,
    /// The ops whose text the voice shows, when their turn comes.
    spoken_ops: Vec<OpId>,
    /// The `pub` values as last shown.
    values: Vec<Option<Value>>,
    /// The leaves after the last record.
    leaves: Vec<StateId>,
    /// Before the first record of a resumed run, its leaves.
    resumed_in: Vec<String>,
    /// Among many runs, the one that all this is about.
    key: Option<String>,
}

impl Trace {
    pub(super) fn new(palette: Palette, spoken_ops: Vec<OpId>) -> Self {
        let voice = Voice::new(palette, format!("{MARGIN}┆ "), format!("{MARGIN}│ "));
        Self { voice, palette, spoken_ops, values: Vec::new(), leaves: Vec::new(), resumed_in: Vec::new(), key: None }
    }

    pub(super) fn write_resumed(&mut self, standing: &StoredStep, out: &mut impl Write) -> io::Result<()> {
        self.turn_to(standing.key.as_ref().and_then(Option::as_deref));
        self.resumed_in.clone_from(&standing.states);
        StepPrinter { out, palette: self.palette }.stored(standing, None)
    }

    pub(super) fn write_keyless(&self, record: &StoredStep, out: &mut impl Write) -> io::Result<()> {
        StepPrinter { out, palette: self.palette }.stored(record, None)
    }

    pub(super) fn has_keys(&self) -> bool {
        self.key.is_some()
    }

    fn turn_to(&mut self, key: Option<&str>) {
        if self.key.as_deref() != key {
            (self.key, self.values, self.leaves, self.resumed_in) =
                (key.map(String::from), Vec::new(), Vec::new(), Vec::new());
        }
    }

    pub(super) fn write(&mut self, record: &Record<'_>, out: &mut impl Write) -> io::Result<()> {
        let (table, palette) = (record.table, self.palette);
        self.turn_to(record.key);
        self.voice.end_line(out)?;
        let mut printer = StepPrinter { out, palette };
        self.write_input(record, &mut printer)?;
        if let Cause::Answer(probe, asker, answer) = record.cause {
            chart::rows(table, probe, asker, &answer.content, palette)
                .iter()
                .try_for_each(|row| printer.detail(row))?;
        }
        record.reason().iter().try_for_each(|reason| printer.outcome(record.outcome.name(), reason))?;
        record.failure().iter().try_for_each(|reason| printer.outcome("failed", reason))?;
        for (position, taken) in record.transitions().iter().enumerate() {
            let trigger = match (record.fallback(), taken.event) {
                (Some(cause), _) if position == 0 => format!("else: {}", cause.name()),
                (_, Some(_)) => format!("on {}", taken.trigger(table)),
                _ => readable_trigger(table, taken.handler),
            };
            printer.arrow(taken.source(table), taken.targets(table), &trigger)?;
            for region in table.restarted_regions(taken.handler) {
                if self.was_active(record, region) {
                    printer.restarted(&table.states[region].name)?;
                }
            }
        }
        self.resumed_in.clear();
        record.report.refused.iter().try_for_each(|&event| printer.untaken(&table.events[event].signature.name))?;
        if self.has_moved_unseen(record) {
            printer.now_in(&record.states().collect::<Vec<_>>().join(" + "))?;
        }
        record.calls.cancelled.iter().try_for_each(|id| printer.cancelled(id))?;
        for sent in record.ops().filter(|sent| !self.spoken_ops.contains(&sent.op)) {
            printer.op(
                &args_text(table, &table.ops[sent.op], sent.args.iter().map(Some)),
                sent.attempt.map(|attempt| (sent.id, attempt)),
            )?;
        }
        let changes = self.changed_values(record);
        if !changes.is_empty() {
            printer.detail(changes.join(", "))?;
        }
        if record.state.finished
            && *record.outcome == Outcome::Handled
            && !matches!(record.cause, Cause::Wait(_) | Cause::Remark(_))
        {
            printer.detail(palette.paint(GOOD, "finished"))?;
        }
        Ok(())
    }

    fn write_input(&self, record: &Record<'_>, printer: &mut StepPrinter<'_, impl Write>) -> io::Result<()> {
        let table = record.table;
        let mut took = None;
        let input = match record.cause {
            Cause::Start => format!("start {}", table.name()),
            Cause::Event(event, args) => {
                let signature = &table.events[event].signature;
                let was_streamed = self.voice.has_generated()
                    && record.origin.reply_to.is_some()
                    && [PAUSED, FINISHED].contains(&signature.name.as_str());
                args_text(
                    table,
                    signature,
                    args.iter().map(|arg| Some(arg).filter(|arg| !was_streamed || arg.as_text().is_none())),
                )
            }
            Cause::Timer(handler) => format!("timer of {}", table.states[table.handlers[handler].source].name),
            Cause::Reply(reply, call) => {
                let callee = match (call, reply.to) {
                    (Some((_, op)), _) | (_, Callee::Op(op, _)) => table.ops[op].name.clone(),
                    (_, Callee::Id(id)) => id.to_string(),
                };
                reply_text(&callee, reply.result.as_ref().ok())
            }
            Cause::Wait(micros) => format!("waited {}", Readable(micros)),
            Cause::Unreadable(text) | Cause::Remark(text) => text.trim().into(),
            Cause::Answer(probe, _, answer) => {
                took = answer.ms.map(|ms| match &answer.content {
                    Content::Choice { reading: Some(reading), .. } => format!("  {ms:.1} ms, {}", printable(reading)),
                    _ => format!("  {ms:.1} ms"),
                });
                let probe = &table.probes[probe].signature.name;
                match &answer.content {
                    Content::Choice { name, unlike: true, .. } => {
                        format!("{probe} answers {name}, but the text is unlike its examples")
                    }
                    Content::Choice { name, .. } => format!("{probe} answers {name}"),
                    Content::Value { value, confidence } => {
                        format!("{probe} answers {} at {confidence:.2}", value_text(record, value.as_ref()))
                    }
                    Content::Text(text) => format!("{probe} answers {text:?}"),
                    Content::Error(reason) => format!("{probe} failed: {reason}"),
                }
            }
        };
        let when = When {
            key: record.key,
            micros: record.time(),
            line: record.line,
            is_of_events: record.origin.stream.is_some(),
        };
        printer.heading(when, &input, &took.unwrap_or_default())
    }

    /// Whether a region was active before the step, or was entered in it more than once.
    fn was_active(&self, record: &Record<'_>, region: StateId) -> bool {
        let table = record.table;
        let resumed = table.states.ids().filter(|&state| self.resumed_in.contains(&table.states[state].name));
        self.leaves.iter().copied().chain(resumed).any(|leaf| table.contains(region, leaf))
            || record.report.entered.iter().filter(|&&state| state == region).count() > 1
    }

    /// Whether the active leaves have changed, and the last arrow does not already say to what.
    fn has_moved_unseen(&mut self, record: &Record<'_>) -> bool {
        let leaves = record.state.leaves(record.table);
        if leaves.clone().eq(self.leaves.iter().copied()) {
            return false;
        }
        self.leaves = leaves.collect();
        let targets = record
            .transitions()
            .iter()
            .map(|taken| &record.table.handlers[taken.handler].targets)
            .rfind(|targets| !targets.is_empty());
        targets != Some(&self.leaves) && record.states().next().is_some()
    }

    fn changed_values(&mut self, record: &Record<'_>) -> Vec<String> {
        self.values.resize(record.table.public.len(), None);
        let changed = record.values().zip(&mut self.values).filter(|((_, value, _), shown)| value != *shown);
        let changes = changed.filter_map(|((name, value, ty), shown)| {
            *shown = value;
            Some(format!("{name} = {}", record.table.show(shown.as_ref()?, ty)))
        });
        changes.collect()
    }
}

/// The value that a probe has given.
pub(super) fn value_text(record: &Record<'_>, value: Option<&Value>) -> String {
    let ty = if let Cause::Answer(probe, ..) = record.cause {
        record.table.probes[probe].signature.result.as_ref()
    } else {
        None
    };
    value.zip(ty).map_or_else(|| "no value".into(), |(value, ty)| record.table.show(value, ty).to_string())
}
