//! All the labels that apply to a text: one output of a ridge regression for each.

use afsmc_engine_base::{EngineError, Progress, Result};
use serde::{Deserialize, Serialize};

use crate::answer::Value;
use crate::embedding::{Layer, TextEncoder, baseline, shares};
use crate::features::Features;
use crate::fit::{Bagging, Calibration, HeldOut, Kernel, Prior, Scaling, Target};
use crate::message::{clauses, has_courtesy, negation, sentences, without_courtesies, without_quotes};
use crate::question::Choice;

/// For a label's score, and for what that must pass.
const PRIORS: [Prior; 2] = [Prior { mean: 12.0, deviation: 5.0 }, Prior { mean: 4.5, deviation: 2.0 }];
/// The share of the last encoder's middle layer in the kernel.
const MIDDLE: f32 = 0.4;
const STRIDE: usize = 64;

#[derive(Serialize, Deserialize)]
pub(super) struct LabelFinder {
    fits: Bagging,
    calibration: Calibration,
    /// Whether some label is for greetings or thanks.
    reads_courtesies: bool,
    /// The examples seldom have two labels, and so cannot show what a message with two requests is like.
    reads_clauses: bool,
}

impl LabelFinder {
    pub(super) fn fit(
        labels: &[Choice],
        examples: &[(String, &Option<Value>)],
        encoders: &[&dyn TextEncoder],
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let own = |(_, value): &(String, &Option<Value>)| match value {
            Some(Value::Labels(own)) if own.iter().all(|&label| label < labels.len()) => Ok(own.clone()),
            None => Ok(Vec::new()),
            _ => Err(EngineError::BadRequest("an example does not fit the question's labels".into())),
        };
        let mut wanted = examples.iter().map(own).collect::<Result<Vec<_>>>()?;
        if labels.is_empty() {
            return Err(EngineError::BadRequest("a question takes at least one label".into()));
        }
        let is_courtesy = |label| {
            let own: Vec<_> = examples.iter().zip(&wanted).filter(|(_, own)| own.contains(&label)).collect();
            2 * own.iter().filter(|((text, _), _)| has_courtesy(text)).count() > own.len().max(1)
        };
        let reads_courtesies = (0..labels.len()).any(is_courtesy);
        let reads_clauses = 4 * wanted.iter().filter(|own| own.len() > 1).count() <= wanted.len();
        let meaning = |Choice { name, meaning }: &Choice| {
            if meaning.is_empty() { name.replace('_', " ") } else { meaning.clone() }
        };
        let texts: Vec<String> =
            examples.iter().map(|(text, _)| body(text, reads_courtesies)).chain(labels.iter().map(meaning)).collect();
        wanted.extend((0..labels.len()).map(|label| vec![label]));
        let mut all = Vec::new();
        for chunk in texts.chunks(STRIDE) {
            progress(Progress::Fitting { done: all.len() as u64, total: texts.len() as u64 });
            all.extend(features(encoders, chunk)?);
        }
        let marks = |own: &Vec<usize>| (0..labels.len()).map(|label| f32::from(own.contains(&label))).collect();
        let targets: Vec<Target> = all.iter().zip(wanted.iter().map(marks)).collect();

        let shares = shares(encoders.len()).into_iter().map(|share| share * (1.0 - MIDDLE)).chain([MIDDLE]);
        let gamma = if reads_clauses { 2.0 } else { 1.0 } / (1.0 - baseline(encoders[encoders.len() - 1])?);
        let terms = if reads_clauses { 0.1 } else { 0.25 };
        let kernel = Kernel {
            states: shares.enumerate().collect(),
            scaling: Scaling::None,
            gamma: Some(gamma),
            terms,
            penalty: 0.04,
        };
        let (fits, sample) = Bagging::fit(&kernel, &targets[..examples.len()], &targets[examples.len()..]);
        let mut cases = Vec::new();
        for (place, estimate) in sample {
            let case = |(&score, &mark): (&f32, &f32)| HeldOut {
                signals: signals(score),
                class: usize::from(mark == 0.0),
                weight: 1.0,
            };
            cases.extend(estimate.scores.iter().zip(&targets[place].1).map(case));
        }
        progress(Progress::Fitting { done: texts.len() as u64, total: texts.len() as u64 });
        Ok(Self { fits, calibration: Calibration::fit(&cases, &PRIORS), reads_courtesies, reads_clauses })
    }

    pub(super) fn find(&self, encoders: &[&dyn TextEncoder], texts: &[String]) -> Result<Vec<(Option<Value>, f64)>> {
        let parts: Vec<_> = texts.iter().map(|text| self.parts(body(text, self.reads_courtesies))).collect();
        let all: Vec<String> = parts
            .iter()
            .flatten()
            .flat_map(|(part, affirmative)| [part].into_iter().chain(affirmative))
            .cloned()
            .collect();
        let mut estimates = self
            .fits
            .estimates(&Vec::from_iter(&features(encoders, &all)?), f32::MIN)
            .into_iter()
            .map(|found| found.scores);
        let find = |parts: &Vec<(String, Option<String>)>| {
            let mut best = Vec::new();
            for (_, affirmative) in parts {
                let scores = estimates.next().unwrap_or_default();
                let without = affirmative.as_ref().and_then(|_| estimates.next());
                best.resize(scores.len(), 0.0f32);
                for (label, (best, score)) in best.iter_mut().zip(scores).enumerate() {
                    // A label that scores as well without the refusal is what is being refused.
                    if without.as_ref().is_none_or(|without| without[label] < score - 0.05) {
                        *best = best.max(score);
                    }
                }
            }
            let chances: Vec<f64> =
                best.into_iter().map(|score| self.calibration.apply(&signals(score))[0].exp()).collect();
            let labels = (0..chances.len()).filter(|&label| chances[label] > 0.5).collect();
            (Some(Value::Labels(labels)), chances.iter().map(|chance| chance.max(1.0 - chance)).product())
        };
        Ok(parts.iter().map(find).collect())
    }

    /// What is scored of a text. A refusal comes with its opposite.
    fn parts(&self, text: String) -> Vec<(String, Option<String>)> {
        let clauses =
            sentences(&text).into_iter().flat_map(|sentence| clauses(sentence, 2)).filter(|_| self.reads_clauses);
        let opposite = |clause| negation(clause).filter(|found| found.is_refusal).map(|found| found.affirmative);
        let mut parts: Vec<_> = clauses.map(|clause| (clause.to_owned(), opposite(clause))).collect();
        if parts.len() != 1 && parts.iter().all(|(_, opposite)| opposite.is_none()) {
            parts.push((text, None));
        }
        parts
    }
}

fn body(text: &str, keeps_courtesies: bool) -> String {
    if keeps_courtesies { without_quotes(text) } else { without_courtesies(&without_quotes(text)) }
}

fn features(encoders: &[&dyn TextEncoder], texts: &[String]) -> Result<Vec<Features>> {
    let mut all: Vec<Features> = texts.iter().map(|text| Features::lexical(std::slice::from_ref(text))).collect();
    let middle = (&encoders[encoders.len() - 1], Layer::Middle);
    for (encoder, layer) in encoders.iter().map(|encoder| (encoder, Layer::Last)).chain([middle]) {
        let vectors = encoder.embed(&Vec::from_iter(texts.iter().map(String::as_str)), layer)?;
        all.iter_mut().zip(vectors).for_each(|(features, vector)| features.states.push(vector));
    }
    Ok(all)
}

fn signals(score: f32) -> Vec<Vec<f32>> {
    vec![vec![score, 0.0], vec![0.0, 1.0]]
}
