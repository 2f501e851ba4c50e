//! Choosing how a question is to be answered, and fitting that to its examples.

use std::sync::Arc;

use afsmc_engine_base::cache::{FITS, SCREENS, cached};
use afsmc_engine_base::{Progress, Result};
use afsmc_probes::{Example, IntentClassifier, Question, Reply, Task, TextEncoder, ValueFinder};

use super::{Engine, Judge, Listener, Method, PreparedProbe, borrowed};
use crate::embedder::{Embedder, Memoized};

/// The language model is tried where the encoders get less than this share of the left-out examples right.
const POOR: f64 = 0.78;
/// With more choices than this it does worse than they do, and takes long to show that.
const MOST_CHOICES_FOR_MODEL: usize = 24;
/// It answers unless it gets this much less of them right. A left-out example with a near twin of another label
/// counts against any reader, so a small shortfall says little.
const CLEARLY_WORSE: f64 = 0.08;

impl Engine {
    /// Loads what the question needs, and fits it to the examples. A fit is kept on disk for the next time.
    pub fn prepare(&self, question: &Question, progress: Listener) -> Result<PreparedProbe> {
        let task = Task::new(question)?;
        let encoders = self.encoders_for(question, &task, progress)?;
        let identities = encoders.iter().map(|encoder| encoder.identity()).collect::<Result<Vec<_>>>()?;
        let (cache, arity) = (self.options.cache_folder(), question.params.len());
        let method = match &question.reply {
            Reply::Choices(_) if !encoders.is_empty() => {
                let key = ("intents", identities, &task);
                let fit = || IntentClassifier::fit(&task, &borrowed(&encoders), &mut |step| progress(None, step));
                let classifier: IntentClassifier =
                    cached(&cache, if self.is_remote() { SCREENS } else { FITS }, &key, fit)?;
                let mut judge = None;
                if self.is_remote() || self.may_need_model(&task, &classifier) {
                    let question = requests_only(question, &classifier);
                    // Once the model has proved worse, it is not loaded again.
                    let is_better = || {
                        let tried = judge.insert(self.judge(&question, progress)?);
                        let accuracy = if let Judge::Local(local) = tried { local.1.accuracy() } else { None };
                        tracing::info!(encoders = classifier.accuracy(), model = accuracy, "left-out accuracy");
                        Ok(accuracy > Some(classifier.accuracy() - CLEARLY_WORSE))
                    };
                    judge = match self.is_remote()
                        || cached(&cache, FITS, &(&key, &question.ask, &self.spec), is_better)?
                    {
                        true => Some(judge.map_or_else(|| self.judge(&question, progress), Ok)?),
                        false => None,
                    };
                }
                Method::Screened((task, classifier).into(), judge)
            }
            Reply::Choices(_) | Reply::Text { .. } => {
                Method::Direct(self.judge(question, progress)?, !task.choices.is_empty())
            }
            reply => {
                let mut fit = || ValueFinder::fit(question, &borrowed(&encoders), &mut |step| progress(None, step));
                let key = || (identities, format!("{:?}", (reply, &question.examples)));
                Method::Value(
                    reply.clone(),
                    if encoders.is_empty() { fit() } else { cached(&cache, FITS, &key(), fit) }?.into(),
                )
            }
        };
        Ok(PreparedProbe { arity, encoders, method })
    }

    /// Prepares the question once for each of `folds`, without the examples at those places, and hands it to `test`.
    /// Each example goes through each model only once.
    pub fn prepare_folds<E: From<afsmc_engine_base::EngineError>>(
        &self,
        question: &Question,
        folds: &[Vec<usize>],
        progress: Listener,
        mut test: impl FnMut(PreparedProbe, &[usize]) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.is_remote() {
            return folds.iter().try_for_each(|fold| test(self.prepare(&question.without(fold), progress)?, fold));
        }
        // Whether the language model answers is settled on all the examples, as for a run.
        let PreparedProbe { arity, encoders, method } = self.prepare(question, progress)?;
        let (model, judged) = match &method {
            Method::Screened(fitted, Some(Judge::Local(local))) => (Some(&local.0), requests_only(question, &fitted.1)),
            Method::Direct(Judge::Local(local), _) => (Some(&local.0), question.clone()),
            _ => (None, question.clone()),
        };
        let mut judges =
            model.map(|model| model.prepare_without(&judged, folds, |step| progress(None, step))).transpose()?;
        let memoized: Vec<_> =
            borrowed(&encoders).into_iter().map(|encoder| Memoized { encoder, known: Default::default() }).collect();
        let memoized: Vec<&dyn TextEncoder> = memoized.iter().map(|encoder| encoder as _).collect();
        for fold in folds {
            let (part, quiet) = (question.without(fold), &mut |_: Progress| {});
            let prepared = judges.as_mut().and_then(Iterator::next).transpose()?;
            let judge = model.cloned().zip(prepared).map(|local| Judge::Local(local.into()));
            let method = match (&method, judge) {
                (Method::Direct(..), Some(judge)) => Method::Direct(judge, true),
                (Method::Value(reply, _), _) => {
                    Method::Value(reply.clone(), ValueFinder::fit(&part, &memoized, quiet)?.into())
                }
                (_, judge) => {
                    let task = Task::new(&part)?;
                    let classifier = IntentClassifier::fit(&task, &memoized, quiet)?;
                    Method::Screened((task, classifier).into(), judge)
                }
            };
            test(PreparedProbe { arity, encoders: encoders.clone(), method }, fold)?;
        }
        Ok(())
    }

    fn encoders_for(&self, question: &Question, task: &Task, progress: Listener) -> Result<Vec<Arc<Embedder>>> {
        let most = match question.reply {
            Reply::Choices(_) | Reply::Text { .. } if task.examples.is_empty() => 0,
            // Beside a server they only screen.
            Reply::Choices(_) if self.is_remote() => 1,
            Reply::Choices(_) => usize::MAX,
            _ if ValueFinder::wants_encoders(question) => usize::MAX,
            _ => 0,
        };
        self.encoders(most, progress)
    }

    fn may_need_model(&self, task: &Task, classifier: &IntentClassifier) -> bool {
        classifier.accuracy() < POOR && task.choices.len() <= MOST_CHOICES_FOR_MODEL
    }

    fn judge(&self, question: &Question, progress: Listener) -> Result<Judge> {
        if let Some(server) = &self.server {
            return Ok(Judge::Remote(server.prepare(question, |step| progress(None, step))?.into()));
        }
        let model = self.model(progress)?;
        let prepared = model.prepare_with_progress(question, |step| progress(None, step))?;
        Ok(Judge::Local((model, prepared).into()))
    }
}

/// The question with its examples as a judge will be shown messages.
fn requests_only(question: &Question, classifier: &IntentClassifier) -> Question {
    let example = |example: &Example| Example { args: classifier.request(&example.args), ..example.clone() };
    Question { examples: question.examples.iter().map(example).collect(), ..question.clone() }
}
