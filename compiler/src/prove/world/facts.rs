//! Questions about texts and lists, and the answers that have been given to them.

use super::linear::INFINITY;
use super::sequences::{Origin, Sequence};
use super::{Fork, Open, World};
use afsmc_runtime::{PatternId, Seam, Test, Value};

#[derive(Clone, Debug)]
pub(crate) enum Question {
    Equal(Value, Value),
    /// The first is an item of the second, or a part of its text.
    Within(Value, Value),
    Matches(PatternId, Value),
}

impl Question {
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

impl World<'_> {
    fn resolved(&self, question: &Question) -> Question {
        question.map(|value| self.resolve(value))
    }

    /// The answer, if what is known settles it.
    pub(in crate::prove) fn peek(&self, question: &Question) -> Option<bool> {
        let question = self.resolved(question);
        self.work_out(&question).or_else(|| {
            self.facts.iter().find(|(asked, _)| self.is_same_question(asked, &question)).map(|&(_, answer)| answer)
        })
    }

    /// The answer, if the values themselves settle it.
    pub(super) fn work_out(&self, question: &Question) -> Option<bool> {
        if question.subjects().iter().all(|subject| subject.is_known()) {
            return match question {
                Question::Equal(left, right) => Some(left == right),
                Question::Within(item, whole) => Seam::default().test(Test::Within, item, whole).ok(),
                Question::Matches(pattern, text) => Seam::default().matches(self.parts, *pattern, text).ok(),
            };
        }
        match question {
            Question::Equal(left, right) => self.peek_equal(left, right),
            Question::Within(item, Value::List(list)) => {
                any_of(list.iter().map(|other| self.peek(&Question::Equal(item.clone(), other.clone()))))
            }
            Question::Within(item, whole) => self.peek_within(item, whole),
            Question::Matches(..) => None,
        }
    }

    fn peek_equal(&self, left: &Value, right: &Value) -> Option<bool> {
        let sizes = self.number(left).zip(self.number(right)).map(|((left, _), (right, _))| left.minus(&right));
        let (min, max) =
            self.numbers.range(&sizes.clone().unwrap_or_else(|| self.length(left).minus(&self.length(right))));
        match (left, right) {
            _ if min > 0 || max < 0 => Some(false),
            _ if left == right || sizes.is_some() && min == max => Some(true),
            (Value::List(left), Value::List(right)) => {
                let differences = left
                    .iter()
                    .zip(right.iter())
                    .map(|(left, right)| self.peek(&Question::Equal(left.clone(), right.clone())).map(|equal| !equal));
                any_of(differences).map(|differs| !differs)
            }
            _ => None,
        }
    }

    fn peek_within(&self, item: &Value, whole: &Value) -> Option<bool> {
        let sequence = self.sequence(whole)?;
        let (is_list, (least, most)) = (sequence.item_type.is_some(), sequence.item_range);
        if self
            .number(item)
            .map(|(item, _)| self.numbers.range(&item))
            .is_some_and(|(min, max)| max < least || min > most)
        {
            return Some(false);
        }
        let within = |whole: &Value| self.peek(&Question::Within(item.clone(), whole.clone()));
        match &sequence.origin {
            _ if !is_list && (item == whole || item.as_text() == Some("")) => Some(true),
            // A part of a text may lie across the joint.
            Origin::Joined(left, right) => {
                any_of([within(left), within(right)].into_iter()).filter(|&found| found || is_list)
            }
            Origin::PartOf(whole, _) => within(whole).filter(|&found| !found),
            _ => None,
        }
    }

    fn is_same_question(&self, asked: &Question, question: &Question) -> bool {
        let same = |one: &Value, other: &Value| {
            let one = self.resolve(one);
            one == *other
                || self.number(&one).is_some()
                    && self.number(other).is_some()
                    && self.peek_equal(&one, other) == Some(true)
        };
        match (asked, question) {
            (Question::Equal(a, b), Question::Equal(c, d)) => same(a, c) && same(b, d) || same(a, d) && same(b, c),
            (Question::Within(a, b), Question::Within(c, d)) => same(b, d) && same(a, c),
            (Question::Matches(p, a), Question::Matches(q, b)) => p == q && same(a, b),
            _ => false,
        }
    }

    /// Answers a question, forking if what is known does not settle it.
    pub(super) fn ask(&mut self, question: Question) -> bool {
        if let Some(answer) = self.is_abandoned().then_some(false).or_else(|| self.peek(&question)) {
            return answer;
        }
        let question = self.resolved(&question);
        let [one, other] = question.subjects();
        let is_empty = |value: &Value| self.numbers.upper(&self.length(value)) == 0;
        let joined = self.sequence(other).filter(|list| list.item_type.is_some()).map(|list| list.origin.clone());
        let by_parts = match (&question, one, other, joined) {
            (Question::Equal(..), ..) if is_empty(one) || is_empty(other) => {
                return self.is_at_most_zero(&self.length(one).plus_times(1, &self.length(other)));
            }
            (Question::Equal(..), Value::List(_), Value::List(_), _) => Seam::to(self).test(Test::Equal, one, other),
            (Question::Within(..), _, Value::List(_), _) => Seam::to(self).test(Test::Within, one, other),
            (Question::Within(..), _, _, Some(Origin::Joined(left, right))) => {
                return [left, right].into_iter().any(|part| self.ask(Question::Within(one.clone(), part)));
            }
            _ => return self.fork_on(question),
        };
        by_parts.unwrap_or(false)
    }

    fn fork_on(&mut self, question: Question) -> bool {
        self.has_guessed = true;
        let input = self.free_text_in(&question);
        let fork = match &input {
            Some(text) if self.habits.tracks_control && !self.trail.is_replaying() => {
                self.control_of_text(text, &question)
            }
            _ => Fork::default(),
        };
        let answer = self.trail.choose(fork);
        if let Question::Matches(pattern, text) = &question
            && self.parts.patterns[*pattern].matches("") != answer
        {
            self.assume_within(&self.length(text), (1, INFINITY));
        }
        let is_about_one_text = input.is_some()
            && question.subjects().iter().all(|&subject| subject.is_known() || Some(subject) == input.as_ref());
        for subject in question.subjects().into_iter().filter(|subject| !subject.is_known()) {
            let size = self.number(subject).map_or_else(|| self.length(subject), |(number, _)| number);
            for symbol in size.symbols() {
                if is_about_one_text {
                    self.numbers.control.make_brittle(symbol)
                } else {
                    self.numbers.control.tie(symbol)
                }
            }
        }
        self.learn(question, answer);
        answer
    }

    /// An input text in the question of which the input still decides everything.
    fn free_text_in(&self, question: &Question) -> Option<Value> {
        let is_free = |value: &&Value| {
            self.sequence(value).is_some_and(|text| {
                matches!(text.origin, Origin::Input)
                    && text.item_type.is_none()
                    && text.length.symbols().all(|symbol| self.numbers.control.is_alone(symbol))
            })
        };
        question.subjects().into_iter().find(is_free).cloned()
    }

    fn control_of_text(&self, text: &Value, question: &Question) -> Fork {
        if question.subjects().iter().all(|&subject| subject.is_known() || subject == text) {
            let can_force = |answer| self.texts_for(text, Some((question.clone(), answer))).next().is_some();
            return Fork { can_force_yes: can_force(true), can_force_no: can_force(false) };
        }
        // A text of which nothing is known yet can be made equal to any other, or different.
        let is_blank =
            self.facts_about(text).next().is_none() && self.numbers.range(&self.length(text)) == (0, INFINITY);
        let is_its_own = |other: &Value| {
            other == text
                || self.sequence(other).is_some_and(|other| matches!(other.origin, Origin::Input | Origin::Unknown))
        };
        if is_blank && matches!(question, Question::Equal(..)) && question.subjects().into_iter().all(is_its_own) {
            Fork::FREE
        } else {
            Fork::default()
        }
    }

    /// Takes an answer as known.
    pub(in crate::prove) fn learn(&mut self, question: Question, answer: bool) {
        if let Some(known) = self.peek(&question) {
            return self.is_impossible |= known != answer;
        }
        match (self.resolved(&question), answer) {
            (Question::Equal(left, right), true) => self.equate(left, right),
            (question, _) => {
                if let (Question::Within(item, whole), true) = (&question, answer) {
                    let is_list = self.sequence(whole).is_some_and(|whole| whole.item_type.is_some());
                    let needed = if is_list { super::Linear::constant(1) } else { self.length(item) };
                    self.assume(&needed.minus(&self.length(whole)));
                }
                self.facts.push((question, answer));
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
        if let Open::Sequence(Sequence { origin: Origin::PartOf(whole, start), .. }) = &self.opens[id as usize] {
            self.pieces.push((whole.clone(), start.clone(), older.clone()));
        }
        self.opens[id as usize] = Open::Same(older.clone());
        let is_contradicted = self.facts_about(&older).any(|(question, answer)| self.peek(&question) == Some(!answer));
        self.is_impossible |= is_contradicted;
    }

    pub(super) fn facts_about<'s>(&'s self, subject: &'s Value) -> impl Iterator<Item = (Question, bool)> + 's {
        let facts = self.facts.iter().map(|(question, answer)| (self.resolved(question), *answer));
        facts.filter(move |(question, _)| question.subjects().contains(&subject))
    }

    /// The values that a list is known not to hold.
    pub(super) fn absent_from(&self, list: &Value) -> Vec<Value> {
        let absent = |(question, answer)| {
            if let (Question::Within(item, whole), false) = (question, answer) {
                (whole == *list).then_some(item)
            } else {
                None
            }
        };
        self.facts_about(list).filter_map(absent).collect()
    }
}
