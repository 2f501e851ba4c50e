//! Heads at growing depths, and the rule for stopping at an early one.

use serde::{Deserialize, Serialize};

use super::TrainingSet;
use super::head::{Head, Prediction};
use crate::answer::Reading;
use crate::features::{FeatureExtractor, Features, Stage};
use afsmc_engine_base::Result;

/// The confidences at which an early head may be let answer. The lowest that is safe is taken.
const BARS: [f64; 4] = [0.9, 0.95, 0.98, 0.99];
/// Fewer left-out examples than this above a bar show nothing.
const LEAST_EVIDENCE: usize = 24;
/// The share of mistakes that is allowed above a bar.
const MOST_WRONG: f64 = 0.02;
/// The share of mistakes that is allowed there beyond those that the deep head makes too.
const MOST_LOST: f64 = 0.004;

/// The heads of one question.
#[derive(Serialize, Deserialize)]
pub struct Cascade {
    /// Each with the confidence that it needs.
    early: Vec<(Stage, Head, f64)>,
    last: (Stage, Head),
    /// The share of the examples that the last head gets right when each is left out.
    pub accuracy: f64,
}

impl Cascade {
    /// An early head is kept only if, on left-out examples, stopping at it loses next to nothing.
    pub(super) fn fit(training: &TrainingSet, stages: &[Stage]) -> Self {
        let (last, earlier) = stages.split_last().expect("an extractor has a stage");
        let (deep, deep_predictions) = Head::fit(training, last.states.clone(), true);
        let deep_is_wrong: Vec<bool> =
            deep_predictions.iter().map(|((_, class), found)| found.best().0 != *class).collect();
        let mut unsettled: Vec<usize> = (0..deep_predictions.len()).collect();
        let mut early = Vec::new();
        for stage in earlier {
            let (head, predictions) = Head::fit(training, stage.states.clone(), false);
            let stops = |index: usize, bar| settles(predictions[index].0.0, &predictions[index].1, bar);
            let is_safe = |&bar: &f64| {
                let settled: Vec<usize> = unsettled.iter().copied().filter(|&index| stops(index, bar)).collect();
                let wrong =
                    settled.iter().filter(|&&index| predictions[index].1.best().0 != predictions[index].0.1).count();
                let lost = wrong.saturating_sub(settled.iter().filter(|&&index| deep_is_wrong[index]).count());
                let count = settled.len() as f64;
                settled.len() >= LEAST_EVIDENCE
                    && count >= stage.break_even * unsettled.len() as f64
                    && wrong as f64 <= MOST_WRONG * count
                    && lost as f64 <= MOST_LOST * count
            };
            if let Some(bar) = BARS.into_iter().find(is_safe) {
                unsettled.retain(|&index| !stops(index, bar));
                tracing::debug!(reading = stage.reading.name(), bar, left = unsettled.len(), "an early stage is kept");
                early.push((stage.clone(), head, bar));
            }
        }
        let accuracy = deep_is_wrong.iter().filter(|&&is_wrong| !is_wrong).count() as f64 / deep_is_wrong.len() as f64;
        Self { early, last: (last.clone(), deep), accuracy }
    }

    /// Takes each text ever further, until a head settles it. Those that reach a stage go through it together.
    pub fn classify(
        &self,
        extractor: &mut dyn FeatureExtractor,
        texts: &[&[String]],
    ) -> Result<Vec<(Prediction, Reading)>> {
        let mut extract = |places: &[usize], stage| {
            let texts: Vec<_> = places.iter().map(|&place| texts[place]).collect();
            if texts.is_empty() { Ok(Vec::new()) } else { extractor.extract(&texts, stage) }
        };
        let (mut found, mut open, mut negated) = (Vec::new(), Vec::from_iter(0..texts.len()), Vec::new());
        for (stage, head, bar) in &self.early {
            for (text, place) in extract(&open, stage)?.into_iter().zip(std::mem::take(&mut open)) {
                match head.predict(&text) {
                    prediction if settles(&text, &prediction, *bar) => found.push((place, (prediction, stage.reading))),
                    _ if text.terms.has_negation => negated.push(place),
                    _ => open.push(place),
                }
            }
        }
        let (stage, head) = &self.last;
        open.extend(negated);
        let last = extract(&open, stage)?.into_iter().map(|text| (head.predict(&text), stage.reading));
        found.extend(open.into_iter().zip(last));
        found.sort_by_key(|&(place, _)| place);
        Ok(found.into_iter().map(|(_, reading)| reading).collect())
    }
}

/// The early heads average over a text's tokens, and would overlook a "not" that the examples lack.
fn settles(text: &Features, prediction: &Prediction, bar: f64) -> bool {
    !text.terms.has_negation && prediction.is_familiar && prediction.best().1 >= bar
}
