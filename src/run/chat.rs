//! A run as a conversation: what the machine says, and of the rest only what its user should know.

use super::voice::Voice;
use crate::terminal::{BAD, DOUBTFUL, FAINT, Palette, STRONG, printable};
use afsmc_compiler::listing::args_text;
use afsmc_host::{Speech, StoredStep};
use afsmc_runtime::{Cause, Content, EventId, Fallback, OpId, Origin, Outcome, Record, clipped};
use anstyle::Style;
use std::io::{self, Write};

/// An aside is shown up to so many characters.
const WIDEST_ASIDE: usize = 100;
const CLEAR_LINE: &str = "\r\x1b[K";

pub(super) struct Chat {
    palette: Palette,
    voice: Voice,
    /// The standard ops, which speak for themselves.
    standard_ops: Vec<OpId>,
    /// Whether the prompt is showing, if a person types at this screen.
    prompt: Option<bool>,
    /// Whether anything has been written since the last prompt.
    has_written: bool,
}

impl Chat {
    pub(super) fn new(palette: Palette, standard_ops: Vec<OpId>, is_typed_at: bool) -> Self {
        let voice = Voice::new(palette, "┆ ".into(), String::new());
        Self { palette, voice, standard_ops, prompt: is_typed_at.then_some(false), has_written: false }
    }

    pub(super) fn write(&mut self, record: &Record<'_>, out: &mut impl Write) -> io::Result<()> {
        let table = record.table;
        let is_users = *record.origin == Origin::default();
        match record.cause {
            Cause::Event(EventId::ERROR, [reason]) if record.origin.reply_to.is_some() => {
                self.aside(BAD, reason.as_text().unwrap_or_default(), out)?;
            }
            Cause::Event(..) | Cause::Unreadable(_) if is_users => self.prompt = self.prompt.and(Some(false)),
            Cause::Event(event, args)
                if record.origin.stream.is_some() && record.origin.reply_to.is_none() && !self.voice.is_speaking() =>
            {
                let call = args_text(table, &table.events[event].signature, args.iter().map(Some));
                self.aside(FAINT, &clipped(&call, WIDEST_ASIDE), out)?;
            }
            Cause::Answer(probe, _, answer) if !self.voice.is_speaking() => {
                let (probe, fallback) = (
                    &table.probes[probe].signature.name,
                    record.fallback().filter(|&cause| cause != Fallback::Disallowed),
                );
                let fallback = fallback.map(|cause| format!(", {}", cause.name())).unwrap_or_default();
                let text = match &answer.content {
                    Content::Choice { name, confidence, .. } => format!("{probe}: {name} {confidence:.2}{fallback}"),
                    Content::Value { value, confidence } => {
                        format!(
                            "{probe}: {} {confidence:.2}{fallback}",
                            clipped(&super::trace::value_text(record, value.as_ref()), WIDEST_ASIDE)
                        )
                    }
                    Content::Text(text) => format!("{probe}: {}", clipped(&text.replace('\n', " "), WIDEST_ASIDE)),
                    Content::Error(reason) => format!("{probe} failed: {reason}"),
                };
                self.aside(FAINT, &text, out)?;
            }
            _ => {}
        }
        let is_lost = matches!((record.outcome, record.cause), (Outcome::Refused(_), Cause::Event(..)))
            && record.origin.reply_to.is_none();
        if let Some(reason) = record.reason().filter(|_| record.outcome.is_failure() || is_lost) {
            self.aside(if is_lost { DOUBTFUL } else { BAD }, &format!("{}: {reason}", record.outcome.name()), out)?;
        }
        for (op, args) in record.report.ops() {
            if !self.standard_ops.contains(&op) {
                self.aside(FAINT, &format!("do {}", args_text(table, &table.ops[op], args.iter().map(Some))), out)?;
            }
        }
        Ok(())
    }

    pub(super) fn say(&mut self, speech: Speech<'_>, out: &mut impl Write) -> io::Result<()> {
        self.make_way(out)?;
        self.voice.say(speech, out)
    }

    pub(super) fn resumed(&mut self, standing: &StoredStep, out: &mut impl Write) -> io::Result<()> {
        self.aside(FAINT, &format!("resumed in {}", standing.states.join(" + ")), out)
    }

    /// It is the user's turn.
    pub(super) fn prompt(&mut self, out: &mut impl Write) -> io::Result<()> {
        if self.prompt != Some(false) {
            return Ok(());
        }
        self.prompt = Some(true);
        self.voice.end_line(out)?;
        let gap = if std::mem::take(&mut self.has_written) { "\n" } else { "" };
        write!(out, "{gap}{} ", self.palette.paint(STRONG, ">"))
    }

    pub(super) fn finish(&mut self, out: &mut impl Write) -> io::Result<()> {
        self.make_way(out)?;
        self.voice.end_line(out)
    }

    fn aside(&mut self, style: Style, text: &str, out: &mut impl Write) -> io::Result<()> {
        self.finish(out)?;
        writeln!(out, "{}", self.palette.paint(style, format_args!("· {}", printable(text))))
    }

    fn make_way(&mut self, out: &mut impl Write) -> io::Result<()> {
        self.has_written = true;
        if self.prompt != Some(true) {
            return Ok(());
        }
        self.prompt = Some(false);
        out.write_all(CLEAR_LINE.as_bytes())
    }
}
