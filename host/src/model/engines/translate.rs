//! Between the runtime's probes and answers, and the engine's.

use crate::HostError;
use crate::model::ModelFailure;
use afsmc_engine::{self as engine, EngineError};
use afsmc_runtime::table::{Choice, Example, Probe};
use afsmc_runtime::{Content, ProbeId, Table, Type, Value};

pub(super) fn question(table: &Table, id: ProbeId) -> engine::Question {
    let probe = &table.probes[id];
    let choice = |Choice { name, meaning }: &Choice| engine::Choice { name: name.clone(), meaning: meaning.clone() };
    let example = |Example { args, choice, value }: &Example| engine::Example {
        args: args.clone(),
        choice: choice.map(|position| position as usize),
        value: value.as_ref().and_then(label),
    };
    let reply = match (&probe.signature.result, probe.max_tokens) {
        (Some(Type::List(item)), _) if let Type::Enum(id) = **item => {
            let label = |name: &String| engine::Choice { name: name.clone(), meaning: String::new() };
            engine::Reply::Labels(table.enums[id].variants.iter().map(label).collect())
        }
        (Some(Type::Whole(low, high)), _) => engine::Reply::Int(*low, *high),
        (Some(Type::Float), _) => engine::Reply::Float(f64::MIN, f64::MAX),
        (Some(_), _) => engine::Reply::Span,
        (None, Some(count)) => engine::Reply::Text { max_tokens: count as usize },
        (None, None) => engine::Reply::Choices(probe.choices.iter().map(choice).collect()),
    };
    engine::Question {
        ask: probe.ask.clone(),
        params: probe.signature.fields.iter().map(|field| field.name.clone()).collect(),
        reply,
        temperature: probe.temperature,
        sample: probe.sample,
        examples: probe.examples.iter().map(example).collect(),
    }
}

fn label(value: &Value) -> Option<engine::Value> {
    Some(match value {
        Value::Whole(number) => engine::Value::Int(*number),
        Value::Float(number) => engine::Value::Float(*number),
        Value::List(items) => {
            engine::Value::Labels(items.iter().filter_map(Value::as_whole).map(|place| place as usize).collect())
        }
        other => engine::Value::Span(other.as_text()?.into()),
    })
}

pub(super) fn content(probe: &Probe, answer: engine::Answer) -> Content {
    match answer {
        engine::Answer::Text(text) => Content::Text(text),
        engine::Answer::Value { value, confidence, .. } => {
            let value = value.map(|value| match value {
                engine::Value::Labels(places) => places.into_iter().map(|place| Value::Whole(place as i64)).collect(),
                engine::Value::Int(number) => number.into(),
                engine::Value::Float(number) => number.into(),
                engine::Value::Span(piece) => piece.into(),
            });
            Content::Value { value, confidence }
        }
        engine::Answer::Choice { index, confidence, entropy, probabilities, unlike, reading } => Content::Choice {
            name: probe.choices[index].name.clone(),
            confidence,
            entropy,
            probabilities,
            unlike,
            reading: Some(reading.name().into()),
        },
    }
}

/// Why a probe could not be prepared.
pub(super) fn unprepared(probe: &Probe, source: EngineError) -> HostError {
    match source {
        EngineError::TooLong { .. } | EngineError::BadRequest(_) => {
            HostError::Probe { probe: probe.signature.name.clone(), source }
        }
        other => other.into(),
    }
}

impl From<EngineError> for ModelFailure {
    fn from(failure: EngineError) -> Self {
        if failure.is_fatal() { Self::Lasting(failure.into()) } else { Self::Question(failure.to_string()) }
    }
}
