//! Turns input lines into what a machine takes: JSON, plain text, or the lines of a test.

use super::Streamed;
use crate::HostError;
use crate::lines::InputLine;
use afsmc_compiler::{Script, Typed};
use afsmc_runtime::json::{Line, read_value};
use afsmc_runtime::{Cause, EventId, Outcome, Refusal, Table, Type};

/// The most typed lines that one `repeat` may span.
const MAX_TYPED_LINES: usize = 1_000;
/// The most bytes of a typed line, or of all those of one `repeat`. They are far slower to read than JSON.
const MAX_TYPED_BYTES: usize = 1 << 20;

pub(super) struct Decoder {
    /// For `--text`, the event and the position of its field.
    text_event: Option<(EventId, usize)>,
    /// The typed lines of a `repeat` that has no `}` yet.
    unfinished: Vec<InputLine>,
    /// A typed line that is being carried out, and whether it has a record yet.
    typed: Option<(InputLine, Box<Script>, bool)>,
}

/// A wait, which is for the clock to carry out.
pub(super) struct Wait {
    pub(super) line: u64,
    pub(super) micros: i64,
}

impl Decoder {
    pub(super) fn new(table: &Table, text_event: Option<&str>) -> Result<Self, HostError> {
        let text_event = text_event.map(|name| text_field(table, name)).transpose()?;
        Ok(Self { text_event, unfinished: Vec::new(), typed: None })
    }

    /// Gives a line to the machine, unless it is a wait. A typed line may leave more for [`Decoder::go_on`].
    pub(super) fn take(&mut self, line: InputLine, session: &mut Streamed<'_>) -> Option<Wait> {
        let table = session.machine.table();
        let decoded = match (&line.flaw, self.text_event) {
            (Some(flaw), _) => Err(flaw.clone()),
            (None, Some((event, field))) => from_text(table, event, field, &line.text),
            (None, None) if !self.unfinished.is_empty() || is_typed(&line.text) => {
                return self.take_typed(line, session);
            }
            (None, None) => Line::parse(table, &line.text),
        };
        session.observer.effects.clear();
        match decoded {
            Ok(input) => return apply(line.number, &input, session),
            Err(reason) => session.machine.reject(line.number, &line.text, reason, &mut session.observer),
        }
        None
    }

    fn take_typed(&mut self, line: InputLine, session: &mut Streamed<'_>) -> Option<Wait> {
        let lines: Vec<&str> = self.unfinished.iter().chain([&line]).map(|line| line.text.as_str()).collect();
        let reason = match read_typed(session.machine.table(), &lines) {
            Typed::Unfinished if lines.len() < MAX_TYPED_LINES => {
                session.machine.note(line.number, Cause::Remark(&line.text), &Outcome::Handled, &mut session.observer);
                self.unfinished.push(line);
                return None;
            }
            Typed::Unfinished => format!("a typed `repeat` spans at most {MAX_TYPED_LINES} lines"),
            Typed::Mistake(reason) => reason,
            Typed::Script(script) => {
                self.unfinished.clear();
                self.typed = Some((line, script, false));
                return None;
            }
        };
        self.unfinished.clear();
        session.observer.effects.clear();
        session.machine.reject(line.number, &line.text, reason, &mut session.observer);
        None
    }

    /// Whether a typed line has more to do.
    pub(super) fn is_busy(&self) -> bool {
        self.typed.is_some()
    }

    /// Gives the machine the next input of a typed line, unless that is a wait.
    pub(super) fn go_on(&mut self, session: &mut Streamed<'_>) -> Option<Wait> {
        let (line, mut script, has_record) = self.typed.take()?;
        // An `expect` is no input, so the machine does not hear that it failed.
        let outcome = match script.next_input(session.machine.state(), &session.observer.effects) {
            Ok(Some(input)) => {
                let number = line.number;
                self.typed = Some((line, script, true));
                session.observer.effects.clear();
                return apply(number, &input, session);
            }
            Ok(None) if has_record => return None,
            Ok(None) => Outcome::Handled,
            Err(failure) => Outcome::Invalid(failure.in_brief()),
        };
        session.machine.note(line.number, Cause::Remark(&line.text), &outcome, &mut session.observer);
        None
    }

    /// The input has ended.
    pub(super) fn finish(&mut self, session: &mut Streamed<'_>) {
        if let Some(first) = self.unfinished.drain(..).next() {
            session.machine.reject(
                first.number,
                &first.text,
                "the input ended before this `{` was closed".into(),
                &mut session.observer,
            );
        }
    }
}

fn apply(line: u64, input: &Line, session: &mut Streamed<'_>) -> Option<Wait> {
    match input {
        &Line::Wait(micros) if micros >= 0 && session.machine.now().checked_add(micros).is_some() => {
            return Some(Wait { line, micros });
        }
        Line::Answer { probe, answer, .. } if session.observer.has_model(*probe) => {
            session.machine.note(
                line,
                Cause::Answer(*probe, None, answer),
                &Outcome::Refused(Refusal::ModelAnswers),
                &mut session.observer,
            );
        }
        _ => session.machine.apply(line, input, &mut session.observer),
    }
    None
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
