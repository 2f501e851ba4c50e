//! What has changed since an earlier evaluation.

use super::Evaluation;
use crate::HostError;
use serde::{Deserialize, Serialize};
use std::path::Path;

/// What is read of an earlier report, as `afsmc eval --format json` printed it.
#[derive(Debug, Deserialize)]
pub struct Baseline {
    probe: String,
    examples: usize,
    accuracy: Option<f64>,
    #[serde(default)]
    f1: Option<f64>,
    choices: Vec<String>,
    confusion: Vec<Vec<usize>>,
    thresholds: Vec<BaselineThreshold>,
}

#[derive(Debug, Deserialize)]
struct BaselineThreshold {
    threshold: f64,
    accepted: f64,
    right: Option<f64>,
}

/// Two evaluations side by side.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// How many examples the earlier one asked about.
    pub examples: usize,
    /// The main shares, and then those of the choices whose own share of right answers has changed, the worst first.
    pub changes: Vec<Change>,
}

/// One share, then and now.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// What it is a share of.
    pub figure: String,
    /// In the earlier report.
    pub before: f64,
    /// In this one.
    pub after: f64,
}

impl Baseline {
    /// Reads a report on the probe of this name.
    pub fn read(path: &Path, probe: &str) -> Result<Self, HostError> {
        let bytes = std::fs::read(path).map_err(|source| HostError::Read { path: path.into(), source })?;
        let refusal = |flaw: String| HostError::Evaluation {
            flaw: format!("`{}` {flaw}", path.display()),
            advice: format!("save one with `afsmc eval FILE --probe {probe} --format json > REPORT`"),
        };
        let json = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let report: Self = serde_json::from_slice(json).map_err(|cause| refusal(format!("is no report: {cause}")))?;
        if report.probe == probe { Ok(report) } else { Err(refusal(format!("is a report on `{}`", report.probe))) }
    }

    /// How `now` differs.
    pub fn compare(&self, now: &Evaluation) -> Comparison {
        let change = |figure: String, before: Option<f64>, after: Option<f64>| {
            Some(Change { figure, before: before?, after: after? })
        };
        let mut changes = Vec::from_iter(change("accuracy".into(), self.accuracy, now.accuracy));
        changes.extend(change("F1".into(), self.f1, now.f1));
        for row in now.thresholds.iter().filter(|row| row.in_machine) {
            let earlier = self.thresholds.iter().find(|earlier| earlier.threshold == row.threshold);
            changes.extend(change(
                format!("accepted at {}", row.threshold),
                earlier.map(|row| row.accepted),
                Some(row.accepted),
            ));
            changes.extend(change(format!("right at {}", row.threshold), earlier.and_then(|row| row.right), row.right));
        }
        let recall = |choices: &[String], confusion: &[Vec<usize>], name: &String| {
            let place = choices.iter().position(|choice| choice == name)?;
            let total = confusion.get(place)?.iter().map(|&count| count as f64).sum::<f64>();
            Some(*confusion[place].get(place)? as f64 / total).filter(|_| total > 0.0)
        };
        let of_choice = |name| {
            change(
                format!("choice {name}"),
                recall(&self.choices, &self.confusion, name),
                recall(&now.choices, &now.confusion, name),
            )
        };
        let mut of_choices =
            Vec::from_iter(now.choices.iter().filter_map(of_choice).filter(|change| change.before != change.after));
        of_choices.sort_by(|a, b| (a.after - a.before).total_cmp(&(b.after - b.before)));
        changes.extend(of_choices);
        Comparison { examples: self.examples, changes }
    }
}
