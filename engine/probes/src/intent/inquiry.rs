//! Reading messages. Each asks for the scores that it needs next, and all that are asked for share a pass.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use afsmc_engine_base::Result;

use super::IntentClassifier;
use super::head::Scored;
use super::screening::Screening;
use super::vectors::Vectors;
use crate::answer::Reading;
use crate::message::{Negation, clauses, negation, sentences, without_quotes};
use crate::question::Task;

/// An early head answers if it is this sure, and its winner has this score.
const SETTLED: (f64, f32) = (0.8, 0.5);
/// A text whose winner leads by this much holds nothing else, and is not taken apart.
const CLEAR_LEAD: f32 = 0.7;
/// A clause asks for its winner if it is this sure, and that has this score.
const ASKED: (f64, f32) = (0.6, 0.35);
/// Unless that score is strong, the whole text must echo it: "I ordered it in May" only goes with a request.
const STRONG: f32 = 0.55;
const ECHO: f32 = 0.15;
/// A clause that asks for nothing is background from this score on.
const BACKGROUND: f32 = 0.55;
/// A negation has been overlooked if the clause scores this much higher without it: for a refusal, and for any other.
const OVERLOOKED: [f32; 2] = [-0.15, 0.12];

pub(super) struct Inquiry<'a> {
    classifier: &'a IntentClassifier,
    task: &'a Task,
    has_judge: bool,
    /// For each head, by arguments.
    scores: Vec<HashMap<Vec<String>, Scored>>,
    wanted: RefCell<Vec<BTreeSet<Vec<String>>>>,
}

/// What one clause does.
#[derive(Clone, Copy, PartialEq)]
enum Clause {
    Asks(usize),
    Refuses(usize),
    /// It may belong to a request, but is none.
    Related,
    Aside,
    /// It is like what people write around any request.
    Background,
}

impl<'a> Inquiry<'a> {
    pub(super) fn new(classifier: &'a IntentClassifier, task: &'a Task, has_judge: bool) -> Self {
        let heads = classifier.heads.len();
        Self {
            classifier,
            task,
            has_judge,
            scores: vec![HashMap::new(); heads],
            wanted: vec![BTreeSet::new(); heads].into(),
        }
    }

    pub(super) fn run(mut self, mut vectors: Vectors, texts: &[(&[String], u64)]) -> Result<Vec<Screening>> {
        let requests: Vec<_> = texts.iter().map(|(args, _)| self.classifier.request(args)).collect();
        let mut found: Vec<Option<Screening>> = texts.iter().map(|_| None).collect();
        loop {
            for ((found, request), &(args, seed)) in found.iter_mut().zip(&requests).zip(texts) {
                *found = found.take().or_else(|| self.screen(args, request, seed));
            }
            // The cheaper heads go first, so that the dearer ones get all their texts at once.
            let Some(index) = self.wanted.get_mut().iter().position(|wanted| !wanted.is_empty()) else {
                return Ok(found.into_iter().flatten().collect());
            };
            let (wanted, (encoders, head)) =
                (std::mem::take(&mut self.wanted.get_mut()[index]), &self.classifier.heads[index]);
            let features = vectors.features(&Vec::from_iter(wanted.iter().map(Vec::as_slice)), *encoders)?;
            self.scores[index].extend(wanted.into_iter().zip(head.score(&Vec::from_iter(&features))));
        }
    }

    /// `None`, here and below, means that scores are still wanted.
    fn screen(&self, args: &[String], request: &[String], seed: u64) -> Option<Screening> {
        let (mut request, mut clauses) = (request.to_vec(), Vec::new());
        if let [text] = &mut request[..] {
            (*text, clauses) = self.take_apart(text)?;
        }
        let (mut scored, mut reading) = self.read(&request)?;
        // A message may be nothing but thanks, where that is a choice.
        if self.classifier.is_courtesy.contains(&true) && args.len() == 1 && scored.confidence() < SETTLED.0 {
            let polite = self.read(&[without_quotes(&args[0])])?;
            if self.classifier.is_courtesy[polite.0.winner] && polite.0.confidence() > scored.confidence() {
                (scored, reading) = polite;
            }
        }
        let choices = |pick: fn(&Clause) -> Option<usize>| {
            let places: BTreeSet<usize> =
                clauses.iter().filter_map(pick).filter_map(|class| self.task.order.get(class).copied()).collect();
            Vec::from_iter(places)
        };
        let logs: Vec<f64> = scored.probabilities.iter().map(|share| share.max(f64::MIN_POSITIVE).ln()).collect();
        Some(Screening {
            answer: self.task.answer(&logs, seed).read_by(reading, false),
            request,
            is_unlike: scored.is_unlike,
            asked: choices(|clause| if let Clause::Asks(class) = *clause { Some(class) } else { None }),
            refused: choices(|clause| if let Clause::Refuses(class) = *clause { Some(class) } else { None }),
        })
    }

    /// The text without its asides and refusals, if it also asks for something; and what each of its clauses does.
    fn take_apart(&self, text: &str) -> Option<(String, Vec<Clause>)> {
        let whole = self.score(0, &[text.into()])?;
        let parts: Vec<_> = sentences(text)
            .into_iter()
            .map(|sentence| (sentence, clauses(sentence, self.classifier.shortest_clause)))
            .collect();
        let all = || parts.iter().flat_map(|(_, clauses)| clauses);
        let runner_up = (0..whole.scores.len())
            .filter(|&class| class != whole.winner)
            .map(|class| whole.scores[class])
            .fold(0.0, f32::max);
        let is_simple = all().count() < 2 || whole.top_score() - runner_up >= CLEAR_LEAD;
        if is_simple && all().all(|clause| negation(clause).is_none()) || self.classifier.is_passage[whole.winner] {
            return Some((text.into(), Vec::new()));
        }
        // All are asked for before the first is missed.
        let roles: Vec<Option<Clause>> = all().map(|clause| self.role(clause, whole)).collect();
        let mut roles: Vec<Clause> = roles.into_iter().collect::<Option<_>>()?;
        if !roles.iter().any(|role| matches!(role, Clause::Asks(_))) {
            return Some((text.into(), roles));
        }
        // In a text of the usual length, what seems beside the point often tells two close choices apart.
        let is_diluted =
            !self.has_judge && (whole.is_unlike || text.split_whitespace().count() > self.classifier.usual_words);
        let (mut kept, mut rest) = (Vec::new(), &roles[..]);
        for (sentence, clauses) in &parts {
            let own;
            (own, rest) = rest.split_at(clauses.len());
            let is_refusal = |role: &Clause| matches!(role, Clause::Refuses(_)) && !self.has_judge;
            let is_aside =
                |role: &Clause| *role == Clause::Aside && is_diluted || *role == Clause::Background && !self.has_judge;
            if own.iter().any(|role| is_refusal(role) || is_aside(role)) {
                kept.extend(
                    clauses
                        .iter()
                        .zip(own)
                        .filter(|(_, role)| !is_refusal(role) && !is_aside(role))
                        .map(|(clause, _)| *clause),
                );
            } else {
                kept.push(*sentence);
            }
        }
        // A lone clause is the whole text, which a later head may read better.
        if roles.len() == 1 {
            roles.clear();
        }
        let mut seen = BTreeSet::new();
        kept.retain(|part| seen.insert(*part));
        Some((
            if kept.iter().eq(parts.iter().map(|(sentence, _)| sentence)) { text.into() } else { kept.join(" ") },
            roles,
        ))
    }

    fn role(&self, clause: &str, whole: &Scored) -> Option<Clause> {
        let scored = self.score(0, &[clause.into()]);
        if let Some(Negation { affirmative, is_refusal, scope }) = negation(clause) {
            let (affirmative, is_refusal) =
                if self.classifier.takes_commands && !is_refusal { (scope, true) } else { (affirmative, is_refusal) };
            let (without, scored) = (self.score(0, &[affirmative]), scored?);
            let (without, bar) = (without?, OVERLOOKED[usize::from(!is_refusal)]);
            if without.scores[without.winner] - scored.scores[without.winner] >= bar
                && without.top_score() >= ASKED.1
                && (is_refusal || without.winner == scored.winner)
            {
                let asks_otherwise = scored.winner != without.winner && self.asks(scored);
                return Some(if asks_otherwise {
                    Clause::Asks(scored.winner)
                } else {
                    Clause::Refuses(without.winner)
                });
            }
        }
        Some(match scored? {
            scored if self.asks(scored) && (scored.top_score() >= STRONG || whole.scores[scored.winner] >= ECHO) => {
                Clause::Asks(scored.winner)
            }
            scored if scored.background >= BACKGROUND => Clause::Background,
            scored if scored.is_unlike || self.classifier.is_courtesy[scored.winner] => Clause::Aside,
            _ => Clause::Related,
        })
    }

    fn asks(&self, scored: &Scored) -> bool {
        let is_request = scored.winner < self.task.choices.len() && !self.classifier.is_courtesy[scored.winner];
        is_request && !scored.is_unlike && scored.confidence() >= ASKED.0 && scored.top_score() >= ASKED.1
    }

    /// Goes from head to head until one settles it.
    fn read(&self, args: &[String]) -> Option<(&Scored, Reading)> {
        let last = self.classifier.heads.len() - 1;
        for (index, (encoders, _)) in self.classifier.heads.iter().enumerate() {
            let scored = self.score(index, args)?;
            if index == last || scored.confidence() >= SETTLED.0 && scored.top_score() >= SETTLED.1 {
                return Some((scored, if *encoders == 1 { Reading::Encoder } else { Reading::Ensemble }));
            }
        }
        None
    }

    fn score(&self, head: usize, args: &[String]) -> Option<&Scored> {
        let scored = self.scores[head].get(args);
        if scored.is_none() {
            self.wanted.borrow_mut()[head].insert(args.into());
        }
        scored
    }
}
