//! Turns input lines into what a machine takes: JSON, plain text, or the lines of a test.

use crate::error::HostError;
use crate::instance::{Decoded, Instance};
use crate::key_field::KeyField;
use crate::lines::InputLine;
use afsmc_compiler::standard::says_ops_are_reported;
use afsmc_compiler::{Effects, Script, Typed};
use afsmc_runtime::json::{Line, read_value};
use afsmc_runtime::{EventId, Origin, Outcome, Table, Type};
use serde::{Deserialize, Serialize};

/// The most typed lines that one `repeat` may span.
const MAX_TYPED_LINES: usize = 1_000;
/// The most bytes of a typed line, or of all those of one `repeat`. They are far slower to read than JSON.
const MAX_TYPED_BYTES: usize = 1 << 20;

pub(crate) struct Decoder {
    pub(crate) origin: Origin,
    /// Among many runs, the field in which a line may name its own, and that run's key.
    run: Option<(KeyField, String)>,
    /// For `--text`, the event and the position of its field.
    text_event: Option<(EventId, usize)>,
    /// The typed lines of a `repeat` that has no `}` yet, with their numbers.
    unfinished: Vec<(u64, String)>,
    /// A typed line that is being carried out.
    typed: Option<(TypedLine, Box<Script>)>,
    /// An earlier line that has turned out to be invalid: its number, its text and why.
    rejected: Option<(u64, String, String)>,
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
    typed: Option<(TypedLine, ScriptPosition)>,
}

/// What [`Script::progress`] gives.
type ScriptPosition = (usize, Vec<(usize, u32)>);

impl Decoder {
    pub(crate) fn new(origin: Origin) -> Self {
        Self { origin, run: None, text_event: None, unfinished: Vec::new(), typed: None, rejected: None }
    }

    pub(crate) fn with_text(self, table: &Table, event: Option<&str>) -> Result<Self, HostError> {
        Ok(Self { text_event: event.map(|name| text_field(table, name)).transpose()?, ..self })
    }

    pub(crate) fn of_run(self, run: Option<(KeyField, String)>) -> Self {
        Self { run, ..self }
    }

    pub(crate) fn takes_json(&self) -> bool {
        self.text_event.is_none()
    }

    /// What a line gives the machine, with the line's number. A typed line leaves that to [`Decoder::go_on`].
    #[inline]
    pub(crate) fn decode(&mut self, table: &Table, line: InputLine) -> Option<(u64, Decoded)> {
        let decoded = match (&line.flaw, self.text_event) {
            (Some(flaw), _) => Err(flaw.clone()),
            (None, Some((event, field))) => from_text(table, event, field, &line.text),
            (None, None) if !self.unfinished.is_empty() || is_typed(&line.text) => {
                return self.decode_typed(table, line);
            }
            (None, None) => match self.run.as_ref().map(|(field, own)| (field.read(table, &line.text), own)) {
                None => Line::parse(table, &line.text),
                Some((addressed, own)) if !addressed.names_a_run || addressed.key.as_ref() == Ok(own) => addressed.line,
                Some(_) => Err("what a command prints is for its own run, and this line names another".into()),
            },
        };
        let input = match decoded {
            Ok(input) => Decoded::Line(input),
            Err(_) if self.takes_json() && says_ops_are_reported(&line.text) => Decoded::OpsReported(line.text),
            Err(reason) => Decoded::Invalid(line.text, reason),
        };
        Some((line.number, input))
    }

    fn decode_typed(&mut self, table: &Table, InputLine { number, text, .. }: InputLine) -> Option<(u64, Decoded)> {
        let lines = Vec::from_iter(self.unfinished.iter().map(|(_, text)| text.as_str()).chain([text.as_str()]));
        let flaw = match read_typed(table, &lines) {
            Typed::Unfinished if lines.len() < MAX_TYPED_LINES => {
                self.unfinished.push((number, text.clone()));
                return Some((number, Decoded::Remark(text, Outcome::Handled)));
            }
            Typed::Unfinished => Some(format!("a typed `repeat` spans at most {MAX_TYPED_LINES} lines")),
            Typed::Mistake(reason) => Some(reason),
            Typed::Script(script) => {
                self.typed = Some((TypedLine { number, source: lines.join("\n"), has_record: false }, script));
                None
            }
        };
        self.unfinished.clear();
        flaw.map(|flaw| (number, Decoded::Invalid(text, flaw)))
    }

    /// Whether the lines so far have more to give.
    #[inline]
    pub(crate) fn is_busy(&self) -> bool {
        self.typed.is_some() || self.rejected.is_some()
    }

    /// The next of that.
    pub(super) fn go_on(&mut self, instance: &Instance) -> Option<(u64, Decoded)> {
        if let Some((number, text, reason)) = self.rejected.take() {
            return Some((number, Decoded::Invalid(text, reason)));
        }
        let (line, mut script) = self.typed.take()?;
        // An `expect` is no input, so the machine does not hear that it failed.
        let effects = instance.effects.as_deref();
        let outcome = match script.next_input(instance.machine.state(), effects.unwrap_or(&Effects::default())) {
            Ok(Some(input)) => {
                let number = line.number;
                self.typed = Some((TypedLine { has_record: true, ..line }, script));
                return Some((number, Decoded::Line(input)));
            }
            Ok(None) if line.has_record => return None,
            Ok(None) => Outcome::Handled,
            Err(failure) => Outcome::Invalid(failure.in_brief()),
        };
        Some((line.number, Decoded::Remark(line.source.lines().next_back().unwrap_or_default().into(), outcome)))
    }

    /// The input has ended.
    pub(super) fn finish(&mut self) {
        if let Some((number, text)) = std::mem::take(&mut self.unfinished).into_iter().next() {
            self.rejected = Some((number, text, "the input ended before this `{` was closed".into()));
        }
    }

    pub(super) fn underway(&self) -> Underway {
        let typed = self.typed.as_ref().map(|(line, script)| (line.clone(), script.progress()));
        let unclosed = self.rejected.iter().map(|(number, text, _)| (*number, text.clone()));
        Underway { unfinished: unclosed.chain(self.unfinished.iter().cloned()).collect(), typed }
    }

    /// Takes up what a stored run left. An open `repeat` can only be closed by the input that opened it.
    pub(super) fn go_on_from(&mut self, underway: Underway, is_same_input: bool, table: &Table) {
        self.unfinished = underway.unfinished;
        if !is_same_input {
            self.finish();
        }
        let Some((line, position)) = underway.typed else { return };
        match Typed::read(table, &line.source) {
            Typed::Script(mut script) => {
                script.skip_to(position);
                self.typed = Some((line, script));
            }
            Typed::Mistake(reason) => self.rejected = Some((line.number, line.source, reason)),
            Typed::Unfinished => {}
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
