//! Which number or which words of a text are its value, by their own states and their neighbours'.

use std::ops::Range;

use afsmc_engine_base::{Progress, Result};
use serde::{Deserialize, Serialize};

use super::mentions::Mentions;
use crate::answer::Value;
use crate::embedding::TextEncoder;
use crate::features::Features;
use crate::fit::{Calibration, GROUP, HeldOut, Kernel, Prior, Ridge, Scaling, Target, add_scaled};
use crate::question::Reply;

/// For the sum of a candidate's scores, and less the number of them.
const PRIORS: [Prior; 2] = [Prior { mean: 12.0, deviation: 6.0 }, Prior { mean: 4.0, deviation: 3.0 }];
/// The most examples that are learned from, with a value and without.
const MOST_EXAMPLES: [usize; 2] = [600, 1200];
/// A first fit has this many of the words that are no value, and the second also as many of those that it got most wrong.
const NEGATIVES: usize = 600;
/// No piece begins or ends with a word below this score.
const LEAST_SCORE: f32 = 0.1;
const STRIDE: usize = 64;

#[derive(Serialize, Deserialize)]
pub(super) struct Tagger {
    ridge: Ridge,
    calibration: Calibration,
    /// The most words in a piece.
    longest: usize,
}

/// A value that a text may hold, as a run of units: of its numbers, or else of its words.
type Candidate = (Range<usize>, Option<Value>);

impl Tagger {
    /// Nothing, if no example's value is in its text.
    pub(super) fn fit(
        reply: &Reply,
        examples: &[(String, &Option<Value>)],
        encoder: &dyn TextEncoder,
        progress: &mut dyn FnMut(Progress),
    ) -> Result<Option<Self>> {
        let located = examples.iter().filter_map(|(text, value)| {
            let mentions = Mentions::new(text, reply);
            let units = value.as_ref().map_or(Some(0..0), |value| locate(&mentions, value))?;
            mentions.numbers.as_ref().is_none_or(|numbers| !numbers.is_empty()).then_some((mentions, units))
        });
        let (with, without): (Vec<_>, Vec<_>) = located.partition(|(_, units)| !units.is_empty());
        if with.is_empty() {
            return Ok(None);
        }
        let longest = 2 + 2 * with.iter().map(|(_, units)| units.len()).max().unwrap_or(0);
        let (texts, wanted): (Vec<_>, Vec<_>) =
            spread(with, MOST_EXAMPLES[0]).chain(spread(without, MOST_EXAMPLES[1])).unzip();
        let mut features = Vec::new();
        for chunk in texts.chunks(STRIDE) {
            progress(Progress::Fitting { done: features.len() as u64, total: texts.len() as u64 });
            features.extend(unit_features(encoder, chunk)?);
        }
        // Each unit of each text, with the text's place.
        let mut units: Vec<(usize, Target)> = Vec::new();
        for (text, (features, wanted)) in features.iter().zip(&wanted).enumerate() {
            units.extend(
                features
                    .iter()
                    .enumerate()
                    .map(|(unit, features)| (text, (features, vec![f32::from(wanted.contains(&unit))]))),
            );
        }
        let (ridge, scores) = fit_to_hardest(&units);

        let (mut cases, mut rest) = (Vec::new(), &scores[..]);
        for ((mentions, features), wanted) in texts.iter().zip(&features).zip(wanted) {
            let own;
            (own, rest) = rest.split_at(features.len());
            let mut all: Vec<_> = candidates(mentions, own, longest).into_iter().map(|(units, _)| units).collect();
            all.retain(|units| *units != wanted);
            all.extend((!wanted.is_empty()).then_some(0..0));
            let signals = [wanted].into_iter().chain(all).map(|units| signals(own, units)).collect();
            cases.push(HeldOut { signals, class: 0, weight: 1.0 });
        }
        cases.retain(|case| case.signals.len() > 1);
        progress(Progress::Fitting { done: texts.len() as u64, total: texts.len() as u64 });
        Ok(Some(Self { ridge, calibration: Calibration::fit(&cases, &PRIORS), longest }))
    }

    pub(super) fn find(&self, encoder: &dyn TextEncoder, texts: &[Mentions]) -> Result<Vec<(Option<Value>, f64)>> {
        let find = |(mentions, features): (&Mentions, Vec<Features>)| {
            let scores: Vec<f32> = self
                .ridge
                .estimates(&Vec::from_iter(&features), f32::MIN)
                .iter()
                .map(|found| found.scores[0])
                .collect();
            let all = candidates(mentions, &scores, self.longest);
            let signals: Vec<_> = all
                .iter()
                .map(|(units, _)| units.clone())
                .chain(Some(0..0))
                .map(|units| signals(&scores, units))
                .collect();
            let chances: Vec<f64> = self.calibration.apply(&signals).into_iter().map(f64::exp).collect();
            let typed = all.iter().zip(&chances).filter_map(|((_, value), chance)| Some((value.as_ref()?, chance)));
            let Some((best, _)) = typed.clone().max_by(|a, b| a.1.total_cmp(b.1)) else { return (None, 0.0) };
            // A value that is named twice has both chances.
            let chance = typed.filter(|(value, _)| *value == best).map(|(_, chance)| chance).sum::<f64>().min(1.0);
            if chance < chances[all.len()] { (None, 0.0) } else { (Some(best.clone()), chance) }
        };
        Ok(texts.iter().zip(unit_features(encoder, texts)?).map(find).collect())
    }
}

/// At most `most` of `all`, from all over it.
fn spread<T>(all: Vec<T>, most: usize) -> impl Iterator<Item = T> {
    let step = all.len().div_ceil(most).max(1);
    all.into_iter().step_by(step)
}

/// The units that are an example's value.
fn locate(mentions: &Mentions, value: &Value) -> Option<Range<usize>> {
    match (&mentions.numbers, value) {
        (Some(numbers), _) => {
            numbers.iter().position(|(_, own)| own.as_ref() == Some(value)).map(|unit| unit..unit + 1)
        }
        (None, Value::Span(piece)) => mentions.text.match_indices(piece.trim()).find_map(|(start, piece)| {
            let first = mentions.words.iter().position(|word| word.start == start)?;
            Some(first..1 + mentions.words.iter().position(|word| word.end == start + piece.len())?)
        }),
        _ => None,
    }
}

/// For each text, the features of each of its units.
fn unit_features(encoder: &dyn TextEncoder, texts: &[Mentions]) -> Result<Vec<Vec<Features>>> {
    // A text without a number needs no pass.
    let is_needed =
        |mentions: &&Mentions| mentions.numbers.as_ref().map_or(!mentions.words.is_empty(), |all| !all.is_empty());
    let words = texts
        .iter()
        .filter(is_needed)
        .map(|mentions| mentions.words.iter().map(|word| &mentions.text[word.clone()]).collect());
    let mut encoded = encoder.word_states(&words.collect::<Vec<_>>())?.into_iter();
    let features = |mentions: &Mentions| {
        let Some(states) = Some(mentions).filter(is_needed).and_then(|_| encoded.next()) else { return Vec::new() };
        let unit = |words: Range<usize>| {
            let mut own = vec![0.0; states[0][0].len()];
            states[words.clone()]
                .iter()
                .for_each(|[state, ..]| add_scaled(&mut own, (words.len() as f32).recip(), state));
            Features {
                states: vec![own, states[words.start][1].clone(), states[words.end - 1][2].clone()],
                ..Features::default()
            }
        };
        match &mentions.numbers {
            Some(numbers) => numbers.iter().map(|(words, _)| unit(words.clone())).collect(),
            None => (0..states.len()).map(|word| unit(word..word + 1)).collect(),
        }
    };
    Ok(texts.iter().map(features).collect())
}

/// Fits all the units that are a value and the hardest of the rest. Also scores each unit without its own text.
fn fit_to_hardest(units: &[(usize, Target)]) -> (Ridge, Vec<f32>) {
    let (positives, negatives): (Vec<usize>, Vec<usize>) = (0..units.len()).partition(|&unit| units[unit].1.1[0] > 0.0);
    // Centring would take away all that the values have in common, if there is nothing else.
    let scaling = if negatives.len() < positives.len() / 2 + 1 { Scaling::None } else { Scaling::Centred };
    let kernel =
        Kernel { states: vec![(0, 0.6), (1, 0.2), (2, 0.2)], scaling, gamma: Some(1.0), terms: 0.0, penalty: 0.05 };
    let mut chosen: Vec<usize> =
        spread(positives, GROUP - 2 * NEGATIVES).chain(spread(negatives.clone(), NEGATIVES)).collect();
    let targets = |chosen: &[usize]| chosen.iter().map(|&unit| &units[unit].1).collect::<Vec<_>>();
    let score_all = |ridge: &Ridge| {
        let estimates =
            ridge.estimates(&units.iter().map(|(_, (features, _))| *features).collect::<Vec<_>>(), f32::MIN);
        estimates.into_iter().map(|estimate| estimate.scores[0]).collect::<Vec<f32>>()
    };
    if negatives.len() > NEGATIVES {
        let (scores, mut hardest) = (score_all(&Ridge::fit(kernel.clone(), &targets(&chosen))), negatives);
        hardest.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        chosen.extend(&hardest[..NEGATIVES]);
    }
    chosen.sort_unstable();
    chosen.dedup();
    let (targets, places) = (targets(&chosen), Vec::from_iter(0..chosen.len()));
    let ridge = Ridge::fit(kernel, &targets);
    let mut scores = score_all(&ridge);
    for of_text in places.chunk_by(|&a, &b| units[chosen[a]].0 == units[chosen[b]].0) {
        for (&place, estimate) in of_text.iter().zip(ridge.leave_out(&targets, of_text)) {
            scores[chosen[place]] = estimate.scores[0];
        }
    }
    (ridge, scores)
}

fn candidates(mentions: &Mentions, scores: &[f32], longest: usize) -> Vec<Candidate> {
    if let Some(numbers) = &mentions.numbers {
        return numbers.iter().enumerate().map(|(unit, (_, value))| (unit..unit + 1, value.clone())).collect();
    }
    let is_edge = |word: usize| scores[word] >= LEAST_SCORE;
    let ends = |first: usize| {
        (first..scores.len().min(first + longest)).filter(|&last| is_edge(last)).map(move |last| first..last + 1)
    };
    // A piece keeps to one line, so it is in the message exactly as here.
    let runs = (0..scores.len())
        .filter(|&first| is_edge(first))
        .flat_map(ends)
        .filter(|words| !mentions.piece(words.clone()).contains('\n'));
    runs.map(|words| (words.clone(), Some(Value::Span(mentions.piece(words).into())))).collect()
}

fn signals(scores: &[f32], units: Range<usize>) -> Vec<f32> {
    vec![scores[units.clone()].iter().sum(), -(units.len() as f32)]
}
