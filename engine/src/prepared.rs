//! A machine's probe: a question whose fixed words are cached, asked about changing arguments.

use std::sync::{Arc, Mutex};

use afsmc_engine_base::{EngineError, Progress, Result, lock};
use afsmc_inference::{Conversation, Sequence};
use afsmc_probes::{Answer, Question, Reply, Task};

use crate::choosing::{Chooser, Trainer};
use crate::model::Model;
use crate::wording::Wording;

/// A [`Question`] with a cache of its own, in which its fixed words stay.
pub struct Prepared {
    wording: Arc<Wording>,
    job: Job,
    sequence: Mutex<Sequence>,
}

enum Job {
    Choose(Box<Chooser>),
    Write { max_tokens: usize },
}

impl Model {
    /// Caches the question's fixed words, and learns how to read its choices.
    pub fn prepare(&self, question: &Question) -> Result<Prepared> {
        self.prepare_with_progress(question, |_| {})
    }

    /// As [`Self::prepare`]. A fit to examples is reported as it goes, and is kept on disk for the next time.
    pub fn prepare_with_progress(&self, question: &Question, mut progress: impl FnMut(Progress)) -> Result<Prepared> {
        let (task, wording) = self.wording(question)?;
        match question.reply {
            Reply::Choices(_) => {}
            Reply::Text { max_tokens } => {
                return Prepared::new(wording, Job::Write { max_tokens }, self.new_sequence());
            }
            _ => return Err(EngineError::BadRequest("a value is found by an `Engine`".into())),
        }
        let mut trainer = Trainer::new(self, question, task, wording)?;
        let job = Job::Choose(trainer.chooser(&mut progress)?.into());
        Prepared::new(trainer.wording, job, trainer.sequence)
    }

    /// Prepares a question with choices once for each of `folds`, without the examples at those
    /// places. Each example goes through the model only once, and nothing is kept on disk.
    pub fn prepare_without<'a>(
        &'a self,
        question: &'a Question,
        folds: &'a [Vec<usize>],
        mut progress: impl FnMut(Progress),
    ) -> Result<impl Iterator<Item = Result<Prepared>>> {
        let (task, wording) = self.wording(question)?;
        let mut trainer = Trainer::new(self, question, task, wording)?;
        let extracted = trainer.extract(&mut progress)?;
        Ok(folds.iter().map(move |fold| {
            let job = Job::Choose(trainer.chooser_without(&extracted, fold)?.into());
            Prepared::new(trainer.wording.clone(), job, self.new_sequence())
        }))
    }

    /// Asks a prepared question about `args`, one for each of its parameters.
    ///
    /// `seed` matters only to a question that samples. Nothing of the arguments stays cached.
    pub fn ask(&self, question: &Prepared, args: &[String], seed: u64) -> Result<Answer> {
        Ok(self.ask_all(question, &[(args, seed)])?.remove(0))
    }

    /// The same for many arguments, each with its seed. They share passes, and each gets the answer that it would get
    /// alone. If one cannot be asked, none is answered.
    pub fn ask_all(&self, question: &Prepared, texts: &[(&[String], u64)]) -> Result<Vec<Answer>> {
        let mut sequence = lock(&question.sequence);
        sequence.roll_back(question.wording.margins[0]);
        self.ask_on(question, (&question.wording, &mut sequence), texts, || Ok(true))
    }

    /// Asks it as a user's turn after all that was said in `conversation`, and leaves no trace there.
    pub fn ask_in(
        &self,
        conversation: &mut Conversation,
        question: &Prepared,
        args: &[String],
        seed: u64,
    ) -> Result<Answer> {
        let (turn, sequence) = conversation.probe()?;
        // The examples were seen with no conversation, so after one even an example can look unlike them.
        let is_unlike_alone = || Ok(matches!(self.ask(question, args, seed)?, Answer::Choice { unlike: true, .. }));
        Ok(self
            .ask_on(question, (&question.wording.within(turn)?, sequence), &[(args, seed)], is_unlike_alone)?
            .remove(0))
    }

    /// Asks with the question's words in any frame, on any cache.
    fn ask_on(
        &self,
        question: &Prepared,
        (wording, sequence): (&Wording, &mut Sequence),
        texts: &[(&[String], u64)],
        is_unlike_alone: impl Fn() -> Result<bool>,
    ) -> Result<Vec<Answer>> {
        if !Arc::ptr_eq(self.tokenizer(), &wording.tokenizer) {
            return Err(EngineError::BadRequest("another model prepared this question".into()));
        }
        match &question.job {
            Job::Choose(chooser) => chooser.choose(self, (wording, sequence), texts, is_unlike_alone),
            Job::Write { max_tokens } => {
                let prompts = wording.with_each(&texts.iter().map(|&(args, _)| args).collect::<Vec<_>>())?;
                let replies = sequence.decode_all(&prompts, *max_tokens)?;
                replies.iter().map(|reply| self.tokenizer().reply(reply).map(Answer::Text)).collect()
            }
        }
    }

    fn wording(&self, question: &Question) -> Result<(Task, Arc<Wording>)> {
        let task = Task::new(question)?;
        let wording = Wording::new(self.tokenizer().clone(), self.single_turn()?, question, &task.choices)?;
        Ok((task, wording.into()))
    }
}

impl Prepared {
    /// The share of its examples that it gets right when each is left out.
    pub(crate) fn accuracy(&self) -> Option<f64> {
        if let Job::Choose(chooser) = &self.job { chooser.accuracy() } else { None }
    }

    fn new(wording: Arc<Wording>, job: Job, mut sequence: Sequence) -> Result<Self> {
        let prompt = wording.with_all("")?;
        if sequence.shared(&prompt) + 1 < wording.margins[0] {
            sequence.fill(&prompt)?;
        }
        Ok(Self { wording, job, sequence: Mutex::new(sequence) })
    }
}
