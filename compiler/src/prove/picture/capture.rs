//! From a situation to its picture.

use super::bytes::{write_signed, write_unsigned};
use super::{
    KEPT_AS_AT_START, KEPT_BY_FACTS, KEPT_WHOLE, KEPT_WITH_HEAD, Picture, has_numbers, kind_of, kind_of_instants,
    sum_gaps,
};
use crate::prove::families::{FamilyId, Kin};
use crate::prove::moves::Situation;
use crate::prove::precision::{Kind, Precision};
use crate::prove::subject::Subject;
use crate::prove::world::{INFINITY, Linear, World};
use afsmc_runtime::{Id, RunState, Type, Value};
use smallvec::SmallVec;

struct Capture<'a, 'w> {
    subject: &'a Subject,
    precision: Precision,
    world: &'a mut World<'w>,
    picture: &'a mut Picture,
}

/// Whether each value of this type gets a state of its own.
pub(in crate::prove) fn is_enumerated(ty: &Type, precision: Precision) -> bool {
    match *ty {
        Type::Bool | Type::Enum(_) => true,
        Type::Whole(min, max) => i128::from(max) - i128::from(min) < precision.widest_enumerated(),
        _ => false,
    }
}

impl Picture {
    /// Takes the picture of a situation. That may fork, since a key holds nothing open.
    ///
    /// A point's differences follow from its values, so they are worked out only if it is to be compared.
    #[inline]
    pub(in crate::prove) fn capture(
        &mut self,
        subject: &Subject,
        precision: Precision,
        situation: &mut Situation<'_>,
        is_compared: bool,
    ) {
        self.code = subject.layout(precision).and_then(|layout| layout.pack(&situation.state, Value::as_whole));
        self.is_point = true;
        if self.code.is_none() || is_compared {
            self.capture_in_full(subject, precision, situation, is_compared);
        }
    }

    fn capture_in_full(
        &mut self,
        subject: &Subject,
        precision: Precision,
        situation: &mut Situation<'_>,
        is_compared: bool,
    ) {
        self.labels.read(subject, situation);
        let (table, families, Situation { world, state }) = (subject.table(), &subject.families, situation);
        // Pinning a small value can narrow the others, so it comes before any bound is read.
        for &var in subject
            .vars
            .iter()
            .filter(|&&var| matches!(state.vars[var], Value::Open(_)) && is_enumerated(&table.vars[var].ty, precision))
        {
            world.pin(&world.linear(&state.vars[var]));
        }
        self.code =
            subject.layout(precision).and_then(|layout| layout.pack(state, |value| world.resolve(value).as_whole()));
        self.key.clear();
        self.bounds.clear();
        self.terms.clear();
        self.key.push(u8::from(state.finished) | u8::from(self.labels.is_due) << 1);
        self.key.extend(self.labels.goals.iter().map(|&holds| u8::from(holds)));
        write_ids(&mut self.key, state.active.iter().copied().skip(1));
        for (states, &is_lasting) in state.history.iter().zip(&subject.lasting_histories) {
            write_ids(&mut self.key, if is_lasting { &states[..] } else { &[] }.iter().copied());
        }
        write_ids(&mut self.key, state.timers.iter().map(|timer| timer.handler));
        // Any open request may be answered next, so their order does not matter.
        self.askers.clear();
        self.askers.extend(state.requests.iter().map(|request| request.state));
        self.askers.sort_unstable();
        write_ids(&mut self.key, self.askers.iter().copied());

        let mut capture = Capture { subject, precision, world, picture: self };
        let instants = kind_of_instants(families);
        if families.reads_now {
            capture.number(&state.now, families.time, instants);
        }
        for timer in &state.timers {
            // Unless the machine reads `now`, the clock is set back to zero at every step.
            let origin = if families.reads_now { Linear::default() } else { capture.world.linear(&state.now) };
            let deadline = capture.world.value_of(capture.world.linear(&timer.deadline).minus(&origin), false);
            capture.number(&deadline, families.time, instants);
        }
        for &id in &subject.vars {
            let (var, value) = (&table.vars[id], &state.vars[id]);
            let kind = if families.instants[id] { instants } else { kind_of(&var.ty) };
            capture.value(value, &var.ty, families.vars[id], kind, Some(&var.initial));
        }
        if is_compared || !capture.picture.is_point {
            capture.relations(state);
        }
        self.pack();
    }
}

fn write_ids(key: &mut Vec<u8>, ids: impl ExactSizeIterator<Item = impl Id>) {
    write_unsigned(key, ids.len() as u64);
    ids.for_each(|id| write_unsigned(key, id.index() as u64));
}

impl Capture<'_, '_> {
    fn value(&mut self, value: &Value, ty: &Type, kin: Kin, kind: Kind, initial: Option<&Value>) {
        if self.subject.families.all[kin.content].is_searched && !matches!(ty, Type::List(_)) {
            self.picture.terms.sought.push((value.clone(), kin.content, ty.clone()));
        }
        match ty {
            Type::Text | Type::List(_) => self.sequence(&self.world.resolve(value), ty, kin, initial),
            _ if is_enumerated(ty, self.precision) => {
                let number = value.as_whole().map_or_else(|| self.world.pin(&self.world.linear(value)), i128::from);
                write_signed(&mut self.picture.key, number);
            }
            _ => self.number(value, kin.content, kind),
        }
    }

    #[inline(always)]
    fn number(&mut self, value: &Value, family_id: FamilyId, kind: Kind) {
        let (min, max) = value.as_whole().map_or_else(
            || self.world.numbers.range(&self.world.linear(value)),
            |number| (number.into(), number.into()),
        );
        let family = &self.subject.families.all[family_id];
        let (above, below) = (self.precision.widen(max, kind, family), self.precision.widen(-min, kind, family));
        self.picture.is_point &= above == -below;
        self.picture.bounds.push(above);
        self.picture.bounds.push(below);
        self.picture.terms.numbers.push((
            value.as_whole().map_or_else(|| value.clone(), Value::Whole),
            family_id,
            kind,
        ));
    }

    fn sequence(&mut self, value: &Value, ty: &Type, kin: Kin, initial: Option<&Value>) {
        let (family, key, longest) =
            (&self.subject.families.all[kin.content], &mut self.picture.key, self.precision.longest_kept());
        match (value, ty) {
            _ if Some(value) == initial => write_unsigned(key, KEPT_AS_AT_START),
            (Value::Text(text), _) if text.len() <= 10 * longest || family.constants.contains(value) => {
                write_unsigned(key, KEPT_WHOLE);
                write_unsigned(key, text.len() as u64);
                key.extend_from_slice(text.as_bytes());
            }
            (Value::List(list), Type::List(item_type)) if list.len() <= longest => {
                write_unsigned(key, KEPT_WHOLE);
                write_unsigned(key, list.len() as u64);
                list.iter().for_each(|item| self.value(item, item_type, kin, kind_of(item_type), None));
            }
            _ => {
                let has_head = family.has_head
                    && matches!(ty, Type::List(_))
                    && !self.world.is_at_most_zero(&self.world.length(value));
                write_unsigned(key, if has_head { KEPT_WITH_HEAD } else { KEPT_BY_FACTS });
                let length = self.world.value_of(self.world.length(value), false);
                self.number(&length, kin.length, Kind::Whole);
                let item_type = if let Type::List(item_type) = ty { Some((**item_type).clone()) } else { None };
                if let Some(kind) = item_type.as_ref().filter(|_| has_numbers(ty)).map(kind_of) {
                    let (min, max) = self.world.item_range(value);
                    self.picture
                        .bounds
                        .extend([max, -min].map(|bound| self.precision.widen_items(bound, kind, family)));
                }
                self.picture.is_point = false;
                self.picture.terms.sequences.push((value.clone(), kin.content, item_type.clone()));
                if let Some(item_type) = item_type.filter(|_| has_head) {
                    let head = self.world.item_at(value, &Value::Whole(0));
                    self.value(&head, &item_type, kin, kind_of(&item_type), None);
                }
            }
        }
    }

    fn relations(&mut self, state: &RunState) {
        let (families, Picture { terms, bounds, .. }) = (&self.subject.families, &mut *self.picture);
        let sums: SmallVec<[Linear; 8]> = terms.numbers.iter().map(|(value, ..)| self.world.linear(value)).collect();
        for (one, other) in terms.pairs() {
            let ((_, family, kind), most) =
                (&terms.numbers[one], self.world.numbers.upper_of_gap(&sums[one], &sums[other]));
            bounds.push(self.precision.widen_difference(most, *kind, &families.all[*family]));
        }
        for gap in sum_gaps(self.subject, state, self.world) {
            let most = gap.map_or(INFINITY, |gap| self.world.numbers.upper(&gap));
            bounds.push(if most > 0 { INFINITY } else { most.max(-1) });
        }
        for question in terms.questions(families, self.subject.table()) {
            let answer = self.world.peek(&question);
            bounds.extend([answer != Some(false), answer != Some(true)].map(i128::from));
        }
    }
}
