//! Reads an input line.

use super::value::{brief, read_field, read_value, some_of, stray_field};
use crate::answer::entropy_of;
use crate::table::{Probe, Table};
use crate::{Answer, CallReply, Callee, Cause, Content, EventId, ProbeId, StateId, Type, Value, clipped};
use alloc::borrow::Cow;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::Value as Json;

/// An input line that has been read.
#[derive(Clone, Debug, PartialEq)]
pub enum Line {
    /// An event, with a value for every field.
    Event(EventId, Vec<Value>),
    /// So many microseconds pass.
    Wait(i64),
    /// A reply to a call.
    Reply(CallReply),
    /// An answer in a model's place.
    Answer {
        /// The probe. The answer goes to its oldest open request.
        probe: ProbeId,
        /// Only a request of this state will do.
        state: Option<StateId>,
        /// The answer.
        answer: Answer,
    },
}

impl Line {
    /// Reads a line of JSON, or says what is wrong with it.
    pub fn parse(table: &Table, json: &str) -> Result<Self, String> {
        Self::of(table, Entries::parse(json)?)
    }

    /// The same for a line that may have one more field, which is the caller's. An event may have that field too.
    ///
    /// If the line is an object, `found` gets that field's value, and whether the line has an `event`.
    pub fn parse_beside(
        table: &Table,
        json: &str,
        field: &str,
        found: impl FnOnce(Option<Json>, bool),
    ) -> Result<Self, String> {
        let mut entries = Entries::parse(json)?;
        let name = entries.get("event");
        let event = name.and_then(|name| table.event_named(name.as_str()?));
        let is_shared =
            event.is_some_and(|event| table.events[event].signature.fields.iter().any(|own| own.name == field));
        let is_event = name.is_some();
        found(if is_shared { entries.get(field).cloned() } else { entries.take(field) }, is_event);
        Self::of(table, entries)
    }

    fn of(table: &Table, mut entries: Entries<'_>) -> Result<Self, String> {
        let line = if let Some(name) = entries.take("event") {
            event(table, &name, &mut entries)?
        } else if let Some(duration) = entries.take("wait") {
            let micros = read_value(&duration, &Type::Duration, table).map_err(|flaw| format!("`wait` {flaw}"))?;
            Self::Wait(micros.as_whole().filter(|&micros| micros >= 0).ok_or("`wait` must not be negative")?)
        } else if let Some(name) = entries.take("answer") {
            answer(table, &name, &mut entries)?
        } else if let Some(call) = entries.take("reply") {
            Self::Reply(reply(table, &call, &mut entries)?)
        } else {
            return Err("a line needs an `event`, a `wait`, an `answer` or a `reply`".into());
        };
        entries.0.first().map_or(Ok(line), |(key, _)| Err(format!("unknown or repeated field `{}`", clipped(key, 60))))
    }

    /// The line as JSON, which [`Line::parse`] reads back.
    pub fn to_json(&self, table: &Table) -> String {
        let (cause, names_state) = match self {
            Self::Event(event, args) => (Cause::Event(*event, args), false),
            Self::Reply(reply) => (Cause::Reply(reply, None), false),
            Self::Wait(micros) => (Cause::Wait(*micros), false),
            Self::Answer { probe, state, answer } => (Cause::Answer(*probe, *state, answer), true),
        };
        serde_json::to_string(&super::record::InputOf { cause, table, names_state }).unwrap_or_default()
    }
}

fn event(table: &Table, name: &Json, entries: &mut Entries<'_>) -> Result<Line, String> {
    let id = name.as_str().and_then(|name| table.event_named(name)).ok_or_else(|| {
        let inputs = table.events.iter().filter(|event| !event.internal).map(|event| event.signature.name.as_str());
        format!("unknown event {}; the machine's inputs are {}", brief(name), some_of(inputs))
    })?;
    let signature = &table.events[id].signature;
    let name = &signature.name;
    if table.events[id].internal {
        return Err(format!("`{name}` is internal, so only the machine may raise it"));
    }
    if let Some(flaw) = stray_field(signature, entries.0.iter().map(|(key, _)| &**key)) {
        return Err(format!("`{name}` {flaw}"));
    }
    let args =
        signature.fields.iter().map(|field| match read_field(entries.take(&field.name).as_ref(), field, table) {
            Some(value) => value.map_err(|flaw| format!("`{name}.{}` {flaw}", field.name)),
            None => Err(format!("`{name}` is missing its field `{}`", field.name)),
        });
    let args = args.collect::<Result<_, _>>()?;
    entries.0.retain(|(key, _)| key == "event" || signature.fields.iter().any(|field| field.name == *key));
    Ok(Line::Event(id, args))
}

fn answer(table: &Table, name: &Json, entries: &mut Entries<'_>) -> Result<Line, String> {
    let (id, probe) = table.probes.entries().find(|(_, probe)| *name == *probe.signature.name).ok_or_else(|| {
        let probes = table.probes.iter().map(|probe| probe.signature.name.as_str());
        format!("unknown probe {}; the machine's probes are {}", brief(name), some_of(probes))
    })?;
    let state = entries.text("state")?.map(|name| {
        let asker =
            table.states.ids().find(|&state| table.states[state].name == name && table.probe_of(state) == Some(id));
        asker.ok_or_else(|| format!("no state `{}` asks `{}`", clipped(&name, 60), probe.signature.name))
    });
    let content = if let Some(reason) = entries.text("error")? {
        Content::Error(reason)
    } else if let Some(text) = entries.text("text")? {
        Content::Text(text)
    } else if let Some(ty) = &probe.signature.result {
        value(ty, table, entries)?
    } else {
        choice(probe, entries)?
    };
    let answer = Answer { content, ms: entries.number("ms", f64::MAX)? };
    Ok(Line::Answer { probe: id, state: state.transpose()?, answer })
}

/// A number outside its range is still an answer, as a choice that the probe lacks is.
fn value(ty: &Type, table: &Table, entries: &mut Entries<'_>) -> Result<Content, String> {
    let json = entries.take("value").ok_or("this probe's answer needs a `value` or an `error`")?;
    let value = (!json.is_null())
        .then(|| read_value(&json, &ty.widened(), table))
        .transpose()
        .map_err(|flaw| format!("`value` {flaw}"))?;
    let confidence = entries.number("confidence", 1.0)?.or(value.is_none().then_some(0.0));
    Ok(Content::Value { value, confidence: confidence.ok_or("a `value` needs its `confidence`")? })
}

fn reply(table: &Table, call: &Json, entries: &mut Entries<'_>) -> Result<CallReply, String> {
    let to = if let Some(id) = call.as_str().and_then(|id| id.parse().ok()) {
        Callee::Id(id)
    } else if let Some(op) = table.ops.ids().find(|&op| *call == *table.ops[op].name) {
        let state = entries.text("state")?.map(|name| {
            let caller =
                table.states.ids().find(|&state| table.states[state].name == name && table.op_of(state) == Some(op));
            caller.ok_or_else(|| format!("no state `{}` calls `{}`", clipped(&name, 60), table.ops[op].name))
        });
        Callee::Op(op, state.transpose()?)
    } else {
        return Err(format!("`reply` must be an op's id in quotes, such as \"7.0\", not {}", brief(call)));
    };
    let attempt = entries.number("attempt", f64::MAX)?.map(|attempt| attempt as u32);
    // Many services send both fields, with null in the one that does not apply.
    let result = match (entries.take("value").unwrap_or_default(), entries.take("error").unwrap_or_default()) {
        (value, Json::Null) => Ok(value),
        (_, Json::String(reason)) => Err(reason),
        (_, reason) => Err(reason.to_string()),
    };
    Ok(CallReply { to, attempt, result })
}

fn choice(probe: &Probe, entries: &mut Entries<'_>) -> Result<Content, String> {
    let name = entries.text("choice")?.ok_or("an answer needs a `choice`, a `text` or an `error`")?;
    let given = entries.take("probabilities").map(|json| probabilities(probe, &json)).transpose()?;
    let winner = probe.choice_named(&name);
    let implied = winner.map_or(Some(0.0), |winner| given.as_ref().map(|given| given[winner]));
    let confidence = entries.number("confidence", 1.0)?.or(implied).ok_or("a `choice` needs its `confidence`")?;
    let mut content = Content::choice(probe, &name, confidence);
    if let Content::Choice { entropy, probabilities, unlike, reading, .. } = &mut content {
        if let Some(given) = given {
            *entropy = entropy_of(&given);
            *probabilities = given;
        }
        *entropy = entries.number("entropy", f64::MAX)?.unwrap_or(*entropy);
        *unlike = entries
            .take("unlike")
            .map_or(Some(false), |json| json.as_bool())
            .ok_or("`unlike` must be true or false")?;
        *reading = entries.text("reading")?;
    }
    Ok(content)
}

/// Reads probabilities by name, where a missing choice has none, or as a list in the written order.
fn probabilities(probe: &Probe, json: &Json) -> Result<Vec<f64>, String> {
    let is_choice = |name: &String| probe.choice_named(name).is_some();
    let all: Option<Vec<f64>> = match json {
        Json::Object(by_name) if by_name.keys().all(is_choice) => {
            probe.choices.iter().map(|choice| by_name.get(&choice.name).map_or(Some(0.0), Json::as_f64)).collect()
        }
        Json::Array(listed) if listed.len() == probe.choices.len() => listed.iter().map(Json::as_f64).collect(),
        _ => None,
    };
    all.filter(|all| all.iter().all(|share| (0.0..=1.0).contains(share))).ok_or_else(|| {
        let choices = some_of(probe.choices.iter().map(|choice| choice.name.as_str()));
        format!("`probabilities` must give a number from 0 to 1 for each of {choices}")
    })
}

/// An object's entries as written, so that a repeated key is noticed.
struct Entries<'a>(Vec<(Cow<'a, str>, Json)>);

impl<'a> Entries<'a> {
    fn parse(json: &'a str) -> Result<Self, String> {
        serde_json::from_str(json).map_err(|error| {
            let cause = error.to_string();
            let cause = clipped(cause.split(" at line ").next().unwrap_or_default(), 100);
            format!("not a JSON object: {cause} at column {}", error.column())
        })
    }

    fn get(&self, key: &str) -> Option<&Json> {
        self.0.iter().find(|(other, _)| other == key).map(|(_, value)| value)
    }

    fn take(&mut self, key: &str) -> Option<Json> {
        let position = self.0.iter().position(|(other, _)| other == key)?;
        Some(self.0.remove(position).1)
    }

    fn text(&mut self, key: &str) -> Result<Option<String>, String> {
        match self.take(key) {
            None => Ok(None),
            Some(Json::String(text)) => Ok(Some(text)),
            Some(other) => Err(format!("`{key}` must be a text in quotes, not {}", brief(&other))),
        }
    }

    fn number(&mut self, key: &str, max: f64) -> Result<Option<f64>, String> {
        let Some(json) = self.take(key) else { return Ok(None) };
        let range = if max == 1.0 { "from 0 to 1" } else { "of at least 0" };
        let number = json.as_f64().filter(|number| (0.0..=max).contains(number));
        number.map(Some).ok_or_else(|| format!("`{key}` must be a number {range}, not {}", brief(&json)))
    }
}

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Entries(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<Map: MapAccess<'de>>(mut self, mut map: Map) -> Result<Self, Map::Error> {
        #[derive(serde::Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
        while let Some((Key(key), value)) = map.next_entry()? {
            self.0.push((key, value));
        }
        Ok(self)
    }
}
