//! Lets a server answer probes.

use super::prepared::Engine;
use super::translate::{content, question, unprepared, without_each_fold};
use crate::HostError;
use crate::model::{ModelFailure, Question, unweighed};
use afsmc_engine::{self as engine, Progress, Served, Server, ServerQuestion};
use afsmc_runtime::table::{Probe, Trigger};
use afsmc_runtime::{Content, ProbeId, Table};

/// A probe that is ready for a server.
pub(super) struct Remote {
    question: ServerQuestion,
    /// The choice and threshold of each arm, for each state that asks the probe.
    decides: Vec<Vec<(usize, f64)>>,
}

impl Engine for Server {
    type Prepared = Remote;

    fn prepare(&self, table: &Table, id: ProbeId, progress: impl FnMut(Progress)) -> Result<Remote, HostError> {
        let arm = |&handler| match table.handlers[handler].trigger {
            Trigger::Choice(choice, threshold) => Some((choice as usize, threshold)),
            _ => None,
        };
        let askers = table.states.ids().filter(|&state| table.probe_of(state) == Some(id));
        let decides = askers.map(|state| table.handlers_of(state).iter().filter_map(arm).collect()).collect();
        let probe = &table.probes[id];
        let question = self.prepare(&question(probe), progress).map_err(|source| unprepared(probe, source))?;
        Ok(Remote { question, decides })
    }

    fn prepare_folds(
        &self,
        probe: &Probe,
        folds: &[Vec<usize>],
        mut progress: impl FnMut(Progress),
        mut test: impl FnMut(Remote, &[usize]) -> Result<(), HostError>,
    ) -> Result<(), HostError> {
        without_each_fold(probe, folds).try_for_each(|(part, fold)| {
            let question = self.prepare(&part, &mut progress).map_err(|source| unprepared(probe, source))?;
            test(Remote { question, decides: Vec::new() }, fold)
        })
    }

    fn answer(&self, remote: &Remote, question: &Question<'_>) -> Result<Content, ModelFailure> {
        let name = match self.ask(&remote.question, question.args, question.seed)? {
            Served::Answer { answer, ceiling } => {
                remote.check_arm_is_certain(&answer, ceiling)?;
                return Ok(content(question.probe, answer));
            }
            Served::Unweighed(index) => question.probe.choices[index].name.clone(),
            Served::Stray(text) => text,
        };
        Ok(unweighed(name))
    }
}

impl Remote {
    /// The confidence is a lower bound, so an arm that it might fall short of is not taken. That must
    /// not hand the answer to a laxer arm for the same choice.
    fn check_arm_is_certain(&self, answer: &engine::Answer, ceiling: f64) -> Result<(), ModelFailure> {
        let &engine::Answer::Choice { index, confidence, .. } = answer else { return Ok(()) };
        for arms in &self.decides {
            let thresholds = || arms.iter().filter(|&&(choice, _)| choice == index).map(|&(_, threshold)| threshold);
            let in_doubt = thresholds().find(|&threshold| confidence < threshold && threshold <= ceiling);
            if let Some(threshold) = in_doubt.filter(|_| thresholds().any(|threshold| threshold <= confidence)) {
                let reason = format!("the server lists too few tokens to tell whether it is {threshold} sure");
                return Err(ModelFailure::Question(reason));
            }
        }
        Ok(())
    }
}
