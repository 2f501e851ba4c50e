//! A situation as the search remembers it: widened, and packed into bytes.
//!
//! A picture has a key, which holds what is discrete, and a list of upper bounds on its numbers,
//! their differences and the facts about its texts and lists. Of two pictures with one key, the one
//! with no lower bound stands for every run that the other does. A point that fits a [`Layout`] is stored as its code.

mod bytes;
mod capture;
mod layout;
mod restore;

pub(super) use capture::is_enumerated;
pub(super) use layout::{Code, Layout};
pub(super) use restore::{Labels, restore};

use super::families::{Families, FamilyId};
use super::precision::Kind;
use super::subject::Subject;
use super::world::{Linear, Question, World};
use afsmc_runtime::{RunState, Seam, StateId, Type, Value};
use bytes::{Reader, write_signed, write_unsigned};

/// How a text or a list is kept.
const KEPT_WHOLE: u64 = 0;
const KEPT_BY_FACTS: u64 = 1;
const KEPT_AS_AT_START: u64 = 2;
/// By facts, and then its first item.
const KEPT_WITH_HEAD: u64 = 3;

#[derive(Default)]
pub(super) struct Picture {
    key: Vec<u8>,
    bounds: Vec<i128>,
    /// Every number has one value, and there is no open text or list, so it stands for one run's state.
    pub(super) is_point: bool,
    /// If it has one, and is not to be compared, nothing else of it is worked out.
    pub(super) code: Option<Code>,
    labels: Labels,
    terms: Terms,
    askers: Vec<StateId>,
    /// The key and the bounds as they are stored, unless it has a code.
    pub(super) bytes: Vec<u8>,
}

/// The values of a situation, taken apart. Capturing and restoring find the same, in the same order.
#[derive(Default)]
struct Terms {
    numbers: Vec<(Value, FamilyId, Kind)>,
    /// The texts and lists that are kept by their facts, with the type of a list's items.
    sequences: Vec<(Value, FamilyId, Option<Type>)>,
    /// The values that a list of their family may be searched for.
    sought: Vec<(Value, FamilyId, Type)>,
}

fn kind_of(ty: &Type) -> Kind {
    match ty {
        Type::Float => Kind::Float,
        Type::Duration => Kind::Duration,
        _ => Kind::Whole,
    }
}

/// The kind of `now`, and of whatever is set from it.
fn kind_of_instants(families: &Families) -> Kind {
    if families.reads_now && !families.compares_instants { Kind::Instant } else { Kind::Duration }
}

/// Each of the machine's compared sums, as its left side less its right, and then the other way round.
fn sum_gaps(subject: &Subject, state: &RunState, world: &mut World<'_>) -> Vec<Option<Linear>> {
    let mut side = |expr| subject.table().evaluate(state, expr, Seam::to(world)).ok().map(|value| world.linear(&value));
    let gaps = subject.families.sums.iter().flat_map(|&(left, right)| {
        let sides = side(left).zip(side(right));
        [sides.as_ref().map(|(left, right)| left.minus(right)), sides.map(|(left, right)| right.minus(&left))]
    });
    gaps.collect()
}

fn has_numbers(ty: &Type) -> bool {
    matches!(ty, Type::List(item) if !matches!(**item, Type::Text | Type::List(_)))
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
            let ((_, family, kind), (_, other_family, other_kind)) = (&self.numbers[one], &self.numbers[other]);
            one != other && family == other_family && kind == other_kind
        })
    }

    /// The questions whose answers are kept.
    fn questions(&self, families: &Families, parts: &afsmc_runtime::table::Parts) -> Vec<Question> {
        let mut questions = Vec::new();
        for (position, (value, family_id, item_type)) in self.sequences.iter().enumerate() {
            let (family, wanted) = (&families.all[*family_id], item_type.as_ref().unwrap_or(&Type::Text));
            let constants = || family.constants.iter().filter(|constant| wanted.admits(constant, parts));
            let is_alike = |(_, other_family, other_items): &&(Value, FamilyId, Option<Type>)| {
                other_family == family_id && other_items == item_type
            };
            let mut equals: Vec<&Value> =
                self.sequences[..position].iter().filter(is_alike).map(|(other, ..)| other).collect();
            if item_type.is_none() {
                equals.extend(constants().filter(|constant| constant.as_text() != Some("")));
                questions.extend(family.patterns.iter().map(|&pattern| Question::Matches(pattern, value.clone())));
            }
            questions.extend(equals.into_iter().map(|other| Question::Equal(other.clone(), value.clone())));
            // That no item is a certain text or value is worth knowing of whatever is read from the list too.
            if family.is_searched || matches!(item_type, Some(Type::Text | Type::Enum(_))) {
                let is_item = |(_, other_family, ty): &&(Value, FamilyId, Type)| {
                    item_type.is_some()
                        && other_family == family_id
                        && std::mem::discriminant(ty) == std::mem::discriminant(wanted)
                };
                let sought = constants().chain(self.sought.iter().filter(is_item).map(|(item, ..)| item));
                questions.extend(sought.map(|item| Question::Within(item.clone(), value.clone())));
            }
        }
        questions
    }
}

impl Picture {
    pub(super) fn key(&self) -> &[u8] {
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

    /// Whether a stored picture stands for every run that this one does.
    pub(super) fn is_covered_by(&self, stored: &[u8]) -> bool {
        let (key, mut bounds, is_point) = unpack(stored);
        if is_point {
            self.code.map_or_else(|| stored == self.bytes, |code| code_of(stored) == Some(code))
        } else {
            key.rest() == self.key && self.bounds.iter().all(|&bound| bound <= bounds.signed())
        }
    }
}

/// A stored picture's key and bounds, and whether it is a point.
fn unpack(stored: &[u8]) -> (Reader<'_>, Reader<'_>, bool) {
    let mut reader = Reader::new(stored);
    let header = reader.unsigned() as usize;
    (Reader::new(reader.take(header / 2)), reader, header % 2 == 1)
}

/// How a code is stored: as a point with no key.
pub(super) fn stored_code(code: Code) -> [u8; 9] {
    let mut stored = [1; 9];
    stored[1..].copy_from_slice(&code.to_le_bytes());
    stored
}

pub(super) fn code_of(stored: &[u8]) -> Option<Code> {
    Some(Code::from_le_bytes(stored.strip_prefix(&[1])?.try_into().ok()?))
}

/// Whether a stored picture stands for one run's state.
pub(super) fn is_point(stored: &[u8]) -> bool {
    unpack(stored).2
}
