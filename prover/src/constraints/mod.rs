//! The abstract domain. What stands behind the runtime's seam while proving: open values, and all that is known of them.
//!
//! A question that what is known does not settle is a fork. It gets one answer now, which is then
//! known, and the other when the step is run again.

mod arithmetic;
mod control;
mod decisions;
mod facts;
mod functions;
mod linear;
mod merging;
mod nonlinear;
mod numbers;
mod overflow;
mod samples;
mod sequences;
mod solve;
#[cfg(test)]
mod tests;
mod time;
mod zone;

pub(crate) use decisions::Fork;
pub(crate) use facts::Predicate;
pub(crate) use linear::Linear;
pub(crate) use merging::Merging;
pub(crate) use time::{Clock, ClockBounds, is_time};

use crate::analysis::overflow::Overflow;
use crate::ordinal::{INFINITY, float_at, ordinal};
use afsmc_runtime::table::{Parts, TextOp};
use afsmc_runtime::{Arena, ExprId, MAX_VALUE_BYTES, RecordId};
use afsmc_runtime::{Binary, PatternId, Test, Type, Unary, Unknowns, Value};
use decisions::DecisionStack;
use nonlinear::Range;
use numbers::Numbers;
use sequences::Sequence;

const MOST_SYMBOLS: usize = 300;
const MOST_FACTS: usize = 600;

#[derive(Clone)]
pub(crate) struct PathConstraints<'a> {
    parts: &'a Parts,
    /// Which fields of the records are read.
    members: &'a Arena<RecordId, Vec<bool>>,
    pub(crate) numbers: Numbers,
    /// What each [`Value::Open`] stands for.
    opens: Vec<Open>,
    facts: Vec<(Predicate, bool)>,
    results: Vec<functions::Application>,
    /// For a witness: a text, a place in it, and what has turned out to stand there.
    pieces: Vec<(Value, Linear, Value)>,
    pub(crate) decisions: DecisionStack,
    /// The answers given contradict each other, so no run goes this path.
    pub(crate) is_impossible: bool,
    pub(crate) tuning: Tuning,
    /// How many symbols the state had before the move.
    given: usize,
    /// Some fork was about more than the differences of those symbols and the input's.
    has_guessed: bool,
    /// What each time among the open values stands for, and what this path needs of the clocks.
    times: Vec<time::Time>,
    pub(crate) guard: ClockBounds,
    /// Where a value may overflow. With it, numbers have 64 bits, and without it they count as unbounded.
    overflows: Option<&'a Arena<ExprId, Option<Overflow>>>,
    /// The last operation on floats may have overflowed.
    may_be_infinite: bool,
    merger: merging::Merger<'a>,
}

/// How much work to spend on being exact.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tuning {
    /// The most values to try one by one, where arithmetic on them cannot be followed exactly.
    pub(crate) most_tried: i128,
    /// The most values to try one by one for a number that goes into a text.
    pub(crate) most_shown: i128,
    /// An input list up to this long is followed item by item.
    pub(crate) longest_input_list: usize,
    /// Whether to work out what each fork lets the input force.
    pub(crate) tracks_control: bool,
}

#[derive(Clone, Debug)]
enum Open {
    Whole(Linear),
    /// By [`ordinal`].
    Float(Linear),
    Sequence(Sequence),
    /// It has turned out equal to this.
    Same(Value),
}

impl<'a> PathConstraints<'a> {
    pub(crate) fn new(
        parts: &'a Parts,
        members: &'a Arena<RecordId, Vec<bool>>,
        tuning: Tuning,
        overflows: Option<&'a Arena<ExprId, Option<Overflow>>>,
    ) -> Self {
        let (numbers, opens, facts, pieces, decisions, times, guard, merger) = Default::default();
        let (is_impossible, given, has_guessed, may_be_infinite) = Default::default();
        Self {
            parts,
            members,
            results: Vec::new(),
            numbers,
            opens,
            facts,
            pieces,
            decisions,
            is_impossible,
            tuning,
            given,
            has_guessed,
            times,
            guard,
            overflows,
            may_be_infinite,
            merger,
        }
    }

    /// Begins the paths of a move.
    pub(crate) fn restart(&mut self, mode: Merging) {
        self.decisions.restart();
        if mode != Merging::Off || self.merger.mode != Merging::Off {
            self.merger = merging::Merger { mode, ..Default::default() };
        }
    }

    /// A fork that the input cannot decide, and that shows nothing.
    pub(crate) fn either(&mut self) -> bool {
        self.has_guessed = true;
        self.is_impossible || self.decisions.choose(Fork::default())
    }

    /// Forks so many ways, and gives the number of this one.
    pub(crate) fn one_of(&mut self, count: i64, is_input: bool) -> i64 {
        let fork = if is_input { Fork::FREE } else { Fork::default() };
        (0..count - 1).find(|_| self.decisions.choose(fork)).unwrap_or(count - 1)
    }

    /// Comes to know what `other` knows, and keeps its own decisions.
    pub(crate) fn copy_from(&mut self, other: &Self) {
        if !self.opens.is_empty() || !other.opens.is_empty() || self.numbers.len() > 0 {
            self.numbers.copy_from(&other.numbers);
            self.opens.clone_from(&other.opens);
            self.facts.clone_from(&other.facts);
            self.results.clone_from(&other.results);
            self.pieces.clone_from(&other.pieces);
        }
        self.times.clone_from(&other.times);
        self.guard.clear();
        self.merger.base = None;
        self.numbers.spent.set(0);
        (self.is_impossible, self.given, self.has_guessed) = (other.is_impossible, other.numbers.len(), false);
    }

    /// Whether some input takes this path from every run that `before` stands for: its forks have said nothing of the state.
    pub(crate) fn is_open_to_all(&self, before: &Self) -> bool {
        !self.has_guessed && self.numbers.says_no_more_than(&before.numbers)
    }

    /// Gives up on this path if it has grown too costly to follow. The search is then not complete.
    fn is_abandoned(&mut self) -> bool {
        let is_too_large =
            self.numbers.len() > MOST_SYMBOLS || self.facts.len() > MOST_FACTS || self.numbers.is_exhausted();
        self.decisions.is_cut |= is_too_large;
        self.is_impossible |= is_too_large;
        self.is_impossible
    }

    /// Forgets everything.
    pub(crate) fn clear(&mut self) {
        if !self.opens.is_empty() || self.numbers.len() > 0 {
            self.numbers.clear();
            self.opens.clear();
            self.facts.clear();
            self.results.clear();
            self.pieces.clear();
        }
        self.times.clear();
        (self.is_impossible, self.decisions.is_cut) = (false, false);
    }

    /// About how much the last run of a step has cost, in steps on known values.
    pub(crate) fn effort(&self) -> usize {
        let (symbols, questions) = (self.numbers.len(), self.decisions.depth());
        if symbols == 0 {
            return questions / 4;
        }
        let each_question = 4 + symbols * symbols / 16 + self.numbers.sum_count().pow(2);
        // A path that was given up proves nothing, so it counts for more, and a search of such ways ends soon.
        let spent = self.numbers.spent.get() / if self.numbers.is_exhausted() { 1 } else { 16 };
        8 * symbols + spent.max(questions * each_question) + self.facts.len() * (1 + self.facts.len() / 16)
    }

    fn open(&mut self, open: Open) -> Value {
        self.opens.push(open);
        Value::Open(self.opens.len() as u32 - 1)
    }

    /// The value, as plain as what is known makes it.
    pub(crate) fn resolve(&self, value: &Value) -> Value {
        let (&Value::Open(id), false) = (value, is_time(value)) else { return value.clone() };
        let point = |linear| Some(self.numbers.range(linear)).filter(|(min, max)| min == max).map(|(point, _)| point);
        let plain = match &self.opens[id as usize] {
            Open::Same(other) => Some(self.resolve(other)),
            Open::Whole(linear) => point(linear).and_then(|point| i64::try_from(point).ok()).map(Value::Whole),
            Open::Float(linear) => point(linear).map(|point| float_at(point).into()),
            Open::Sequence(sequence) => (point(&sequence.length) == Some(0)).then(|| sequence.empty()),
        };
        plain.unwrap_or_else(|| value.clone())
    }

    /// A number as a sum, and whether it is a float.
    pub(crate) fn number(&self, value: &Value) -> Option<(Linear, bool)> {
        match *value {
            Value::Whole(number) => Some((Linear::constant(number.into()), false)),
            Value::Float(number) => Some((Linear::constant(ordinal(number)), true)),
            Value::Open(id) => match self.opens.get(id as usize)? {
                Open::Whole(linear) => Some((linear.clone(), false)),
                Open::Float(linear) => Some((linear.clone(), true)),
                _ => None,
            },
            _ => None,
        }
    }

    pub(crate) fn linear(&self, value: &Value) -> Linear {
        self.number(value).unwrap_or_default().0
    }

    /// The value that a sum stands for.
    pub(crate) fn value_of(&mut self, linear: Linear, is_float: bool) -> Value {
        match (linear.terms.is_empty(), is_float, i64::try_from(linear.constant)) {
            (true, true, _) => float_at(linear.constant).into(),
            (true, false, Ok(number)) => Value::Whole(number),
            (_, true, _) => self.open(Open::Float(linear)),
            (_, false, _) => self.open(Open::Whole(linear)),
        }
    }

    /// Any number within the bounds.
    pub(crate) fn any_number(&mut self, (min, max): Range, is_float: bool, is_input: bool) -> Value {
        self.is_impossible |= min > max;
        let linear = if min >= max || self.is_abandoned() {
            Linear::constant(max.clamp(i64::MIN.into(), i64::MAX.into()))
        } else {
            self.numbers.add_symbol((min, max), is_float, is_input)
        };
        self.value_of(linear, is_float)
    }

    /// Any value of the type.
    pub(crate) fn any(&mut self, ty: &Type, is_input: bool) -> Value {
        match ty {
            Type::Text | Type::List(_) => self.any_sequence(ty, is_input),
            &Type::Record(id) => {
                let (parts, fields) = (self.parts, self.parts.records[id].fields.iter().zip(&self.members[id]));
                fields
                    .map(
                        |(field, &is_read)| if is_read { self.any(&field.ty, is_input) } else { field.plainest(parts) },
                    )
                    .collect()
            }
            _ => self.any_number(self.bounds_of(ty), *ty == Type::Float, is_input),
        }
    }

    /// The bounds of a type of number. Unless overflow counts, `int` and `duration` have none.
    pub(crate) fn bounds_of(&self, ty: &Type) -> Range {
        let (min, max) = ty.bounds(self.parts).unwrap_or((i64::MIN, i64::MAX));
        if self.overflows.is_some() && *ty != Type::Float {
            return (min.into(), max.into());
        }
        (if min == i64::MIN { -INFINITY } else { min.into() }, if max == i64::MAX { INFINITY } else { max.into() })
    }

    /// The bounds of a text's or a list's length.
    pub(crate) fn length_bounds(&self) -> Range {
        (0, if self.overflows.is_some() { MAX_VALUE_BYTES as i128 } else { INFINITY })
    }

    /// Takes `linear <= 0` as known.
    pub(crate) fn assume(&mut self, linear: &Linear) {
        self.is_impossible = self.is_abandoned() || self.numbers.assume(linear).is_none();
    }

    pub(crate) fn assume_within(&mut self, linear: &Linear, range: Range) {
        self.is_impossible = self.is_impossible || self.numbers.assume_within(linear, range).is_none();
    }
}

impl Unknowns for PathConstraints<'_> {
    fn unary(&mut self, op: Unary, value: &Value) -> Value {
        match op {
            Unary::Length => self.value_of(self.length(value), false),
            Unary::ToFloat | Unary::Round => self.convert(op, value),
        }
    }

    fn binary(&mut self, op: Binary, left: &Value, right: &Value) -> Value {
        match op {
            _ if is_time(left) || is_time(right) => self.add_times(left, right, op == Binary::Subtract),
            Binary::Join => self.join(left, right),
            Binary::Index => self.item_at(left, right),
            Binary::First | Binary::After => self.part(op, left, right),
            _ => self.arithmetic(op, left, right),
        }
    }

    fn test(&mut self, test: Test, left: &Value, right: &Value) -> bool {
        if is_time(left) || is_time(right) {
            let is_less = test == Test::Less;
            return self.is_time_at_most(left, is_less.into(), right)
                && (is_less || self.is_time_at_most(right, 0, left));
        }
        match (test, self.number(left), self.number(right)) {
            (Test::Less, Some((left, _)), Some((right, _))) => self.is_at_most_zero(&left.minus(&right).offset(1)),
            (Test::Equal, Some((left, _)), Some((right, _))) => {
                self.is_at_most_zero(&left.minus(&right)) && self.is_at_most_zero(&right.minus(&left))
            }
            (Test::Within, ..) => self.ask(Predicate::Within(left.clone(), right.clone())),
            _ => self.ask(Predicate::Equal(left.clone(), right.clone())),
        }
    }

    fn matches(&mut self, pattern: PatternId, text: &Value) -> bool {
        self.ask(Predicate::Matches(pattern, text.clone()))
    }

    fn show(&mut self, value: &Value, ty: &Type) -> Value {
        if let Some((number, false)) = self.number(value)
            && self.count(&number) <= self.tuning.most_shown
        {
            let number = Value::Whole(self.pin(&number) as i64);
            return self.parts.show(&number, ty).to_string().into();
        }
        let text = self.any(&Type::Text, false);
        self.assume_within(&self.length(&text), (1, INFINITY));
        text
    }

    fn text(&mut self, op: TextOp, operands: &[Value], ty: &Type) -> Value {
        self.text_function(op, operands, ty)
    }

    fn sqrt(&mut self, value: &Value) -> Value {
        self.root(value)
    }

    fn items(&mut self, list: &Value) -> Option<Value> {
        self.short_list(list)
    }

    fn total(&mut self, expr: ExprId, list: &Value) -> Value {
        self.long_total(expr, list)
    }

    fn overflows(&mut self, expr: ExprId, value: &Value) -> bool {
        let site = self.overflows.and_then(|sites| *sites.get(afsmc_runtime::Id::index(expr))?);
        site.is_some_and(|kind| self.is_too_large(kind, value))
    }

    fn is_merging(&self) -> bool {
        self.merger.mode != Merging::Off
    }

    fn join_paths(&mut self, control: &mut dyn Iterator<Item = usize>, values: &mut dyn Iterator<Item = &Value>) {
        self.merge(control, values);
    }

    fn any_item(&mut self, list: &Value) -> Value {
        let index = self.any(&Type::Whole(0, i64::MAX), false);
        self.assume(&self.linear(&index).minus(&self.length(list)).offset(1));
        self.item_at(list, &index)
    }
}
