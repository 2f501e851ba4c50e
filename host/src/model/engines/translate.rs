//! Between the runtime's probes and answers, and the engine's.

use crate::HostError;
use crate::model::ModelFailure;
use afsmc_engine::{self as engine, EngineError};
use afsmc_runtime::table::{Choice, Example, Probe};
use afsmc_runtime::{Content, ProbeId, Table};

pub(super) fn question(table: &Table, id: ProbeId) -> engine::Question {
    let probe = &table.probes[id];
    let choice = |Choice { name, meaning }: &Choice| engine::Choice { name: name.clone(), meaning: meaning.clone() };
    let example = |Example { args, choice, .. }: &Example| engine::Example {
        args: args.clone(),
        choice: choice.map(|position| position as usize),
        value: None,
    };
    engine::Question {
        ask: probe.ask.clone(),
        params: probe.signature.fields.iter().map(|field| field.name.clone()).collect(),
        reply: match probe.max_tokens {
            Some(count) => engine::Reply::Text { max_tokens: count as usize },
            None => engine::Reply::Choices(probe.choices.iter().map(choice).collect()),
        },
        temperature: probe.temperature,
        sample: probe.sample,
        examples: probe.examples.iter().map(example).collect(),
    }
}

pub(super) fn content(probe: &Probe, answer: engine::Answer) -> Content {
    match answer {
        engine::Answer::Text(text) => Content::Text(text),
        engine::Answer::Value { .. } => Content::Error("the probe takes no value".into()),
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
