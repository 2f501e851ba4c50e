//! The figures of an evaluation.

use super::bound::{answers_to_show, at_least};
use super::{Comparison, Trial};
use afsmc_runtime::table::{Probe, Trigger};
use afsmc_runtime::{Content, ProbeId, Table, Value};
use serde::Serialize;
use std::collections::{BTreeMap, HashSet};

const MOST_MISTAKES: usize = 10;
/// Where the bands of confidence meet.
const BAND_EDGES: [f64; 8] = [0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0];

/// How a probe did on labelled examples. Shares are from 0 to 1, and are absent where nothing was counted.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The probe's name.
    pub probe: String,
    /// The model's spec.
    pub model: String,
    /// Into how many parts the probe's own examples were split, if they were cross-validated.
    pub folds: Option<usize>,
    /// How many examples were asked about.
    pub examples: usize,
    /// How many of them are labelled "none of these".
    pub out_of_scope: usize,
    /// How many of them the probe was also fitted on, which flatters it.
    pub seen: usize,
    /// Of those labelled with a choice or a value, the share for which it won, however unsure.
    pub accuracy: Option<f64>,
    /// For a probe that gives a value: the F1 score of the values, or of a list's items.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub f1: Option<f64>,
    /// The choices' names.
    pub choices: Vec<String>,
    /// Counts by label, then by winner. The last row is for "none of these", and the last column
    /// for answers that named no choice. Empty for a probe that gives a value.
    pub confusion: Vec<Vec<usize>>,
    /// How many were found unlike every example. No threshold accepts them.
    pub unlike: usize,
    /// Why the model failed, and how often.
    pub errors: BTreeMap<String, usize>,
    /// The wrong answers that were surest.
    pub mistakes: Vec<Mistake>,
    /// Confidence beside accuracy, for the answers that some threshold accepts.
    pub calibration: Vec<Band>,
    /// The mean gap between the two.
    pub calibration_error: Option<f64>,
    /// Every hundredth from 0 to 0.99, and the machine's own.
    pub thresholds: Vec<Threshold>,
    /// The threshold for the precision that was asked for.
    pub advice: Advice,
    /// How many answers each reading gave.
    pub readings: BTreeMap<String, usize>,
    /// The median time of an answer, in milliseconds.
    pub median_ms: f64,
    /// The 95th percentile of the same.
    pub p95_ms: f64,
    /// What has changed since an earlier report, if one was given.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared: Option<Comparison>,
}

/// A wrong answer.
#[derive(Clone, Debug, Serialize)]
pub struct Mistake {
    /// The example's arguments.
    pub args: Vec<String>,
    /// Its label; absent for "none of these".
    pub label: Option<String>,
    /// What won.
    pub choice: String,
    /// How sure the probe was.
    pub confidence: f64,
}

/// The answers within a range of confidence.
#[derive(Clone, Debug, Serialize)]
pub struct Band {
    /// The range's start.
    pub from: f64,
    /// Its end, which only the last band includes.
    pub to: f64,
    /// How many answers.
    pub count: usize,
    /// Their mean confidence.
    pub confidence: f64,
    /// The share that were right.
    pub right: f64,
}

/// What one threshold lets through.
#[derive(Clone, Debug, Serialize)]
pub struct Threshold {
    /// The least confidence.
    pub threshold: f64,
    /// Whether an arm of the machine has it.
    pub in_machine: bool,
    /// The share of all examples that it accepts.
    pub accepted: f64,
    /// The share of those that are right.
    pub right: Option<f64>,
    /// What that share is at least, with 95% confidence.
    pub right_at_least: f64,
    /// The share of the examples labelled "none of these" that it accepts.
    pub out_of_scope_accepted: Option<f64>,
}

/// The threshold to use for a precision.
#[derive(Clone, Debug, Serialize)]
pub struct Advice {
    /// The share of accepted answers that are to be right.
    pub precision: f64,
    /// The lowest threshold that is shown to reach it, if any is.
    pub threshold: Option<f64>,
    /// How many accepted answers, all right, it takes to show that.
    pub answers_needed: usize,
}

/// An answer that some threshold accepts.
struct Pick<'a> {
    trial: &'a Trial,
    name: String,
    confidence: f64,
    is_right: bool,
}

impl Evaluation {
    pub(super) fn new(
        (table, id): (&Table, ProbeId),
        model: String,
        folds: Option<usize>,
        trials: &[Trial],
        precision: f64,
    ) -> Self {
        let probe = &table.probes[id];
        let none = probe.choices.len();
        let mut confusion = vec![vec![0; none + 1]; none + 1];
        let (mut picks, mut readings, mut errors, mut unlikes) = (Vec::new(), BTreeMap::new(), BTreeMap::new(), 0);
        for trial in trials {
            let (label, mut winner) = (trial.example.choice.map_or(none, |choice| choice as usize), None);
            match &trial.content {
                &Content::Choice { ref name, confidence, unlike, ref reading, .. } => {
                    winner = probe.choice_named(name);
                    reading.iter().for_each(|reading| *readings.entry(reading.clone()).or_default() += 1);
                    unlikes += usize::from(unlike);
                    let pick = Pick { trial, name: name.clone(), confidence, is_right: winner == Some(label) };
                    picks.extend(Some(pick).filter(|_| winner.is_some() && !unlike));
                }
                &Content::Value { value: Some(ref value), confidence } => {
                    let is_right = trial.example.value.as_ref() == Some(value);
                    picks.push(Pick { trial, name: shown(table, probe, value), confidence, is_right });
                }
                Content::Error(reason) => *errors.entry(reason.clone()).or_default() += 1,
                _ => {}
            }
            confusion[label][winner.unwrap_or(none)] += 1;
        }
        picks.sort_by(|a, b| b.confidence.total_cmp(&a.confidence));

        let out_of_scope = trials.iter().filter(|trial| trial.is_out_of_scope()).count();
        let gives_value = probe.signature.result.is_some();
        let right = match gives_value {
            true => picks.iter().filter(|pick| pick.is_right).count(),
            false => (0..none).map(|choice| confusion[choice][choice]).sum(),
        };
        let thresholds = thresholds(&picks, &arm_thresholds(table, id), trials.len(), out_of_scope);
        let reached = thresholds.iter().find(|row| row.right_at_least >= precision);
        let calibration = bands(&picks);
        let gaps: f64 = calibration.iter().map(|band| band.count as f64 * (band.confidence - band.right).abs()).sum();
        let fitted: HashSet<_> = probe.examples.iter().filter(|_| folds.is_none()).map(|own| &own.args).collect();
        let mut times: Vec<f64> = trials.iter().filter_map(|trial| trial.ms).collect();
        times.sort_by(f64::total_cmp);
        let percentile = |percent: usize| times.get(times.len() * percent / 100).copied().unwrap_or(0.0);
        Self {
            probe: probe.signature.name.clone(),
            model,
            folds,
            examples: trials.len(),
            out_of_scope,
            seen: trials.iter().filter(|trial| fitted.contains(&trial.example.args)).count(),
            accuracy: share(right, trials.len() - out_of_scope),
            choices: probe.choices.iter().map(|choice| choice.name.clone()).collect(),
            confusion: if gives_value { Vec::new() } else { confusion },
            unlike: unlikes,
            errors,
            mistakes: picks
                .iter()
                .filter(|pick| !pick.is_right)
                .take(MOST_MISTAKES)
                .map(|pick| pick.mistake(table, probe))
                .collect(),
            calibration,
            calibration_error: (!picks.is_empty()).then(|| gaps / picks.len() as f64),
            advice: Advice {
                precision,
                threshold: reached.map(|row| row.threshold),
                answers_needed: answers_to_show(precision),
            },
            thresholds,
            readings,
            median_ms: percentile(50),
            p95_ms: percentile(95),
            f1: gives_value.then(|| f1(trials)).flatten(),
            compared: None,
        }
    }
}

impl Pick<'_> {
    fn mistake(&self, table: &Table, probe: &Probe) -> Mistake {
        let value = || self.trial.example.value.as_ref().map(|value| shown(table, probe, value));
        Mistake {
            args: self.trial.example.args.clone(),
            label: self.trial.example.choice.map(|choice| probe.choices[choice as usize].name.clone()).or_else(value),
            choice: self.name.clone(),
            confidence: self.confidence,
        }
    }
}

impl Trial {
    fn is_out_of_scope(&self) -> bool {
        self.example.choice.is_none() && self.example.value.is_none()
    }
}

fn shown(table: &Table, probe: &Probe, value: &Value) -> String {
    probe.signature.result.as_ref().map_or(String::new(), |ty| table.show(value, ty).plain().to_string())
}

/// Over all the values that were wanted or found, however unsure. Each item of a list counts as one.
fn f1(trials: &[Trial]) -> Option<f64> {
    fn items(value: &Option<Value>) -> Vec<&Value> {
        if let Some(Value::List(list)) = value { list.iter().collect() } else { value.iter().collect() }
    }
    let (mut both, mut either) = (0, 0);
    for Trial { example, content, .. } in trials {
        let found = if let Content::Value { value, .. } = content { items(value) } else { Vec::new() };
        let wanted = items(&example.value);
        both += found.iter().filter(|item| wanted.contains(item)).count();
        either += found.len() + wanted.len();
    }
    share(2 * both, either)
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

fn arm_thresholds(table: &Table, probe: ProbeId) -> Vec<f64> {
    let own = table.handlers.iter().filter(|handler| table.probe_of(handler.source) == Some(probe));
    own.filter_map(|arm| {
        if let Trigger::Choice(_, threshold) | Trigger::Value(_, threshold) = arm.trigger {
            Some(threshold)
        } else {
            None
        }
    })
    .collect()
}

/// `picks` are sorted, the surest first.
fn thresholds(picks: &[Pick], in_machine: &[f64], examples: usize, out_of_scope: usize) -> Vec<Threshold> {
    let mut all: Vec<f64> =
        (0..100).map(|percent| f64::from(percent) / 100.0).chain(in_machine.iter().copied()).collect();
    all.sort_by(f64::total_cmp);
    all.dedup();
    let row = |threshold: f64| {
        let accepted = &picks[..picks.partition_point(|pick| pick.confidence >= threshold)];
        let right = accepted.iter().filter(|pick| pick.is_right).count();
        let strays = accepted.iter().filter(|pick| pick.trial.is_out_of_scope()).count();
        Threshold {
            threshold,
            in_machine: in_machine.contains(&threshold),
            accepted: share(accepted.len(), examples).unwrap_or(0.0),
            right: share(right, accepted.len()),
            right_at_least: at_least(right, accepted.len()),
            out_of_scope_accepted: share(strays, out_of_scope),
        }
    };
    all.into_iter().map(row).collect()
}

fn bands(picks: &[Pick]) -> Vec<Band> {
    let band = |&[from, to]: &[f64; 2]| {
        let is_inside = |pick: &&Pick| from <= pick.confidence && (pick.confidence < to || to == 1.0);
        let inside: Vec<&Pick> = picks.iter().filter(is_inside).collect();
        let right = share(inside.iter().filter(|pick| pick.is_right).count(), inside.len())?;
        let confidence = inside.iter().map(|pick| pick.confidence).sum::<f64>() / inside.len() as f64;
        Some(Band { from, to, count: inside.len(), confidence, right })
    };
    BAND_EDGES.array_windows().filter_map(band).collect()
}
