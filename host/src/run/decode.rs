//! Turns input lines into what a machine takes: JSON, plain text, or the lines of a test.

use super::Streamed;
use crate::HostError;
use crate::lines::InputLine;
use afsmc_compiler::standard::says_ops_are_reported;
use afsmc_compiler::{Script, Typed};
use afsmc_runtime::json::{Line, read_value};
use afsmc_runtime::{Cause, EventId, Origin, Outcome, Refusal, Table, Type};
use serde::{Deserialize, Serialize};

/// The most typed lines that one `repeat` may span.
const MAX_TYPED_LINES: usize = 1_000;
/// The most bytes of a typed line, or of all those of one `repeat`. They are far slower to read than JSON.
const MAX_TYPED_BYTES: usize = 1 << 20;

pub(super) struct Decoder {
    pub(super) origin: Origin,
    /// For `--text`, the event and the position of its field.
    text_event: Option<(EventId, usize)>,
    /// The typed lines of a `repeat` that has no `}` yet, with their numbers.
    unfinished: Vec<(u64, String)>,
    /// A typed line that is being carried out.
    typed: Option<(TypedLine, Box<Script>)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct TypedLine {
    number: u64,
    /// With the lines of the `repeat` that it ends.
    source: String,
    has_record: bool,
}

/// The typed lines that a decoder has taken and not finished, as a store holds them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Underway {
    unfinished: Vec<(u64, String)>,
    typed: Option<(TypedLine, Progress)>,
}

/// What [`Script::progress`] gives.
type Progress = (usize, Vec<(usize, u32)>);

/// A wait, which is for the clock to carry out.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Wait {
    pub(super) line: u64,
    pub(super) micros: i64,
    /// The run's time at which it ends.
    pub(super) end: i64,
}

impl Decoder {
    pub(super) fn new(origin: Origin) -> Self {
        Self { origin, text_event: None, unfinished: Vec::new(), typed: None }
    }

    pub(super) fn with_text(self, table: &Table, event: Option<&str>) -> Result<Self, HostError> {
        Ok(Self { text_event: event.map(|name| text_field(table, name)).transpose()?, ..self })
    }

    pub(super) fn takes_json(&self) -> bool {
        self.text_event.is_none()
    }

    /// Gives a line to the machine, unless it is a wait. A typed line may leave more for [`Decoder::go_on`].
    pub(super) fn take(&mut self, line: InputLine, session: &mut Streamed<'_>) -> Option<Wait> {
        let table = session.machine.table();
        let decoded = match (&line.flaw, self.text_event) {
            (Some(flaw), _) => Err(flaw.clone()),
            (None, Some((event, field))) => from_text(table, event, field, &line.text),
            (None, None) if !self.unfinished.is_empty() || is_typed(&line.text) => {
                self.take_typed(line, session);
                return None;
            }
            (None, None) => Line::parse(table, &line.text),
        };
        match decoded {
            Ok(input) => return self.apply(line.number, &input, session),
            Err(_) if self.takes_json() && says_ops_are_reported(&line.text) => {
                session.observer.agenda.stop_replying();
                self.remark(line.number, &line.text, &Outcome::Handled, session);
            }
            Err(reason) => self.reject(line.number, &line.text, reason, session),
        }
        None
    }

    fn take_typed(&mut self, InputLine { number, text, .. }: InputLine, session: &mut Streamed<'_>) {
        let lines = Vec::from_iter(self.unfinished.iter().map(|(_, text)| text.as_str()).chain([text.as_str()]));
        match read_typed(session.machine.table(), &lines) {
            Typed::Unfinished if lines.len() < MAX_TYPED_LINES => {
                self.remark(number, &text, &Outcome::Handled, session);
                return self.unfinished.push((number, text));
            }
            Typed::Unfinished => {
                self.reject(number, &text, format!("a typed `repeat` spans at most {MAX_TYPED_LINES} lines"), session);
            }
            Typed::Mistake(reason) => self.reject(number, &text, reason, session),
            Typed::Script(script) => {
                self.typed = Some((TypedLine { number, source: lines.join("\n"), has_record: false }, script))
            }
        }
        self.unfinished.clear();
    }

    /// Whether a typed line has more to do.
    pub(super) fn is_busy(&self) -> bool {
        self.typed.is_some()
    }

    /// Gives the machine the next input of a typed line, unless that is a wait.
    pub(super) fn go_on(&mut self, session: &mut Streamed<'_>) -> Option<Wait> {
        let (line, mut script) = self.typed.take()?;
        // An `expect` is no input, so the machine does not hear that it failed.
        let outcome = match script.next_input(session.machine.state(), &session.observer.effects) {
            Ok(Some(input)) => {
                let number = line.number;
                self.typed = Some((TypedLine { has_record: true, ..line }, script));
                return self.apply(number, &input, session);
            }
            Ok(None) if line.has_record => return None,
            Ok(None) => Outcome::Handled,
            Err(failure) => Outcome::Invalid(failure.in_brief()),
        };
        self.remark(line.number, line.source.lines().next_back().unwrap_or_default(), &outcome, session);
        None
    }

    /// The input has ended.
    pub(super) fn finish(&mut self, session: &mut Streamed<'_>) {
        if let Some((number, text)) = std::mem::take(&mut self.unfinished).first() {
            self.reject(*number, text, "the input ended before this `{` was closed".into(), session);
        }
    }

    pub(super) fn underway(&self) -> Underway {
        let typed = self.typed.as_ref().map(|(line, script)| (line.clone(), script.progress()));
        Underway { unfinished: self.unfinished.clone(), typed }
    }

    /// Takes up what a stored run left. An open `repeat` can only be closed by the input that opened it.
    pub(super) fn go_on_from(&mut self, underway: Underway, is_same_input: bool, session: &mut Streamed<'_>) {
        self.unfinished = underway.unfinished;
        if !is_same_input {
            self.finish(session);
        }
        let Some((line, progress)) = underway.typed else { return };
        match Typed::read(session.machine.table(), &line.source) {
            Typed::Script(mut script) => {
                script.skip_to(progress);
                self.typed = Some((line, script));
            }
            Typed::Mistake(reason) => self.reject(line.number, &line.source, reason, session),
            Typed::Unfinished => {}
        }
    }

    fn apply(&self, line: u64, input: &Line, session: &mut Streamed<'_>) -> Option<Wait> {
        self.forget_effects(session);
        match *input {
            Line::Wait(micros @ 0..) if let Some(end) = session.machine.now().checked_add(micros) => {
                return Some(Wait { line, micros, end });
            }
            Line::Answer { probe, ref answer, .. } if session.observer.agenda.has_model[probe] => {
                let (cause, outcome) = (Cause::Answer(probe, None, answer), Outcome::Refused(Refusal::ModelAnswers));
                session.give(self.origin, |machine, observer| machine.note(line, cause, &outcome, observer));
            }
            _ => session.give(self.origin, |machine, observer| machine.apply(line, input, observer)),
        }
        None
    }

    fn reject(&self, line: u64, text: &str, reason: String, session: &mut Streamed<'_>) {
        self.forget_effects(session);
        session.give(self.origin, |machine, observer| machine.reject(line, text, reason, observer));
    }

    fn remark(&self, line: u64, text: &str, outcome: &Outcome, session: &mut Streamed<'_>) {
        session.give(self.origin, |machine, observer| machine.note(line, Cause::Remark(text), outcome, observer));
    }

    /// What a command prints counts among the effects of the line that led to it.
    fn forget_effects(&self, session: &mut Streamed<'_>) {
        if self.origin.reply_to.is_none() {
            session.observer.effects.clear();
        }
    }
}

fn read_typed(table: &Table, lines: &[&str]) -> Typed {
    match lines {
        _ if lines.iter().map(|line| line.len()).sum::<usize>() > MAX_TYPED_BYTES => {
            Typed::Mistake(format!("this is longer than the limit of {} MiB; write it as JSON", MAX_TYPED_BYTES >> 20))
        }
        // A line that closes nothing can be judged without reading those before it again.
        [_, .., last] if matches!(Typed::read(table, &format!("repeat 1 {{\n{last}")), Typed::Unfinished) => {
            Typed::Unfinished
        }
        _ => Typed::read(table, &lines.join("\n")),
    }
}

fn is_typed(line: &str) -> bool {
    line.trim_start().starts_with(|first: char| first.is_ascii_lowercase() || first == '/')
}

fn from_text(table: &Table, event: EventId, position: usize, text: &str) -> Result<Line, String> {
    let signature = &table.events[event].signature;
    let field = &signature.fields[position];
    let value = match field.ty {
        Type::Text => text.into(),
        ref ty => {
            let json = serde_json::from_str(text).unwrap_or_else(|_| text.trim().into());
            read_value(&json, ty, table).map_err(|flaw| format!("`{}.{}` {flaw}", signature.name, field.name))?
        }
    };
    let args = signature
        .fields
        .iter()
        .enumerate()
        .map(|(other, field)| field.default.clone().filter(|_| other != position).unwrap_or_else(|| value.clone()));
    Ok(Line::Event(event, args.collect()))
}

/// The event of this name, and its one field: the only one, or the only one without a default.
fn text_field(table: &Table, name: &str) -> Result<(EventId, usize), HostError> {
    let field_of = |event: EventId| {
        let fields = &table.events[event].signature.fields;
        let mut needed = (0..fields.len()).filter(|&position| fields.len() == 1 || fields[position].default.is_none());
        match (needed.next(), needed.next()) {
            _ if table.events[event].internal => Err("it is internal"),
            (Some(position), None) => Ok((event, position)),
            _ if fields.is_empty() => Err("it has no field"),
            _ => Err("it has several fields"),
        }
    };
    table.event_named(name).map_or(Err("there is no such event"), field_of).map_err(|flaw| {
        let names: Vec<String> = table
            .events
            .ids()
            .filter(|&event| field_of(event).is_ok())
            .map(|event| format!("`{}`", table.events[event].signature.name))
            .collect();
        HostError::TextEvent {
            event: name.into(),
            flaw,
            candidates: if names.is_empty() { "none".into() } else { names.join(", ") },
        }
    })
}
