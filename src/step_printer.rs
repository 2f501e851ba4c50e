//! How a step is drawn for people, whether it is being taken or is read from a store.

use crate::terminal::{BAD, DOUBTFUL, FAINT, GOOD, Palette, STATE, STRONG, printable};
use afsmc_host::StoredStep;
use afsmc_runtime::clipped;
use afsmc_runtime::duration::SECOND;
use afsmc_runtime::listing::{fields_text, input_text};
use std::fmt::Display;
use std::io::{self, Write};

/// As wide as the time and the line number before each input.
pub(crate) const MARGIN: &str = "                   ";
/// An input is shown up to so many characters. What the machine puts out is shown whole.
const WIDEST_INPUT: usize = 160;
const WIDEST_KEY: usize = 60;

/// Writes a step's heading, and its details below that.
pub(crate) struct StepPrinter<'a, W> {
    pub(crate) out: &'a mut W,
    pub(crate) palette: Palette,
}

/// When a step was taken, and for which run and line.
pub(crate) struct When<'a> {
    pub(crate) key: Option<&'a str>,
    pub(crate) micros: i64,
    pub(crate) line: u64,
    pub(crate) is_of_events: bool,
}

impl<W: Write> StepPrinter<'_, W> {
    pub(crate) fn heading(&mut self, when: When<'_>, input: &str, aside: &str) -> io::Result<()> {
        let (seconds, millis) = (when.micros / SECOND, when.micros % SECOND / 1_000);
        let stream = if when.is_of_events { "e" } else { "" };
        let line = if when.line == 0 { String::new() } else { format!("{stream}#{}", when.line) };
        let (place, palette) = (format_args!("{seconds:>4}.{millis:03}s {line:>5}"), self.palette);
        let key = when.key.map(|key| format!("[{}] ", clipped(key, WIDEST_KEY))).unwrap_or_default();
        let input = printable(key + &clipped(input, WIDEST_INPUT));
        writeln!(
            self.out,
            "{}  {}{}",
            palette.paint(FAINT, place),
            palette.paint(STRONG, input),
            palette.paint(FAINT, aside)
        )
    }

    pub(crate) fn detail(&mut self, text: impl Display) -> io::Result<()> {
        writeln!(self.out, "{MARGIN}{text}")
    }

    pub(crate) fn outcome(&mut self, outcome: &str, reason: &str) -> io::Result<()> {
        let style = if matches!(outcome, "invalid" | "fault") { BAD } else { DOUBTFUL };
        let undone = if outcome == "fault" { "; the step is undone" } else { "" };
        self.detail(format_args!("{}: {}{undone}", self.palette.paint(style, outcome), printable(reason)))
    }

    pub(crate) fn arrow(&mut self, source: &str, targets: Option<impl Display>, trigger: &str) -> io::Result<()> {
        let (source, trigger) = (self.palette.paint(STATE, source), self.palette.paint(FAINT, trigger));
        match targets {
            Some(targets) => self.detail(format_args!("{source} → {}  {trigger}", self.palette.paint(STATE, targets))),
            None => self.detail(format_args!("{source} stays  {trigger}")),
        }
    }

    /// Marks where a history passes to another version of its machine.
    pub(crate) fn edited(&mut self, version: usize) -> io::Result<()> {
        writeln!(
            self.out,
            "{}",
            self.palette.paint(DOUBTFUL, format_args!("── the machine was edited: version {version} ──"))
        )
    }

    pub(crate) fn untaken(&mut self, event: &str) -> io::Result<()> {
        if event == "done" {
            return self.detail(self.palette.paint(FAINT, "nothing took `done`"));
        }
        self.outcome("refused", &format!("nothing took the raised `{event}`"))
    }

    pub(crate) fn restarted(&mut self, region: &str) -> io::Result<()> {
        self.detail(format_args!("the region {} starts afresh", self.palette.paint(DOUBTFUL, region)))
    }

    pub(crate) fn now_in(&mut self, leaves: &str) -> io::Result<()> {
        self.detail(format_args!("now in {}", self.palette.paint(STATE, leaves)))
    }

    pub(crate) fn op(&mut self, op: &str, call: Option<(impl Display, u32)>) -> io::Result<()> {
        let Some((id, attempt)) = call else {
            return self.detail(format_args!("{} {op}", self.palette.paint(GOOD, "do")));
        };
        let aside = if attempt > 1 { format!("id {id}, try {attempt}") } else { format!("id {id}") };
        self.detail(format_args!(
            "{} {op}  {}",
            self.palette.paint(GOOD, "call"),
            self.palette.paint(FAINT, printable(aside))
        ))
    }

    pub(crate) fn cancelled(&mut self, id: impl Display) -> io::Result<()> {
        self.outcome("cancelled", &format!("the call {id}"))
    }

    /// A whole step from a store. Of its states and values, those are shown that `before` lacks.
    pub(crate) fn stored(&mut self, step: &StoredStep, before: Option<&StoredStep>) -> io::Result<()> {
        let before = before.filter(|before| before.key == step.key);
        let when = When {
            key: step.key.as_ref().and_then(Option::as_deref),
            micros: (step.time * SECOND as f64).round() as i64,
            line: step.line,
            is_of_events: step.stream.is_some(),
        };
        let without_input = || if step.outcome == "resumed" { "resumed" } else { "start" }.into();
        self.heading(
            when,
            &step.input.as_ref().map_or_else(without_input, input_text),
            &if step.key == Some(None) { String::new() } else { format!("  step {}", step.step) },
        )?;
        step.reason.iter().try_for_each(|reason| self.outcome(&printable(&step.outcome), reason))?;
        step.failure.iter().try_for_each(|reason| self.outcome("failed", reason))?;
        for (position, taken) in step.transitions.iter().enumerate() {
            let trigger = match &step.fallback {
                Some(cause) if position == 0 => format!("else: {cause}"),
                _ if ["always", "after"].contains(&taken.on.as_str()) => taken.on.clone(),
                _ => format!("on {}", taken.on),
            };
            self.arrow(&printable(&taken.from), taken.to.as_ref().map(printable), &printable(trigger))?;
        }
        step.refused.iter().try_for_each(|event| self.untaken(event))?;
        let last_arrow = step.transitions.iter().rev().find_map(|taken| taken.to.as_deref());
        let has_moved = before.is_none_or(|before| before.states != step.states) && !step.states.is_empty();
        if has_moved && last_arrow != Some(&step.states.join(", ")) {
            self.now_in(&printable(step.states.join(" + ")))?;
        }
        step.cancelled.iter().try_for_each(|id| self.cancelled(id))?;
        for op in &step.ops {
            self.op(&printable(fields_text(&op.op, &op.args.0)), op.attempt.map(|attempt| (&op.id, attempt)))?;
        }
        let changed = step
            .values
            .0
            .iter()
            .filter(|(name, value)| before.and_then(|before| before.values.get(name)) != Some(value));
        let changes = Vec::from_iter(changed.map(|(name, value)| format!("{name} = {value}")));
        if changes.is_empty() { Ok(()) } else { self.detail(printable(changes.join(", "))) }
    }
}
