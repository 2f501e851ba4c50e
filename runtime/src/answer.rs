//! A question for a model, and what comes back.

use crate::table::{Parts, Probe};
use crate::{Fallback, ProbeId, Reply, RequestId, Value, Verdict};
use alloc::collections::BTreeSet;
use alloc::string::String;
use alloc::vec::Vec;

/// A question that a step has asked.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Its id, which no other request of the run has.
    pub id: RequestId,
    /// The probe.
    pub probe: ProbeId,
    /// A value for each of the probe's parameters.
    pub args: Vec<Value>,
    /// The input line that led to it.
    pub line: u64,
}

/// A model's answer, as a record shows it.
#[derive(Clone, Debug, PartialEq)]
pub struct Answer {
    /// What the model said.
    pub content: Content,
    /// How long it took, in milliseconds.
    pub ms: Option<f64>,
}

/// What a model said.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// It picked a choice.
    Choice {
        /// The winner's name. One that the probe lacks takes `else`.
        name: String,
        /// The winner's probability, from 0 to 1.
        confidence: f64,
        /// The entropy of the probabilities, in nats.
        entropy: f64,
        /// Each choice's probability, as the choices are written; or none.
        probabilities: Vec<f64>,
        /// The text was unlike every example.
        unlike: bool,
        /// How the model was read, such as `words` or `deep`, where that is known.
        reading: Option<String>,
    },
    /// It looked for a value in the text.
    Value {
        /// The best that it found, however unsure. One outside the probe's type takes `else`.
        value: Option<Value>,
        /// The probability of the whole value, from 0 to 1.
        confidence: f64,
    },
    /// It generated a text.
    Text(String),
    /// It failed, for this reason.
    Error(String),
}

impl Content {
    /// A choice with this confidence, and the rest spread evenly over the other choices.
    pub fn choice(probe: &Probe, name: &str, confidence: f64) -> Self {
        let rest = (1.0 - confidence) / probe.choices.len().saturating_sub(1).max(1) as f64;
        let share = |choice: &crate::table::Choice| if choice.name == name { confidence } else { rest };
        let is_known = probe.choice_named(name).is_some();
        let probabilities: Vec<f64> = probe.choices.iter().filter(|_| is_known).map(share).collect();
        Self::Choice {
            name: name.into(),
            confidence,
            entropy: entropy_of(&probabilities),
            probabilities,
            unlike: false,
            reading: None,
        }
    }

    /// What the arms make of it. A figure that no model could give is an invalid reply, so that no
    /// answer falls outside what the prover has covered.
    pub(crate) fn to_reply(&self, probe: &Probe, parts: &Parts) -> Reply {
        let without_reading = Reply::from;
        match *self {
            Self::Choice { ref name, confidence, entropy, unlike, .. }
                if (0.0..=1.0).contains(&confidence) && (0.0..f64::INFINITY).contains(&entropy) =>
            {
                let verdict = match probe.choice_named(name) {
                    None => return without_reading(Verdict::Unusable(Fallback::Invalid)),
                    Some(_) if unlike => Verdict::Unusable(Fallback::Unsure),
                    Some(position) => Verdict::Choice(position as u32),
                };
                Reply { verdict, confidence: confidence.into(), entropy: entropy.min(probe.most_entropy()).into() }
            }
            Self::Value { ref value, confidence }
                if let (Some(ty), 0.0..=1.0) = (&probe.signature.result, confidence) =>
            {
                let verdict = match value {
                    None => Verdict::Unusable(Fallback::Unsure),
                    Some(value) if ty.admits(value, parts) => Verdict::Value(as_set(value)),
                    Some(_) => return without_reading(Verdict::Unusable(Fallback::Invalid)),
                };
                Reply { confidence: confidence.into(), ..verdict.into() }
            }
            Self::Text(ref text) if probe.max_tokens.is_some() => without_reading(Verdict::Text(text.as_str().into())),
            Self::Error(_) => without_reading(Verdict::Unusable(Fallback::Error)),
            _ => without_reading(Verdict::Unusable(Fallback::Invalid)),
        }
    }
}

/// A list of an enum's values once each, in their declared order. Any other value is as it was.
pub fn as_set(value: &Value) -> Value {
    let Value::List(list) = value else { return value.clone() };
    list.iter().filter_map(Value::as_whole).collect::<BTreeSet<_>>().into_iter().map(Value::Whole).collect()
}

impl From<Content> for Answer {
    fn from(content: Content) -> Self {
        Self { content, ms: None }
    }
}

pub(crate) fn entropy_of(probabilities: &[f64]) -> f64 {
    probabilities.iter().filter(|&&p| p > 0.0).fold(0.0, |sum, &p| sum - p * libm::log(p))
}
