//! The trace for people: what came in, what moved, and what went out.

use super::chart;
use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, Palette, STATE, STRONG, printable};
use afsmc_compiler::listing::{args_text, trigger_text};
use afsmc_runtime::duration::{SECOND, Seconds};
use afsmc_runtime::{Cause, Content, Outcome, Record, Value, clipped};
use std::fmt::Display;
use std::io::{self, Write};

/// As wide as the time and the line number before each input.
const MARGIN: &str = "                   ";
/// An input is shown up to so many characters. What the machine puts out is shown whole.
const WIDEST_INPUT: usize = 160;

pub(super) struct Trace {
    palette: Palette,
    /// The `pub` values as last shown.
    values: Vec<Option<Value>>,
    /// The leaves after the last record.
    leaves: Vec<afsmc_runtime::StateId>,
}

impl Trace {
    pub(super) fn new(palette: Palette) -> Self {
        Self { palette, values: Vec::new(), leaves: Vec::new() }
    }

    pub(super) fn write(&mut self, record: &Record<'_>, out: &mut impl Write) -> io::Result<()> {
        let (table, palette) = (record.table, self.palette);
        self.write_input(record, out)?;
        let mut detail = |text: &dyn Display| writeln!(out, "{MARGIN}{text}");
        if let Cause::Answer(probe, asker, answer) = record.cause {
            chart::rows(table, probe, asker, &answer.content, palette).iter().try_for_each(|row| detail(row))?;
        }
        if let Some(reason) = record.reason() {
            let style = if record.outcome.is_failure() { BAD } else { DOUBTFUL };
            let undone = if matches!(record.outcome, Outcome::Fault(_)) { "; the step is undone" } else { "" };
            detail(&format_args!("{}: {}{undone}", palette.paint(style, record.outcome.name()), printable(&reason)))?;
        }
        for (position, taken) in record.transitions().iter().enumerate() {
            let source = palette.paint(STATE, taken.source(table));
            let trigger = match (record.fallback(), taken.event) {
                (Some(cause), _) if position == 0 => format!("else: {}", cause.name()),
                (_, Some(_)) => format!("on {}", taken.trigger(table)),
                _ => trigger_text(table, taken.handler),
            };
            match taken.targets(table) {
                Some(targets) => detail(&format_args!(
                    "{source} → {}  {}",
                    palette.paint(STATE, targets),
                    palette.paint(FAINT, trigger)
                ))?,
                None => detail(&format_args!("{source} stays  {}", palette.paint(FAINT, trigger)))?,
            }
        }
        for &event in &record.report.refused {
            detail(&format_args!(
                "{}: nothing took the raised `{}`",
                palette.paint(DOUBTFUL, "refused"),
                table.events[event].signature.name
            ))?;
        }
        if self.has_moved_unseen(record) {
            detail(&format_args!("now in {}", palette.paint(STATE, record.states().collect::<Vec<_>>().join(" + "))))?;
        }
        for (op, args) in record.report.ops() {
            detail(&format_args!(
                "{} {}",
                palette.paint(GOOD, "do"),
                args_text(table, &table.ops[op], args.iter().map(Some))
            ))?;
        }
        let changes = self.changed_values(record);
        if !changes.is_empty() {
            detail(&changes.join(", "))?;
        }
        if record.state.finished
            && *record.outcome == Outcome::Handled
            && !matches!(record.cause, Cause::Wait(_) | Cause::Remark(_))
        {
            detail(&palette.paint(GOOD, "finished"))?;
        }
        Ok(())
    }

    fn write_input(&self, record: &Record<'_>, out: &mut impl Write) -> io::Result<()> {
        let table = record.table;
        let mut took = None;
        let input = match record.cause {
            Cause::Start => format!("start {}", table.name()),
            Cause::Event(event, args) => args_text(table, &table.events[event].signature, args.iter().map(Some)),
            Cause::Timer(handler) => format!("timer of {}", table.states[table.handlers[handler].source].name),
            Cause::Wait(micros) => format!("waited {}", Seconds(micros)),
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
                    Content::Text(text) => format!("{probe} answers {text:?}"),
                    Content::Error(reason) => format!("{probe} failed: {reason}"),
                }
            }
        };
        let input = printable(clipped(&input, WIDEST_INPUT));
        let (seconds, millis) = (record.time() / SECOND, record.time() % SECOND / 1_000);
        let line = if record.line == 0 { String::new() } else { format!("#{}", record.line) };
        let place = format_args!("{seconds:>4}.{millis:03}s {line:>5}");
        let palette = self.palette;
        writeln!(
            out,
            "{}  {}{}",
            palette.paint(FAINT, place),
            palette.paint(STRONG, input),
            palette.paint(FAINT, took.unwrap_or_default())
        )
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
