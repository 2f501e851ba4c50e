//! Heads at growing depths, and the rule for stopping at an early one.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::head::{Head, Verdict};
use super::{Lesson, Observation};
use crate::answer::Reading;
use crate::error::Result;

/// The confidences at which an early head may be let answer. The lowest that is safe is taken.
const BARS: [f64; 4] = [0.9, 0.95, 0.98, 0.99];
/// Fewer left-out examples than this above a bar show nothing.
const LEAST_EVIDENCE: usize = 24;
/// The share of mistakes that is allowed above a bar.
const MOST_WRONG: f64 = 0.02;
/// The share of mistakes that is allowed there beyond those that the deep head makes too.
const MOST_LOST: f64 = 0.004;

/// How far a text is taken through the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Depth {
    Embedding,
    Shallow,
    Deep,
}

/// The heads of one question.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ladder {
    /// Each with the confidence that it needs.
    early: Vec<(Depth, Head, f64)>,
    deep: Head,
}

impl Depth {
    /// The states of an [`Observation`] that its head reads.
    fn states(self) -> Range<usize> {
        match self {
            Self::Embedding => 0..1,
            Self::Shallow => 1..2,
            Self::Deep => 1..6,
        }
    }

    /// The share of texts that it must settle to be worth asking, as the others pay for it in vain.
    fn break_even(self) -> f64 {
        if self == Self::Shallow { 0.5 } else { 0.05 }
    }

    fn reading(self) -> Reading {
        match self {
            Self::Embedding => Reading::Embedding,
            Self::Shallow => Reading::Shallow,
            Self::Deep => Reading::Deep,
        }
    }
}

impl Ladder {
    /// An early head is kept only if, on left-out examples, stopping at it loses next to nothing.
    pub(crate) fn fit(lesson: &Lesson) -> Self {
        let (deep, deep_verdicts) = Head::fit(lesson, Depth::Deep.states(), true);
        let deep_is_wrong: Vec<bool> =
            deep_verdicts.iter().map(|((_, class), found)| found.best().0 != *class).collect();
        let mut unsettled: Vec<usize> = (0..deep_verdicts.len()).collect();
        let mut early = Vec::new();
        for depth in [Depth::Embedding, Depth::Shallow] {
            let (head, verdicts) = Head::fit(lesson, depth.states(), false);
            let stops = |index: usize, bar| settles(verdicts[index].0.0, &verdicts[index].1, bar);
            let is_safe = |&bar: &f64| {
                let settled: Vec<usize> = unsettled.iter().copied().filter(|&index| stops(index, bar)).collect();
                let wrong = settled.iter().filter(|&&index| verdicts[index].1.best().0 != verdicts[index].0.1).count();
                let lost = wrong.saturating_sub(settled.iter().filter(|&&index| deep_is_wrong[index]).count());
                let count = settled.len() as f64;
                settled.len() >= LEAST_EVIDENCE
                    && count >= depth.break_even() * unsettled.len() as f64
                    && wrong as f64 <= MOST_WRONG * count
                    && lost as f64 <= MOST_LOST * count
            };
            if let Some(bar) = BARS.into_iter().find(is_safe) {
                unsettled.retain(|&index| !stops(index, bar));
                early.push((depth, head, bar));
            }
        }
        Self { early, deep }
    }

    /// Observes a text ever deeper, until a head settles it.
    pub(crate) fn climb(&self, mut observe: impl FnMut(Depth) -> Result<Observation>) -> Result<(Verdict, Reading)> {
        for (depth, head, bar) in &self.early {
            let text = observe(*depth)?;
            let verdict = head.judge(&text);
            if settles(&text, &verdict, *bar) {
                return Ok((verdict, depth.reading()));
            }
            if text.terms.has_negation {
                break;
            }
        }
        Ok((self.deep.judge(&observe(Depth::Deep)?), Depth::Deep.reading()))
    }
}

/// The early heads average over a text's tokens, and would overlook a "not" that the examples lack.
fn settles(text: &Observation, verdict: &Verdict, bar: f64) -> bool {
    !text.terms.has_negation && verdict.is_familiar && verdict.best().1 >= bar
}
