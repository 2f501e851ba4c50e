//! Lets afsmc's own engine answer probes: by its encoders, its language model or a chat server.

use super::prepared::{Answerer, Hearing};
use super::translate::{content, question, unprepared};
use crate::HostError;
use crate::model::{ModelFailure, Question, unweighed};
use afsmc_engine::{Answer, Asked, Engine, EngineError, PreparedProbe, Served};
use afsmc_runtime::table::Trigger;
use afsmc_runtime::{Content, ProbeId, Table};

/// A probe that the engine has prepared.
pub(super) struct Fitted {
    probe: PreparedProbe,
    /// The choice and threshold of each arm, for each state that asks the probe.
    decides: Vec<Vec<(usize, f64)>>,
}

impl Answerer for Engine {
    type Prepared = Fitted;

    fn prepare(&self, table: &Table, id: ProbeId, hear: Hearing) -> Result<Fitted, HostError> {
        let arm = |&handler| match table.handlers[handler].trigger {
            Trigger::Choice(choice, threshold) => Some((choice as usize, threshold)),
            _ => None,
        };
        let askers = table.states.ids().filter(|&state| table.probe_of(state) == Some(id));
        let decides = askers.map(|state| table.handlers_of(state).iter().filter_map(arm).collect()).collect();
        let probe = self.prepare(&question(table, id), hear).map_err(|source| unprepared(&table.probes[id], source))?;
        Ok(Fitted { probe, decides })
    }

    fn prepare_folds(
        &self,
        (table, id): (&Table, ProbeId),
        folds: &[Vec<usize>],
        hear: Hearing,
        mut test: impl FnMut(Fitted, &[usize]) -> Result<(), HostError>,
    ) -> Result<(), HostError> {
        let test = |probe, fold: &[usize]| test(Fitted { probe, decides: Vec::new() }, fold);
        self.prepare_folds(&question(table, id), folds, hear, test).map_err(|failure| match failure {
            HostError::Engine(source) => unprepared(&table.probes[id], source),
            other => other,
        })
    }

    fn answer_all(&self, all: &[(&Fitted, &Question<'_>)]) -> Vec<Result<Content, ModelFailure>> {
        let replies = self.ask_all(&Vec::from_iter(all.iter().map(|(fitted, question)| fitted.asked(question))));
        all.iter().zip(replies).map(|((fitted, question), reply)| fitted.content(question, reply)).collect()
    }
}

impl Fitted {
    pub(super) fn asked<'a>(&'a self, question: &Question<'a>) -> Asked<'a> {
        Asked { probe: &self.probe, args: question.args, seed: question.seed }
    }

    pub(super) fn content(
        &self,
        question: &Question<'_>,
        reply: Result<Served, EngineError>,
    ) -> Result<Content, ModelFailure> {
        Ok(match reply? {
            Served::Answer { answer, ceiling } => {
                self.check_arm_is_certain(&answer, ceiling)?;
                content(question.probe, answer)
            }
            Served::Unweighed(index) => unweighed(question.probe.choices[index].name.clone()),
            Served::Stray(text) => unweighed(text),
        })
    }

    /// A server's confidence is a lower bound, so an arm that it might fall short of is not taken. That must
    /// not hand the answer to a laxer arm for the same choice.
    fn check_arm_is_certain(&self, answer: &Answer, ceiling: f64) -> Result<(), ModelFailure> {
        let &Answer::Choice { index, confidence, .. } = answer else { return Ok(()) };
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
