//! Lets afsmc's own engine answer probes.

use super::{Model, ModelFailure, Question};
use crate::HostError;
use afsmc_engine as engine;
use afsmc_runtime::table::Probe;
use afsmc_runtime::{Content, ProbeId, Table};
use std::collections::BTreeMap;

pub(super) struct BuiltIn {
    engine: engine::Model,
    prepared: BTreeMap<ProbeId, engine::Prepared>,
}

impl BuiltIn {
    /// Prepares every probe now, so that no answer's time includes it.
    pub(super) fn new(engine: engine::Model, table: &Table, probes: &[ProbeId]) -> Result<Self, HostError> {
        let prepare = |&id: &ProbeId| match engine.prepare(&question(&table.probes[id])) {
            Ok(prepared) => Ok((id, prepared)),
            Err(failure) if failure.is_fatal() => Err(failure.into()),
            Err(source) => Err(HostError::Probe { probe: table.probes[id].signature.name.clone(), source }),
        };
        Ok(Self { prepared: probes.iter().map(prepare).collect::<Result<_, _>>()?, engine })
    }
}

fn question(probe: &Probe) -> engine::Question {
    let choices = probe
        .choices
        .iter()
        .map(|choice| engine::Choice { name: choice.name.clone(), meaning: choice.meaning.clone() });
    engine::Question {
        ask: probe.ask.clone(),
        params: probe.signature.fields.iter().map(|field| field.name.clone()).collect(),
        reply: match probe.max_tokens {
            Some(count) => engine::Reply::Text { max_tokens: count as usize },
            None => engine::Reply::Choices(choices.collect()),
        },
        temperature: probe.temperature,
        sample: probe.sample,
    }
}

impl Model for BuiltIn {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        let prepared = self
            .prepared
            .get(&question.id)
            .ok_or_else(|| ModelFailure::Question("the probe was not prepared".into()))?;
        match self.engine.ask(prepared, question.args, question.seed) {
            Ok(engine::Answer::Text(text)) => Ok(Content::Text(text)),
            Ok(engine::Answer::Choice { index, confidence, entropy, probabilities }) => Ok(Content::Choice {
                name: question.probe.choices[index].name.clone(),
                confidence,
                entropy,
                probabilities,
                unlike: false,
            }),
            Err(failure) if failure.is_fatal() => Err(ModelFailure::Lasting(failure.into())),
            Err(failure) => Err(ModelFailure::Question(failure.to_string())),
        }
    }
}
