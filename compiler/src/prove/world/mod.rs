//! What stands behind the runtime's seam while proving: open values, and all that is known of them.
//!
//! A question that what is known does not settle is a fork. It gets one answer now, which is then
//! known, and the other when the step is run again.

mod arithmetic;
mod control;
mod curve;
mod facts;
mod linear;
mod numbers;
mod samples;
mod sequences;
mod solve;
mod trail;
mod zone;

pub(super) use curve::{float_at, ordinal};
pub(super) use facts::Question;
pub(super) use linear::{INFINITY, Linear};
pub(super) use trail::Fork;

use afsmc_runtime::table::Parts;
use afsmc_runtime::{Binary, PatternId, Test, Type, Unary, Unknowns, Value};
use curve::Range;
use numbers::Numbers;
use sequences::Sequence;
use trail::Trail;

const MOST_SYMBOLS: usize = 300;
const MOST_FACTS: usize = 600;

#[derive(Clone)]
pub(super) struct World<'a> {
    parts: &'a Parts,
    pub(super) numbers: Numbers,
    /// What each [`Value::Open`] stands for.
    opens: Vec<Open>,
    facts: Vec<(Question, bool)>,
    /// For a witness: a text, a place in it, and what has turned out to stand there.
    pieces: Vec<(Value, Linear, Value)>,
    pub(super) trail: Trail,
    /// The answers given contradict each other, so no run goes this way.
    pub(super) is_impossible: bool,
    pub(super) habits: Habits,
    /// How many symbols the state had before the move.
    given: usize,
    /// Some fork was about more than the differences of those symbols and the input's.
    has_guessed: bool,
}

/// How much work to spend on being exact.
#[derive(Clone, Copy, Debug)]
pub(super) struct Habits {
    /// The most values to try one by one, where arithmetic on them cannot be followed exactly.
    pub(super) most_tried: i128,
    /// The most values to try one by one for a number that goes into a text.
    pub(super) most_shown: i128,
    /// An input list up to this long is followed item by item.
    pub(super) longest_input_list: usize,
    /// Whether to work out what each fork lets the input force.
    pub(super) tracks_control: bool,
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

impl<'a> World<'a> {
    pub(super) fn new(parts: &'a Parts, habits: Habits) -> Self {
        let (numbers, opens, facts, pieces, trail) = Default::default();
        Self { parts, numbers, opens, facts, pieces, trail, is_impossible: false, habits, given: 0, has_guessed: false }
    }

    /// Comes to know what `other` knows, and keeps its own trail.
    pub(super) fn copy_from(&mut self, other: &Self) {
        if !self.opens.is_empty() || !other.opens.is_empty() || self.numbers.len() > 0 {
            self.numbers.copy_from(&other.numbers);
            self.opens.clone_from(&other.opens);
            self.facts.clone_from(&other.facts);
            self.pieces.clone_from(&other.pieces);
        }
        self.numbers.spent.set(0);
        (self.is_impossible, self.given, self.has_guessed) = (other.is_impossible, other.numbers.len(), false);
    }

    /// Whether some input takes this way from every run that `before` stands for: its forks have said nothing of the state.
    pub(super) fn is_open_to_all(&self, before: &Self) -> bool {
        !self.has_guessed && self.numbers.says_no_more_than(&before.numbers)
    }

    /// Gives up on this way if it has grown too costly to follow. The search is then not complete.
    fn is_abandoned(&mut self) -> bool {
        let is_too_large =
            self.numbers.len() > MOST_SYMBOLS || self.facts.len() > MOST_FACTS || self.numbers.is_exhausted();
        self.trail.is_cut |= is_too_large;
        self.is_impossible |= is_too_large;
        self.is_impossible
    }

    /// Forgets everything.
    pub(super) fn clear(&mut self) {
        if !self.opens.is_empty() || self.numbers.len() > 0 {
            *self = Self::new(self.parts, self.habits);
        }
    }

    /// About how much the last run of a step has cost, in steps on known values.
    pub(super) fn effort(&self) -> usize {
        let (symbols, questions) = (self.numbers.len(), self.trail.depth());
        let each_question = 4 + symbols * symbols / 16 + self.numbers.sum_count().pow(2);
        // A way that was given up proves nothing, so it counts for more, and a search of such ways ends soon.
        let spent = self.numbers.spent.get() / if self.numbers.is_exhausted() { 1 } else { 16 };
        8 * symbols + spent.max(questions * each_question) + self.facts.len() * (1 + self.facts.len() / 16)
    }

    fn open(&mut self, open: Open) -> Value {
        self.opens.push(open);
        Value::Open(self.opens.len() as u32 - 1)
    }

    /// The value, as plain as what is known makes it.
    pub(super) fn resolve(&self, value: &Value) -> Value {
        let Value::Open(id) = *value else { return value.clone() };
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
    pub(super) fn number(&self, value: &Value) -> Option<(Linear, bool)> {
        match *value {
            Value::Whole(number) => Some((Linear::constant(number.into()), false)),
            Value::Float(number) => Some((Linear::constant(ordinal(number)), true)),
            Value::Open(id) => match &self.opens[id as usize] {
                Open::Whole(linear) => Some((linear.clone(), false)),
                Open::Float(linear) => Some((linear.clone(), true)),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn linear(&self, value: &Value) -> Linear {
        self.number(value).unwrap_or_default().0
    }

    /// The value that a sum stands for.
    pub(super) fn value_of(&mut self, linear: Linear, is_float: bool) -> Value {
        match (linear.terms.is_empty(), is_float, i64::try_from(linear.constant)) {
            (true, true, _) => float_at(linear.constant).into(),
            (true, false, Ok(number)) => Value::Whole(number),
            (_, true, _) => self.open(Open::Float(linear)),
            (_, false, _) => self.open(Open::Whole(linear)),
        }
    }

    /// Any number within the bounds.
    pub(super) fn any_number(&mut self, (min, max): Range, is_float: bool, is_input: bool) -> Value {
        self.is_impossible |= min > max;
        let linear = if min >= max || self.is_abandoned() {
            Linear::constant(max.clamp(i64::MIN.into(), i64::MAX.into()))
        } else {
            self.numbers.add_symbol((min, max), is_float, is_input)
        };
        self.value_of(linear, is_float)
    }

    /// Any value of the type.
    pub(super) fn any(&mut self, ty: &Type, is_input: bool) -> Value {
        match ty {
            Type::Text | Type::List(_) => self.any_sequence(ty, is_input),
            _ => self.any_number(self.bounds_of(ty), *ty == Type::Float, is_input),
        }
    }

    /// The bounds of a type of number. `int` and `duration` count as unbounded.
    pub(super) fn bounds_of(&self, ty: &Type) -> Range {
        let (min, max) = ty.bounds(self.parts).unwrap_or((i64::MIN, i64::MAX));
        (if min == i64::MIN { -INFINITY } else { min.into() }, if max == i64::MAX { INFINITY } else { max.into() })
    }

    /// Takes `linear <= 0` as known.
    pub(super) fn assume(&mut self, linear: &Linear) {
        self.is_impossible = self.is_abandoned() || self.numbers.assume(linear).is_none();
    }

    pub(super) fn assume_within(&mut self, linear: &Linear, range: Range) {
        self.is_impossible = self.is_impossible || self.numbers.assume_within(linear, range).is_none();
    }
}

impl Unknowns for World<'_> {
    fn unary(&mut self, op: Unary, value: &Value) -> Value {
        match op {
            Unary::Length => self.value_of(self.length(value), false),
            Unary::ToFloat | Unary::Round => self.convert(op, value),
        }
    }

    fn binary(&mut self, op: Binary, left: &Value, right: &Value) -> Value {
        match op {
            Binary::Join => self.join(left, right),
            Binary::Index => self.item_at(left, right),
            Binary::First | Binary::After => self.part(op, left, right),
            _ => self.arithmetic(op, left, right),
        }
    }

    fn test(&mut self, test: Test, left: &Value, right: &Value) -> bool {
        match (test, self.number(left), self.number(right)) {
            (Test::Less, Some((left, _)), Some((right, _))) => self.is_at_most_zero(&left.minus(&right).offset(1)),
            (Test::Equal, Some((left, _)), Some((right, _))) => {
                self.is_at_most_zero(&left.minus(&right)) && self.is_at_most_zero(&right.minus(&left))
            }
            (Test::Within, ..) => self.ask(Question::Within(left.clone(), right.clone())),
            _ => self.ask(Question::Equal(left.clone(), right.clone())),
        }
    }

    fn matches(&mut self, pattern: PatternId, text: &Value) -> bool {
        self.ask(Question::Matches(pattern, text.clone()))
    }

    fn show(&mut self, value: &Value, ty: &Type) -> Value {
        if let Some((number, false)) = self.number(value)
            && self.count(&number) <= self.habits.most_shown
        {
            let number = Value::Whole(self.pin(&number) as i64);
            return self.parts.show(&number, ty).to_string().into();
        }
        let text = self.any(&Type::Text, false);
        self.assume_within(&self.length(&text), (1, INFINITY));
        text
    }

    fn overflows(&mut self, _: afsmc_runtime::ExprId, _: &Value) -> bool {
        false
    }

    fn any_item(&mut self, list: &Value) -> Value {
        let index = self.any(&Type::Whole(0, i64::MAX), false);
        self.assume(&self.linear(&index).minus(&self.length(list)).offset(1));
        self.item_at(list, &index)
    }
}
