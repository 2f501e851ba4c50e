//! A symbolic state as the search remembers it: widened, and packed into bytes.
//!
//! An abstract state has a key, which holds what is discrete, and a list of upper bounds on its numbers,
//! their differences and the facts about its texts and lists. Of two abstract states with one key, the one
//! with no lower bound stands for every run that the other does. A point that fits a `BitLayout` is stored as its code.

mod bytes;
mod decode;
mod encode;
#[cfg(test)]
mod tests;

pub(crate) use decode::{Labels, decode};

use crate::analysis::bit_layout::Bits;
use crate::analysis::packs::{PackId, Packs};
use crate::constraints::{Linear, PathConstraints, Predicate};
use crate::model::Model;
use crate::precision::{Abstraction, Kind, Precision};
use afsmc_runtime::{ExprId, HandlerId, RunState, Seam, StateId, Type, Value};
use bytes::{Reader, write_signed, write_unsigned};

/// How a text or a list is kept.
const KEPT_WHOLE: u64 = 0;
const KEPT_BY_FACTS: u64 = 1;
const KEPT_AS_AT_START: u64 = 2;
/// By facts, and then its first item.
const KEPT_WITH_HEAD: u64 = 3;

#[derive(Default)]
pub(crate) struct AbstractState {
    key: Vec<u8>,
    bounds: Vec<i128>,
    /// Every number has one value, and there is no open text or list, so it stands for one run's state.
    pub(crate) is_point: bool,
    /// If it has one, and is not to be compared, nothing else of it is worked out.
    pub(crate) code: Option<Bits>,
    labels: Labels,
    terms: Terms,
    askers: Vec<StateId>,
    /// Where times are clocks: the timers, each with whether it is due.
    pub(crate) timers: Vec<(bool, HandlerId)>,
    /// The key and the bounds as they are stored, unless it has a code.
    pub(crate) bytes: Vec<u8>,
}

/// The values of a symbolic state, taken apart. Encoding and decoding find the same, in the same order.
#[derive(Default)]
struct Terms {
    numbers: Vec<(Value, PackId, Kind)>,
    /// The texts and lists that are kept by their facts, with the type of a list's items.
    sequences: Vec<(Value, PackId, Option<Type>)>,
    /// The values that a list of their pack may be searched for.
    sought: Vec<(Value, PackId, Type)>,
}

/// The kind of `now`, and of whatever is set from it.
fn kind_of_instants(packs: &Packs) -> Kind {
    if packs.reads_now && !packs.compares_instants { Kind::Instant } else { Kind::Duration }
}

/// Each of the machine's compared sums, as its left side less its right, and then the other way round.
fn sum_gaps(
    model: &Model,
    abstraction: Abstraction,
    state: &RunState,
    constraints: &mut PathConstraints<'_>,
) -> Vec<Option<Linear>> {
    let is_of_data =
        |&&(side, _): &&(ExprId, ExprId)| !abstraction.has_clocks() || model.table().exprs[side].ty != Type::Duration;
    let mut side =
        |expr| model.table().evaluate(state, expr, Seam::to(constraints)).ok().map(|value| constraints.linear(&value));
    let gaps = model.packs.sums.iter().filter(is_of_data).flat_map(|&(left, right)| {
        let sides = side(left).zip(side(right));
        [sides.as_ref().map(|(left, right)| left.minus(right)), sides.map(|(left, right)| right.minus(&left))]
    });
    gaps.collect()
}

fn has_numbers(ty: &Type) -> bool {
    matches!(ty, Type::List(item) if !matches!(**item, Type::Text | Type::List(_) | Type::Record(_)))
}

impl Terms {
    fn clear(&mut self) {
        self.numbers.clear();
        self.sequences.clear();
        self.sought.clear();
    }

    /// The pairs of numbers whose difference is kept, by their positions.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + '_ {
        let all = (0..self.numbers.len()).flat_map(|one| (0..self.numbers.len()).map(move |other| (one, other)));
        all.filter(|&(one, other)| {
            let ((_, pack, kind), (_, other_pack, other_kind)) = (&self.numbers[one], &self.numbers[other]);
            one != other && pack == other_pack && kind == other_kind
        })
    }

    /// The questions whose answers are kept.
    fn predicates(&self, packs: &Packs, precision: Precision, parts: &afsmc_runtime::table::Parts) -> Vec<Predicate> {
        let mut predicates = Vec::new();
        for (position, (value, pack_id, item_type)) in self.sequences.iter().enumerate() {
            let (pack, wanted) = (&packs.all[*pack_id], item_type.as_ref().unwrap_or(&Type::Text));
            let constants = || pack.constants.iter().filter(|constant| wanted.admits(constant, parts));
            let is_alike = |(_, other_pack, other_items): &&(Value, PackId, Option<Type>)| {
                other_pack == pack_id && other_items == item_type
            };
            let mut equals: Vec<&Value> =
                self.sequences[..position].iter().filter(is_alike).map(|(other, ..)| other).collect();
            if item_type.is_none() {
                equals.extend(constants().filter(|constant| constant.as_text() != Some("")));
                predicates.extend(pack.patterns.iter().map(|&pattern| Predicate::Matches(pattern, value.clone())));
            }
            predicates.extend(equals.into_iter().map(|other| Predicate::Equal(other.clone(), value.clone())));
            // That no item is a certain text or value is worth knowing of whatever is read from the list too.
            if pack.is_searched || precision > Precision::Signs && matches!(item_type, Some(Type::Text | Type::Enum(_)))
            {
                let is_item = |(_, other_pack, ty): &&(Value, PackId, Type)| {
                    item_type.is_some()
                        && other_pack == pack_id
                        && std::mem::discriminant(ty) == std::mem::discriminant(wanted)
                };
                let sought = constants().chain(self.sought.iter().filter(is_item).map(|(item, ..)| item));
                predicates.extend(sought.map(|item| Predicate::Within(item.clone(), value.clone())));
            }
        }
        predicates
    }
}

impl AbstractState {
    pub(crate) fn key(&self) -> &[u8] {
        &self.key
    }

    fn pack(&mut self) {
        self.bytes.clear();
        write_unsigned(&mut self.bytes, 2 * self.key.len() as u64 + u64::from(self.is_point));
        self.bytes.extend_from_slice(&self.key);
        let (count, stride) = if self.is_point { (self.terms.numbers.len(), 2) } else { (self.bounds.len(), 1) };
        for position in 0..count {
            write_signed(&mut self.bytes, self.bounds[position * stride]);
        }
    }

    /// Whether a stored abstract state stands for every run that this one does.
    pub(crate) fn is_covered_by(&self, stored: &[u8]) -> bool {
        let (key, mut bounds, is_point) = unpack(stored);
        if is_point {
            self.code.map_or_else(|| stored == self.bytes, |code| code_of(stored) == Some(code))
        } else {
            key.rest() == self.key && self.bounds.iter().all(|&bound| bound <= bounds.signed())
        }
    }
}

/// A stored abstract state's key and bounds, and whether it is a point.
fn unpack(stored: &[u8]) -> (Reader<'_>, Reader<'_>, bool) {
    let mut reader = Reader::new(stored);
    let header = reader.unsigned() as usize;
    (Reader::new(reader.take(header / 2)), reader, header % 2 == 1)
}

/// How a code is stored: as a point with no key.
pub(crate) fn stored_code(code: Bits) -> [u8; 9] {
    let mut stored = [1; 9];
    stored[1..].copy_from_slice(&code.to_le_bytes());
    stored
}

pub(crate) fn code_of(stored: &[u8]) -> Option<Bits> {
    Some(Bits::from_le_bytes(stored.strip_prefix(&[1])?.try_into().ok()?))
}

/// Whether a stored abstract state stands for one run's state.
pub(crate) fn is_point(stored: &[u8]) -> bool {
    unpack(stored).2
}
