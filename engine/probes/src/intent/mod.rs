//! Choosing by sentence encoders: a head for each, the cheapest first, and rules for messages as people write them.

mod background;
mod head;
mod inquiry;
mod screening;
mod vectors;

use afsmc_engine_base::{Progress, Result};
use serde::{Deserialize, Serialize};

use self::background::background;
use self::head::OpenSetHead;
use self::inquiry::Inquiry;
pub use self::screening::Screening;
use self::vectors::Vectors;
use crate::embedding::{TextEncoder, baseline, shares};
use crate::features::Features;
use crate::fit::{Kernel, Scaling};
use crate::message::{has_courtesy, is_command, sentences, without_courtesies, without_quotes};
use crate::question::Task;

const GAMMA: f32 = 2.0;
const TERMS: f32 = 0.1;
const PENALTY: f32 = 0.07;
/// Where several encoders are read, the share of the first one's middle layer.
const MIDDLE: f32 = 0.3;
/// How many examples are encoded between two reports of progress.
const STRIDE: usize = 64;

/// A question's choices, learned from its examples.
#[derive(Serialize, Deserialize)]
pub struct IntentClassifier {
    /// Each with the number of encoders that it reads.
    heads: Vec<(usize, OpenSetHead)>,
    /// For each class: whether most of its examples greet or thank, and whether most have several sentences.
    is_courtesy: Vec<bool>,
    is_passage: Vec<bool>,
    /// Most examples are commands, so a negation describes no trouble, and refuses whatever it covers.
    takes_commands: bool,
    /// The fewest words that can ask for something.
    shortest_clause: usize,
    /// Few examples have more words than this.
    usual_words: usize,
    /// Whether two examples of different classes differ only in what would be left out.
    reads_all: bool,
}

impl IntentClassifier {
    /// The task must have examples, and there must be `encoders`.
    pub fn fit(task: &Task, encoders: &[&dyn TextEncoder], progress: &mut dyn FnMut(Progress)) -> Result<Self> {
        let (classes, arity) = (task.classes(), task.examples[0].1.len());
        let mostly = |class: usize, holds: &dyn Fn(&str) -> bool| {
            let own: Vec<_> = task.examples.iter().filter(|(other, _)| *other == class).collect();
            !own.is_empty() && 3 * own.iter().filter(|(_, args)| holds(&args[0])).count() >= 2 * own.len()
        };
        let mut lengths: Vec<usize> =
            task.examples.iter().map(|(_, args)| args[0].split_whitespace().count()).collect();
        lengths.sort_unstable();
        let commands = task.examples.iter().filter(|(_, args)| is_command(&body(&args[0]))).count();
        let mut fitted = Self {
            takes_commands: 5 * commands >= 4 * task.examples.len(),
            heads: Vec::new(),
            is_courtesy: (0..classes).map(|class| mostly(class, &|text| has_courtesy(&body(text)))).collect(),
            is_passage: (0..classes).map(|class| mostly(class, &|text| sentences(&body(text)).len() > 1)).collect(),
            shortest_clause: (lengths[lengths.len() / 2] / 2).saturating_sub(1).clamp(1, 3),
            usual_words: lengths[lengths.len() * 19 / 20],
            reads_all: false,
        };
        let mut bodies: Vec<_> =
            task.examples.iter().map(|(class, args)| (fitted.request(args), *class, args)).collect();
        bodies.sort_unstable();
        let clashes = bodies.array_windows().filter(|[a, b]| a.0 == b.0 && a.1 != b.1 && a.2 != b.2).count();
        fitted.reads_all = 10 * clashes > task.examples.len();

        let example = |(class, args): &(usize, Vec<String>)| {
            if fitted.is_courtesy[*class] { args.clone() } else { fitted.request(args) }
        };
        let texts: Vec<Vec<String>> = task.examples.iter().map(example).chain(task.meanings.iter().cloned()).collect();
        let mut features: Vec<Features> = Vec::new();
        for texts in texts.chunks(STRIDE) {
            progress(Progress::Fitting {
                done: features.len() as u64,
                total: (task.examples.len() + task.meanings.len()) as u64,
            });
            features.extend(
                Vectors::new(encoders).features(&Vec::from_iter(texts.iter().map(Vec::as_slice)), encoders.len())?,
            );
        }
        let (examples, meanings) = features.split_at(task.examples.len());
        let examples: Vec<_> = examples.iter().zip(task.examples.iter().map(|&(class, _)| class)).collect();
        let baselines = encoders.iter().map(|&encoder| baseline(encoder)).collect::<Result<Vec<_>>>()?;
        let mut others: Vec<_> = meanings.iter().zip(0..).collect();
        let fit = |count: usize, others: &[_]| {
            OpenSetHead::fit(&kernel(&baselines[..count], arity), [&examples, others], classes)
        };
        let background = if arity == 1 { background(encoders, &fit(1, &others))? } else { Vec::new() };
        others.extend(background.iter().map(|text| (text, classes)));
        fitted.heads = (1..=encoders.len()).map(|count| (count, fit(count, &others))).collect();
        if arity > 1 {
            // Where the question is whether the arguments go together, what each is about only misleads.
            let kernel = Kernel {
                states: vec![(vectors::SIMILARITY, 1.0)],
                scaling: Scaling::None,
                gamma: Some(1.0),
                terms: 0.0,
                penalty: 0.5,
            };
            let head = OpenSetHead::fit(&kernel, [&examples, &others], classes);
            if head.accuracy > fitted.accuracy() {
                fitted.heads = vec![(1, head)];
            }
        }
        progress(Progress::Fitting { done: features.len() as u64, total: features.len() as u64 });
        Ok(fitted)
    }

    /// The share of the examples that it gets right when each is left out.
    pub fn accuracy(&self) -> f64 {
        self.heads.last().map_or(0.0, |(_, head)| head.accuracy)
    }

    /// The arguments without any greeting, signature or quoted thread.
    pub fn request(&self, args: &[String]) -> Vec<String> {
        match args {
            [text] if !self.reads_all => vec![body(text)],
            _ => args.into(),
        }
    }

    /// Reads each of `texts`, which are the arguments with a seed. They share the encoders' passes.
    ///
    /// With `has_judge`, another model will answer, and so gets the negated clauses too.
    pub fn screen(
        &self,
        task: &Task,
        encoders: &[&dyn TextEncoder],
        texts: &[(&[String], u64)],
        has_judge: bool,
    ) -> Result<Vec<Screening>> {
        Inquiry::new(self, task, has_judge).run(Vectors::new(encoders), texts)
    }
}

/// For the encoders that have these baselines, and so many arguments.
fn kernel(baselines: &[f32], arity: usize) -> Kernel {
    let mut shares = shares(baselines.len());
    let spread = 1.0 - shares.iter().zip(baselines).map(|(share, baseline)| share * baseline).sum::<f32>();
    if baselines.len() > 1 {
        shares.iter_mut().for_each(|share| *share *= 1.0 - MIDDLE);
        shares.insert(1, MIDDLE);
    }
    let states = (0..shares.len() * arity)
        .map(|state| (vectors::pooled_state(state, arity), shares[state / arity] / arity as f32));
    Kernel {
        states: states.collect(),
        scaling: Scaling::None,
        gamma: Some(GAMMA / spread),
        terms: TERMS,
        penalty: PENALTY,
    }
}

fn body(text: &str) -> String {
    without_courtesies(&without_quotes(text))
}
