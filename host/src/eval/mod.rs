//! How good a probe is on labelled examples.

mod bound;
mod comparison;
mod report;

pub use comparison::{Baseline, Change, Comparison};
pub use report::{Advice, Band, Evaluation, Mistake, Threshold};

use crate::model::{Exam, Trial, examine_with};
use crate::{HostError, ModelChoice};
use afsmc_engine::{LoadOptions, Progress};
use afsmc_runtime::table::{Example, Probe};
use afsmc_runtime::{ProbeId, Table};

/// Into how many parts a probe's own examples are split.
const FOLDS: usize = 5;

/// A probe of a machine, to be measured.
pub struct Evaluator<'a> {
    table: &'a Table,
    id: ProbeId,
}

impl<'a> Evaluator<'a> {
    /// The probe with this name. If only one has choices or gives a value, it needs none.
    pub fn new(table: &'a Table, name: Option<&str>) -> Result<Self, HostError> {
        let measurable = || table.probes.entries().filter(|(_, probe)| probe.max_tokens.is_none());
        let named = measurable().filter(|(_, probe)| name.is_none_or(|name| probe.signature.name == name));
        let &[(id, _)] = named.collect::<Vec<_>>().as_slice() else {
            let names: Vec<_> = measurable().map(|(_, probe)| probe.signature.name.as_str()).collect();
            return Err(HostError::Evaluation {
                flaw: name.map_or("name a probe with `--probe`".into(), |name| {
                    format!("no probe `{name}` has choices or gives a value")
                }),
                advice: match names.as_slice() {
                    [] => "only a probe with choices or a value can be measured, and this machine has none".into(),
                    names => format!("the probes with choices or values are: {}", names.join(", ")),
                },
            });
        };
        Ok(Self { table, id })
    }

    /// The probe.
    pub fn probe(&self) -> &'a Probe {
        &self.table.probes[self.id]
    }

    /// Asks the probe about `data`, or with none cross-validates its own examples. The report
    /// names the threshold at which a share `precision` of the accepted answers are right.
    ///
    /// `progress` is as for [`crate::Models::load`], and also hears of the answers.
    pub fn run<Hear: FnMut(Progress)>(
        &self,
        data: Option<&[Example]>,
        precision: f64,
        (models, options): (&[ModelChoice], &LoadOptions),
        mut progress: impl FnMut(&str) -> Hear,
    ) -> Result<Evaluation, HostError> {
        let probe = self.probe();
        let folds = folds(probe);
        if data.is_none() && folds.len() < 2 {
            return Err(HostError::Evaluation {
                flaw: format!("`{}` has no examples to cross-validate", probe.signature.name),
                advice: "give labelled texts with `--data FILE`, or add `like` or `examples` to the probe".into(),
            });
        }
        let total = data.unwrap_or(&probe.examples).len() as u64;
        let (mut trials, mut hear) = (Vec::new(), progress(&probe.signature.name));
        let mut answered = |trial| {
            trials.push(trial);
            hear(Progress::Answering { done: trials.len() as u64, total });
        };
        let exam = data.map_or(Exam::Folds(&folds), Exam::Data);
        let model = examine_with((models, options), (self.table, self.id), exam, progress, &mut answered)?;
        let folds = data.is_none().then_some(folds.len());
        Ok(Evaluation::new((self.table, self.id), model, folds, &trials, precision))
    }
}

/// The places of a probe's examples, dealt out so that each fold gets its share of each choice.
/// Repeats of a text stay together, or one would give the other away.
fn folds(probe: &Probe) -> Vec<Vec<usize>> {
    let key = |&place: &usize| {
        let Example { args, choice, value } = &probe.examples[place];
        (choice.map(|choice| &probe.choices[choice as usize].name), value.is_some(), args)
    };
    let mut places: Vec<usize> = (0..probe.examples.len()).collect();
    places.sort_by_key(key);
    let mut folds = vec![Vec::new(); FOLDS];
    for (turn, repeats) in places.chunk_by(|a, b| key(a) == key(b)).enumerate() {
        folds[turn % FOLDS].extend(repeats);
    }
    folds.iter_mut().for_each(|fold| fold.sort_unstable());
    folds.retain(|fold| !fold.is_empty());
    folds
}
