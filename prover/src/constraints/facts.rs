//! Questions about texts and lists, and the answers that have been given to them.

use super::sequences::{Provenance, Sequence};
use super::{Fork, Open, PathConstraints};
use crate::ordinal::INFINITY;
use afsmc_runtime::{PatternId, Seam, Test, Value};

#[derive(Clone, Debug)]
pub(crate) enum Predicate {
    Equal(Value, Value),
    /// The first is an item of the second, or a part of its text.
    Within(Value, Value),
    Matches(PatternId, Value),
}

impl Predicate {
    pub(super) fn map(&self, mut to: impl FnMut(&Value) -> Value) -> Self {
        match self {
            Self::Equal(left, right) => Self::Equal(to(left), to(right)),
            Self::Within(item, whole) => Self::Within(to(item), to(whole)),
            Self::Matches(pattern, text) => Self::Matches(*pattern, to(text)),
        }
    }

    pub(super) fn subjects(&self) -> [&Value; 2] {
        match self {
            Self::Equal(left, right) | Self::Within(left, right) => [left, right],
            Self::Matches(_, text) => [text, text],
        }
    }
}

/// Whether any holds, where each may be unknown.
fn any_of(answers: impl Iterator<Item = Option<bool>>) -> Option<bool> {
    let mut any = Some(false);
    for answer in answers {
        if answer == Some(true) {
            return answer;
        }
        any = any.and(answer);
    }
    any
}

impl PathConstraints<'_> {
    fn resolved(&self, predicate: &Predicate) -> Predicate {
        predicate.map(|value| self.resolve(value))
    }

    /// The answer, if what is known settles it.
    pub(crate) fn entailed(&self, predicate: &Predicate) -> Option<bool> {
        let predicate = self.resolved(predicate);
        self.work_out(&predicate).or_else(|| {
            self.facts.iter().find(|(asked, _)| self.is_same_question(asked, &predicate)).map(|&(_, answer)| answer)
        })
    }

    /// The answer, if the values themselves settle it.
    pub(super) fn work_out(&self, predicate: &Predicate) -> Option<bool> {
        if predicate.subjects().iter().all(|subject| subject.is_known()) {
            return match predicate {
                Predicate::Equal(left, right) => Some(left == right),
                Predicate::Within(item, whole) => Seam::default().test(Test::Within, item, whole).ok(),
                Predicate::Matches(pattern, text) => Seam::default().matches(self.parts, *pattern, text).ok(),
            };
        }
        match predicate {
            Predicate::Equal(left, right) => self.entailed_equal(left, right),
            Predicate::Within(item, Value::List(list)) => {
                any_of(list.iter().map(|other| self.entailed(&Predicate::Equal(item.clone(), other.clone()))))
            }
            Predicate::Within(item, whole) => self.entailed_within(item, whole),
            Predicate::Matches(..) => None,
        }
    }

    fn entailed_equal(&self, left: &Value, right: &Value) -> Option<bool> {
        let sizes = self.number(left).zip(self.number(right)).map(|((left, _), (right, _))| left.minus(&right));
        let (min, max) =
            self.numbers.range(&sizes.clone().unwrap_or_else(|| self.length(left).minus(&self.length(right))));
        match (left, right) {
            _ if min > 0 || max < 0 => Some(false),
            _ if left == right || sizes.is_some() && min == max => Some(true),
            (Value::List(left), Value::List(right)) => {
                let differences = left.iter().zip(right.iter()).map(|(left, right)| {
                    self.entailed(&Predicate::Equal(left.clone(), right.clone())).map(|equal| !equal)
                });
                any_of(differences).map(|differs| !differs)
            }
            _ => None,
        }
    }

    fn entailed_within(&self, item: &Value, whole: &Value) -> Option<bool> {
        let sequence = self.sequence(whole)?;
        let (is_list, (least, most)) = (sequence.item_type.is_some(), sequence.item_range);
        if self
            .number(item)
            .map(|(item, _)| self.numbers.range(&item))
            .is_some_and(|(min, max)| max < least || min > most)
        {
            return Some(false);
        }
        let within = |whole: &Value| self.entailed(&Predicate::Within(item.clone(), whole.clone()));
        match &sequence.provenance {
            _ if !is_list && (item == whole || item.as_text() == Some("")) => Some(true),
            // A part of a text may lie across the joint.
            Provenance::Joined(left, right) => {
                any_of([within(left), within(right)].into_iter()).filter(|&found| found || is_list)
            }
            Provenance::PartOf(whole, _) => within(whole).filter(|&found| !found),
            _ => None,
        }
    }

    fn is_same_question(&self, asked: &Predicate, predicate: &Predicate) -> bool {
        let same = |one: &Value, other: &Value| {
            let one = self.resolve(one);
            one == *other
                || self.number(&one).is_some()
                    && self.number(other).is_some()
                    && self.entailed_equal(&one, other) == Some(true)
        };
        match (asked, predicate) {
            (Predicate::Equal(a, b), Predicate::Equal(c, d)) => same(a, c) && same(b, d) || same(a, d) && same(b, c),
            (Predicate::Within(a, b), Predicate::Within(c, d)) => same(b, d) && same(a, c),
            (Predicate::Matches(p, a), Predicate::Matches(q, b)) => p == q && same(a, b),
            _ => false,
        }
    }

    /// Answers a question, forking if what is known does not settle it.
    pub(super) fn ask(&mut self, predicate: Predicate) -> bool {
        if let Some(answer) = self.is_abandoned().then_some(false).or_else(|| self.entailed(&predicate)) {
            return answer;
        }
        let predicate = self.resolved(&predicate);
        let [one, other] = predicate.subjects();
        let is_empty = |value: &Value| self.numbers.upper(&self.length(value)) == 0;
        let joined = self.sequence(other).filter(|list| list.item_type.is_some()).map(|list| list.provenance.clone());
        let by_parts = match (&predicate, one, other, joined) {
            (Predicate::Equal(..), ..) if is_empty(one) || is_empty(other) => {
                return self.is_at_most_zero(&self.length(one).plus_times(1, &self.length(other)));
            }
            (Predicate::Equal(..), Value::List(_), Value::List(_), _) => Seam::to(self).test(Test::Equal, one, other),
            (Predicate::Within(..), _, Value::List(_), _) => Seam::to(self).test(Test::Within, one, other),
            (Predicate::Within(..), _, _, Some(Provenance::Joined(left, right))) => {
                return [left, right].into_iter().any(|part| self.ask(Predicate::Within(one.clone(), part)));
            }
            _ => return self.fork_on(predicate),
        };
        by_parts.unwrap_or(false)
    }

    fn fork_on(&mut self, predicate: Predicate) -> bool {
        self.has_guessed = true;
        let input = self.free_text_in(&predicate);
        let fork = match &input {
            Some(text) if self.tuning.tracks_control && !self.decisions.is_replaying() => {
                self.control_of_text(text, &predicate)
            }
            _ => Fork::default(),
        };
        let answer = self.decisions.choose(fork);
        if let Predicate::Matches(pattern, text) = &predicate
            && self.parts.patterns[*pattern].matches("") != answer
        {
            self.assume_within(&self.length(text), (1, INFINITY));
        }
        let is_about_one_text = input.is_some()
            && predicate.subjects().iter().all(|&subject| subject.is_known() || Some(subject) == input.as_ref());
        for subject in predicate.subjects().into_iter().filter(|subject| !subject.is_known()) {
            let size = self.number(subject).map_or_else(|| self.length(subject), |(number, _)| number);
            for symbol in size.symbols() {
                if is_about_one_text {
                    self.numbers.control.make_brittle(symbol)
                } else {
                    self.numbers.control.tie(symbol)
                }
            }
        }
        self.learn(predicate, answer);
        answer
    }

    /// An input text in the question of which the input still decides everything.
    fn free_text_in(&self, predicate: &Predicate) -> Option<Value> {
        let is_free = |value: &&Value| {
            self.sequence(value).is_some_and(|text| {
                matches!(text.provenance, Provenance::Input)
                    && text.item_type.is_none()
                    && text.length.symbols().all(|symbol| self.numbers.control.is_alone(symbol))
            })
        };
        predicate.subjects().into_iter().find(is_free).cloned()
    }

    fn control_of_text(&self, text: &Value, predicate: &Predicate) -> Fork {
        if predicate.subjects().iter().all(|&subject| subject.is_known() || subject == text) {
            let can_force = |answer| self.texts_for(text, Some((predicate.clone(), answer))).next().is_some();
            return Fork { can_force_yes: can_force(true), can_force_no: can_force(false) };
        }
        // A text of which nothing is known yet can be made equal to any other, or different.
        let is_blank =
            self.facts_about(text).next().is_none() && self.numbers.range(&self.length(text)) == (0, INFINITY);
        let is_its_own = |other: &Value| {
            other == text
                || self
                    .sequence(other)
                    .is_some_and(|other| matches!(other.provenance, Provenance::Input | Provenance::Unknown))
        };
        if is_blank && matches!(predicate, Predicate::Equal(..)) && predicate.subjects().into_iter().all(is_its_own) {
            Fork::FREE
        } else {
            Fork::default()
        }
    }

    /// Takes an answer as known.
    pub(crate) fn learn(&mut self, predicate: Predicate, answer: bool) {
        if let Some(known) = self.entailed(&predicate) {
            return self.is_impossible |= known != answer;
        }
        match (self.resolved(&predicate), answer) {
            (Predicate::Equal(left, right), true) => self.equate(left, right),
            (predicate, _) => {
                if let (Predicate::Within(item, whole), true) = (&predicate, answer) {
                    let is_list = self.sequence(whole).is_some_and(|whole| whole.item_type.is_some());
                    let needed = if is_list { super::Linear::constant(1) } else { self.length(item) };
                    self.assume(&needed.minus(&self.length(whole)));
                }
                self.facts.push((predicate, answer));
            }
        }
    }

    /// From now on the younger of two equal values stands for the other, so no value comes to contain itself.
    pub(super) fn equate(&mut self, left: Value, right: Value) {
        let difference = self.length(&left).minus(&self.length(&right));
        let age = |value: &Value| if let Value::Open(id) = value { Some(*id) } else { None };
        let (older, younger) = if age(&left) < age(&right) { (left, right) } else { (right, left) };
        self.assume_within(&difference, (0, 0));
        let Value::Open(id) = younger else { return };
        if let Open::Sequence(Sequence { provenance: Provenance::PartOf(whole, start), .. }) = &self.opens[id as usize]
        {
            self.pieces.push((whole.clone(), start.clone(), older.clone()));
        }
        self.opens[id as usize] = Open::Same(older.clone());
        let is_contradicted =
            self.facts_about(&older).any(|(predicate, answer)| self.entailed(&predicate) == Some(!answer));
        self.is_impossible |= is_contradicted;
    }

    pub(super) fn facts_about<'s>(&'s self, subject: &'s Value) -> impl Iterator<Item = (Predicate, bool)> + 's {
        let facts = self.facts.iter().map(|(predicate, answer)| (self.resolved(predicate), *answer));
        facts.filter(move |(predicate, _)| predicate.subjects().contains(&subject))
    }

    /// The values that a list is known not to hold.
    pub(super) fn absent_from(&self, list: &Value) -> Vec<Value> {
        let absent = |(predicate, answer)| {
            if let (Predicate::Within(item, whole), false) = (predicate, answer) {
                (whole == *list).then_some(item)
            } else {
                None
            }
        };
        self.facts_about(list).filter_map(absent).collect()
    }
}
