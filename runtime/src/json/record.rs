//! Writes a record.

use super::{Array, Displayed, Object};
use crate::duration::{SECOND, Seconds};
use crate::table::{Signature, Table};
use crate::{Answer, Cause, Content, OpId, ProbeId, Record, Shown, Stream, Taken, Type, Value, clipped};
use serde::ser::{Serialize, SerializeMap, SerializeStruct, Serializer};

/// How much of an unreadable line its record repeats.
const UNREADABLE_CHARACTERS: usize = 1_000;

impl Serialize for Record<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (table, step) = (self.table, self.step);
        let mut record = serializer.serialize_struct("Record", 12)?;
        record.serialize_field("step", &step)?;
        record.serialize_field("line", &self.line)?;
        if self.origin.stream == Stream::Events {
            record.serialize_field("stream", "events")?;
        }
        if let Some(op) = self.origin.reply_to.filter(|_| !matches!(self.cause, Cause::Timer(_))) {
            record.serialize_field("reply_to", &Displayed(op))?;
        }
        record.serialize_field("time", &(self.time() as f64 / SECOND as f64))?;
        record.serialize_field("outcome", self.outcome.name())?;
        if let Some(reason) = self.reason() {
            record.serialize_field("reason", &reason)?;
        }
        if let Some(fallback) = self.fallback() {
            record.serialize_field("fallback", fallback.name())?;
        }
        record.serialize_field("states", &Array(self.states()))?;
        record.serialize_field(
            "values",
            &Object(self.values().map(|(name, value, ty)| (name, Owned { value, ty, table }))),
        )?;
        // An answer line goes to the oldest request, so the state is named only where there may be two.
        let names_state = matches!(self.cause, Cause::Answer(probe, ..) if table.index.is_shared[probe]);
        record.serialize_field("input", &InputOf { cause: self.cause, table, names_state })?;
        record.serialize_field(
            "transitions",
            &Array(self.transitions().iter().map(|&taken| Transition { taken, table })),
        )?;
        record.serialize_field(
            "refused",
            &Array(self.report.refused.iter().map(|&id| &table.events[id].signature.name)),
        )?;
        let ops = self.report.ops().enumerate().map(|(position, (op, args))| Op { step, position, op, args, table });
        record.serialize_field("ops", &Array(ops))?;
        record.end()
    }
}

struct Owned<'a> {
    value: Option<Value>,
    ty: &'a Type,
    table: &'a Table,
}

impl Serialize for Owned<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.value.as_ref().map(|value| self.table.show(value, self.ty)).serialize(serializer)
    }
}

struct Transition<'a> {
    taken: Taken,
    table: &'a Table,
}

impl Serialize for Transition<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut transition = serializer.serialize_struct("Transition", 3)?;
        transition.serialize_field("from", self.taken.source(self.table))?;
        transition.serialize_field("on", &Displayed(self.taken.trigger(self.table)))?;
        transition.serialize_field("to", &self.taken.targets(self.table).map(Displayed))?;
        transition.end()
    }
}

struct Op<'a> {
    step: u64,
    position: usize,
    op: OpId,
    args: &'a [Value],
    table: &'a Table,
}

impl Serialize for Op<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let signature = &self.table.ops[self.op];
        let mut op = serializer.serialize_struct("Op", 3)?;
        op.serialize_field("id", &format_args!("{}.{}", self.step, self.position))?;
        op.serialize_field("op", &signature.name)?;
        op.serialize_field("args", &Object(fields(signature, self.args, self.table)))?;
        op.end()
    }
}

fn fields<'a>(
    signature: &'a Signature,
    args: &'a [Value],
    table: &'a Table,
) -> impl Iterator<Item = (&'a str, Shown<'a>)> + Clone {
    signature.fields.iter().zip(args).map(|(field, arg)| (field.name.as_str(), table.show(arg, &field.ty)))
}

/// A record's `input`: for an event, a wait or an answer, a line that does the same again.
pub(super) struct InputOf<'a> {
    pub(super) cause: Cause<'a>,
    pub(super) table: &'a Table,
    pub(super) names_state: bool,
}

impl Serialize for InputOf<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let table = self.table;
        if let Cause::Start = self.cause {
            return serializer.serialize_none();
        }
        let mut input = serializer.serialize_map(None)?;
        match self.cause {
            Cause::Start => {}
            Cause::Event(event, args) => {
                let signature = &table.events[event].signature;
                input.serialize_entry("event", &signature.name)?;
                fields(signature, args, table).try_for_each(|(name, value)| input.serialize_entry(name, &value))?;
            }
            Cause::Timer(handler) => {
                input.serialize_entry("timer", &table.states[table.handlers[handler].source].name)?
            }
            Cause::Wait(micros) => input.serialize_entry("wait", &Displayed(Seconds(micros)))?,
            Cause::Unreadable(text) => input.serialize_entry("unreadable", &clipped(text, UNREADABLE_CHARACTERS))?,
            Cause::Remark(text) => input.serialize_entry("remark", &clipped(text, UNREADABLE_CHARACTERS))?,
            Cause::Answer(probe, asker, answer) => {
                input.serialize_entry("answer", &table.probes[probe].signature.name)?;
                if let Some(asker) = asker.filter(|_| self.names_state) {
                    input.serialize_entry("state", &table.states[asker].name)?;
                }
                write_answer(&mut input, table, probe, answer)?;
            }
        }
        input.end()
    }
}

fn write_answer<Map: SerializeMap>(
    input: &mut Map,
    table: &Table,
    probe: ProbeId,
    answer: &Answer,
) -> Result<(), Map::Error> {
    match &answer.content {
        Content::Text(text) => input.serialize_entry("text", text)?,
        Content::Error(reason) => input.serialize_entry("error", reason)?,
        Content::Choice { name, confidence, entropy, probabilities, unlike, reading } => {
            input.serialize_entry("choice", name)?;
            input.serialize_entry("confidence", confidence)?;
            input.serialize_entry("entropy", entropy)?;
            if !probabilities.is_empty() {
                let names = table.probes[probe].choices.iter().map(|choice| choice.name.as_str());
                input.serialize_entry("probabilities", &Object(names.zip(probabilities)))?;
            }
            if *unlike {
                input.serialize_entry("unlike", unlike)?;
            }
            if let Some(reading) = reading {
                input.serialize_entry("reading", reading)?;
            }
        }
    }
    answer.ms.map_or(Ok(()), |ms| input.serialize_entry("ms", &ms))
}
