//! Open texts and lists: their lengths, their parts and their items.

use super::linear::Linear;
use super::nonlinear::Range;
use super::{Open, PathConstraints, Predicate};
use crate::ordinal::INFINITY;
use afsmc_runtime::{Binary, Type, Unary, Value};

#[derive(Clone, Debug)]
pub(super) struct Sequence {
    pub(super) length: Linear,
    /// The type of a list's items. A text has none.
    pub(super) item_type: Option<Type>,
    /// Bounds on every item, if they are numbers.
    pub(super) item_range: Range,
    pub(super) provenance: Provenance,
    /// The items that have been read, by their index.
    pub(super) read: Vec<(Linear, Value)>,
}

#[derive(Clone, Debug)]
pub(super) enum Provenance {
    Input,
    Unknown,
    Joined(Value, Value),
    /// A stretch of another, which begins at this index.
    PartOf(Value, Linear),
}

impl Sequence {
    pub(super) fn empty(&self) -> Value {
        if self.item_type.is_some() { Value::from_iter([]) } else { "".into() }
    }
}

impl PathConstraints<'_> {
    pub(super) fn sequence(&self, value: &Value) -> Option<&Sequence> {
        let Value::Open(id) = self.resolve(value) else { return None };
        if let Open::Sequence(sequence) = &self.opens[id as usize] { Some(sequence) } else { None }
    }

    pub(crate) fn length(&self, value: &Value) -> Linear {
        match self.sequence(value) {
            Some(sequence) => sequence.length.clone(),
            None => Unary::Length.apply(&self.resolve(value)).map(|length| self.linear(&length)).unwrap_or_default(),
        }
    }

    /// Bounds on a list's items, if they are numbers. An empty list has its least above its greatest.
    pub(crate) fn item_range(&self, list: &Value) -> Range {
        let Value::List(items) = self.resolve(list) else {
            return self.sequence(list).map_or((-INFINITY, INFINITY), |sequence| sequence.item_range);
        };
        let ranges = items
            .iter()
            .map(|item| self.number(item).map_or((-INFINITY, INFINITY), |(item, _)| self.numbers.range(&item)));
        ranges.fold((INFINITY, -INFINITY), hull)
    }

    /// A text or a list of which only this is known.
    pub(crate) fn sequence_of(&mut self, ty: &Type, length: Linear, (min, max): Range) -> Value {
        let item_type = if let Type::List(item) = ty { Some((**item).clone()) } else { None };
        let (least, most) = item_type.as_ref().map_or((min, max), |item| self.bounds_of(item));
        let item_range = (min.max(least), max.min(most));
        self.open(Open::Sequence(Sequence {
            length,
            item_type,
            item_range,
            provenance: Provenance::Unknown,
            read: Vec::new(),
        }))
    }

    pub(super) fn any_sequence(&mut self, ty: &Type, is_input: bool) -> Value {
        let length = self.any_number(self.length_bounds(), false, is_input);
        let length = self.linear(&length);
        if let Type::List(item) = ty
            && is_input
            && self.is_at_most_zero(&length.offset(-(self.tuning.longest_input_list as i128)))
        {
            return (0..if self.is_impossible { 0 } else { self.pin(&length) }).map(|_| self.any(item, true)).collect();
        }
        let sequence = self.sequence_of(ty, length, (-INFINITY, INFINITY));
        if let (Some(Open::Sequence(fresh)), true) = (self.opens.last_mut(), is_input) {
            fresh.provenance = Provenance::Input;
        }
        sequence
    }

    pub(super) fn join(&mut self, left: &Value, right: &Value) -> Value {
        let (left, right) = (self.resolve(left), self.resolve(right));
        let Some(open) = self.sequence(&left).or(self.sequence(&right)) else {
            return Binary::Join.apply(&left, &right).unwrap_or(left);
        };
        // The items of the two may have different ranges, and `item_range` holds both.
        let item_type = open.item_type.as_ref().map(Type::widened);
        let length = self.length(&left).plus_times(1, &self.length(&right));
        let length = if length.is_small() { length } else { self.numbers.add_symbol((0, INFINITY), false, false) };
        let item_range = hull(self.item_range(&left), self.item_range(&right));
        self.open(Open::Sequence(Sequence {
            length,
            item_type,
            item_range,
            provenance: Provenance::Joined(left, right),
            read: Vec::new(),
        }))
    }

    /// The first `count` items or characters, or all but those.
    pub(super) fn part(&mut self, op: Binary, whole: &Value, count: &Value) -> Value {
        let (whole, count) = (self.resolve(whole), self.linear(count));
        let Some(sequence) = self.sequence(&whole) else {
            let count = Value::Whole(self.pin(&count) as i64);
            return op.apply(&whole, &count).unwrap_or(whole);
        };
        let (length, start) =
            if op == Binary::First { (count, Linear::default()) } else { (sequence.length.minus(&count), count) };
        if self.numbers.range(&length.minus(&sequence.length)) == (0, 0) {
            return whole;
        }
        // A loop that takes a list apart must not build a chain as long as the list.
        let provenance = match &sequence.provenance {
            Provenance::PartOf(outer, offset) => Provenance::PartOf(outer.clone(), offset.plus_times(1, &start)),
            _ => Provenance::PartOf(whole.clone(), start),
        };
        let part = Sequence { length, provenance, read: Vec::new(), ..sequence.clone() };
        self.open(Open::Sequence(part))
    }

    /// A list's item, at an index that it has.
    pub(crate) fn item_at(&mut self, list: &Value, index: &Value) -> Value {
        self.item(list, self.numbers.simplified(&self.linear(index)))
    }

    fn item(&mut self, list: &Value, index: Linear) -> Value {
        let list = self.resolve(list);
        let Some(sequence) = self.sequence(&list).cloned() else {
            let index = Value::Whole(self.pin(&index) as i64);
            return Binary::Index.apply(&list, &index).unwrap_or_else(|_| {
                self.is_impossible = true;
                index
            });
        };
        match &sequence.provenance {
            Provenance::PartOf(whole, start) => return self.item(whole, index.plus_times(1, start)),
            Provenance::Joined(left, right) => {
                let beyond = index.minus(&self.length(left));
                return if self.is_at_most_zero(&beyond.offset(1)) {
                    self.item(left, index)
                } else {
                    self.item(right, beyond)
                };
            }
            Provenance::Input | Provenance::Unknown => {}
        }
        if let Some((_, item)) =
            sequence.read.iter().find(|(earlier, _)| self.numbers.range(&earlier.minus(&index)) == (0, 0))
        {
            return item.clone();
        }
        let item = match &sequence.item_type {
            Some(ty @ (Type::Text | Type::List(_) | Type::Record(_))) => self.any(ty, false),
            ty => self.any_number(sequence.item_range, *ty == Some(Type::Float), false),
        };

        // What follows from this item is not the input's to decide, and so neither is the list's length.
        sequence.length.symbols().for_each(|symbol| self.numbers.control.tie(symbol));
        for absent in self.absent_from(&list) {
            self.is_impossible |=
                afsmc_runtime::Seam::to(self).test(afsmc_runtime::Test::Equal, &item, &absent).unwrap_or(false);
        }
        self.remember_item(&list, index, item.clone());
        item
    }

    /// Takes it as known that an open list has this item at this index.
    pub(crate) fn remember_item(&mut self, list: &Value, index: Linear, item: Value) {
        if let &Value::Open(id) = list
            && let Open::Sequence(sequence) = &mut self.opens[id as usize]
        {
            sequence.read.push((index, item.clone()));
        }
        self.learn(Predicate::Within(item, list.clone()), true);
    }
}

fn hull((a, b): Range, (c, d): Range) -> Range {
    (a.min(c), b.max(d))
}
