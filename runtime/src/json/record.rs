//! Writes a record.

use super::{Array, Displayed, Object, OpJson, RecordJson, TransitionJson};
use crate::duration::{SECOND, Seconds};
use crate::table::{Signature, Table};
use crate::{Answer, Callee, Cause, Content, Fallback, ProbeId, Record, SentOp, Shown, Type, Value, clipped};
use serde::ser::{Serialize, SerializeMap, Serializer};

/// How much of an unreadable line its record repeats.
const UNREADABLE_CHARACTERS: usize = 1_000;

impl Serialize for Record<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (table, step) = (self.table, self.step);
        // An answer line goes to the oldest request, so the state is named only where there may be two.
        let names_state = matches!(self.cause, Cause::Answer(probe, ..) if table.index.is_shared[probe]);
        let transitions = self.transitions().iter().map(|taken| TransitionJson {
            from: taken.source(table),
            on: Displayed(taken.trigger(table)),
            to: taken.targets(table).map(Displayed),
        });
        let ops = self.ops().map(|SentOp { id, op, args, attempt }| OpJson {
            id: Displayed(id),
            attempt,
            op: &table.ops[op].name,
            args: Object(fields(&table.ops[op], args, table)),
        });
        let record = RecordJson {
            key: self.key.map(Some),
            step,
            line: self.line,
            stream: self.origin.stream,
            reply_to: self.origin.reply_to.filter(|_| !matches!(self.cause, Cause::Timer(_))).map(Displayed),
            time: self.time() as f64 / SECOND as f64,
            outcome: self.outcome.name(),
            reason: self.reason(),
            fallback: self.fallback().map(Fallback::name),
            failure: self.failure(),
            cancelled: self.calls.cancelled.iter().copied().map(Displayed).collect(),
            states: Array(self.states()),
            values: Object(self.values().map(|(name, value, ty)| (name, Owned { value, ty, table }))),
            input: InputOf { cause: self.cause, table, names_state },
            transitions: Array(transitions),
            refused: Array(self.report.refused.iter().map(|&id| &table.events[id].signature.name)),
            ops: Array(ops),
        };
        record.serialize(serializer)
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

fn fields<'a>(
    signature: &'a Signature,
    args: &'a [Value],
    table: &'a Table,
) -> impl Iterator<Item = (&'a str, Shown<'a>)> + Clone {
    signature.fields.iter().zip(args).map(|(field, arg)| (field.name.as_str(), table.show(arg, &field.ty)))
}

/// A record's `input`: for an event, a wait, an answer or a reply, a line that does the same again.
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
            Cause::Reply(reply, call) => {
                match call.map_or(reply.to, |(id, _)| Callee::Id(id)) {
                    Callee::Id(id) => input.serialize_entry("reply", &Displayed(id))?,
                    Callee::Op(op, state) => {
                        input.serialize_entry("reply", &table.ops[op].name)?;
                        state
                            .iter()
                            .try_for_each(|&state| input.serialize_entry("state", &table.states[state].name))?;
                    }
                }
                match &reply.result {
                    Ok(value) => input.serialize_entry("value", value)?,
                    Err(reason) => input.serialize_entry("error", reason)?,
                }
                reply.attempt.iter().try_for_each(|attempt| input.serialize_entry("attempt", attempt))?;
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
        Content::Value { value, confidence } => {
            let typed = value.as_ref().zip(table.probes[probe].signature.result.as_ref());
            input.serialize_entry("value", &typed.map(|(value, ty)| table.show(value, ty)))?;
            input.serialize_entry("confidence", confidence)?;
        }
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
