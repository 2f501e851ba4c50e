//! From a stored picture to a situation that stands for the same runs.

use super::bytes::Reader;
use super::capture::is_enumerated;
use super::{
    KEPT_AS_AT_START, KEPT_WHOLE, KEPT_WITH_HEAD, Terms, code_of, has_numbers, kind_of, kind_of_instants, sum_gaps,
    unpack,
};
use crate::prove::families::{FamilyId, Kin};
use crate::prove::moves::Situation;
use crate::prove::precision::{Kind, Precision};
use crate::prove::subject::Subject;
use crate::prove::world::{INFINITY, Linear, World};
use afsmc_runtime::{Id, OpenRequest, RequestId, RunState, Seam, StateId, Test, Timer, Type, Value};

/// What holds in every run that a picture stands for.
#[derive(Clone, Debug, Default)]
pub(in crate::prove) struct Labels {
    /// A timer fires before any time passes.
    pub(in crate::prove) is_due: bool,
    /// Whether the condition of each of [`Subject::goals`] holds.
    pub(in crate::prove) goals: Vec<bool>,
}

impl Labels {
    /// Works them out, which may fork.
    pub(super) fn read(&mut self, subject: &Subject, Situation { world, state }: &mut Situation<'_>) {
        let table = subject.table();
        self.is_due =
            state.timers.iter().any(|timer| Seam::to(world).test(Test::Less, &state.now, &timer.deadline) == Ok(false));
        self.goals.clear();
        for &goal in &subject.goals {
            let truth = table.evaluate(state, table.properties[goal].expr, Seam::to(world));
            let holds = |truth| Seam::to(world).test(Test::Less, &Value::Whole(0), &truth) == Ok(true);
            self.goals.push(truth.is_ok_and(holds));
        }
    }
}

struct Restore<'a, 'w> {
    subject: &'a Subject,
    precision: Precision,
    world: &'a mut World<'w>,
    key: Reader<'a>,
    bounds: Reader<'a>,
    is_point: bool,
    terms: Terms,
}

pub(in crate::prove) fn restore(
    subject: &Subject,
    precision: Precision,
    stored: &[u8],
    situation: &mut Situation<'_>,
    labels: &mut Labels,
) {
    let (table, families, Situation { world, state }) = (subject.table(), &subject.families, &mut *situation);
    world.clear();
    state.timers.clear();
    state.requests.clear();
    state.history.iter_mut().for_each(Vec::clear);
    if let Some((layout, code)) = subject.layout(precision).zip(code_of(stored)) {
        layout.unpack(table, code, state);
        return labels.read(subject, situation);
    }
    let (mut key, bounds, is_point) = unpack(stored);
    let flags = key.unsigned();
    (state.finished, labels.is_due) = (flags & 1 != 0, flags & 2 != 0);
    labels.goals.clear();
    labels.goals.extend(key.take(subject.goals.len()).iter().map(|&holds| holds != 0));
    state.active.clear();
    state.active.extend(std::iter::once(StateId::ROOT).chain(read_ids::<StateId>(&mut key)));
    for states in &mut state.history {
        states.extend(read_ids::<StateId>(&mut key));
    }
    state.timers.extend(read_ids(&mut key).map(|handler| Timer { handler, deadline: Value::Whole(0) }));
    state.requests.extend(read_ids(&mut key).zip(0..).map(|(state, id)| OpenRequest { id: RequestId(id), state }));
    state.next_request = RequestId(state.requests.len() as u64);

    let mut restore = Restore { subject, precision, world, key, bounds, is_point, terms: Terms::default() };
    let (instants, time) = (kind_of_instants(families), (0, INFINITY));
    state.now = if families.reads_now { restore.number(time, families.time, instants) } else { Value::Whole(0) };
    state.timers.iter_mut().for_each(|timer| timer.deadline = restore.number(time, families.time, instants));
    for &id in &subject.vars {
        let var = &table.vars[id];
        let kind = if families.instants[id] { instants } else { kind_of(&var.ty) };
        state.vars[id] = restore.value(&var.ty, families.vars[id], kind, &var.initial);
    }
    if !is_point {
        restore.relations(state);
    }
}

fn read_ids<I: Id>(key: &mut Reader<'_>) -> impl Iterator<Item = I> {
    (0..key.unsigned()).map(|_| I::at(key.unsigned() as usize))
}

impl Restore<'_, '_> {
    #[inline(always)]
    fn value(&mut self, ty: &Type, kin: Kin, kind: Kind, initial: &Value) -> Value {
        let value = match ty {
            Type::Text | Type::List(_) => self.sequence(ty, kin, initial),
            _ if is_enumerated(ty, self.precision) => Value::Whole(self.key.signed() as i64),
            _ => self.number(self.world.bounds_of(ty), kin.content, kind),
        };
        if self.subject.families.all[kin.content].is_searched && !matches!(ty, Type::List(_)) {
            self.terms.sought.push((value.clone(), kin.content, ty.clone()));
        }
        value
    }

    #[inline(always)]
    fn number(&mut self, (least, most): (i128, i128), family: FamilyId, kind: Kind) -> Value {
        let max = self.bounds.signed();
        if let Ok(number) = i64::try_from(max)
            && self.is_point
            && kind != Kind::Float
        {
            return Value::Whole(number);
        }
        self.wide_number(max, (least, most), family, kind)
    }

    fn wide_number(&mut self, max: i128, (least, most): (i128, i128), family: FamilyId, kind: Kind) -> Value {
        let min = if self.is_point { max } else { -self.bounds.signed() };
        let value = self.world.any_number((min.max(least), max.min(most)), kind == Kind::Float, false);
        if !self.is_point {
            self.terms.numbers.push((value.clone(), family, kind));
        }
        value
    }

    fn sequence(&mut self, ty: &Type, kin: Kin, initial: &Value) -> Value {
        let item_type = if let Type::List(item_type) = ty { Some((**item_type).clone()) } else { None };
        match (self.key.unsigned(), item_type) {
            (KEPT_AS_AT_START, _) => initial.clone(),
            (KEPT_WHOLE, None) => {
                let length = self.key.unsigned() as usize;
                String::from_utf8_lossy(self.key.take(length)).into_owned().into()
            }
            (KEPT_WHOLE, Some(item_type)) => {
                (0..self.key.unsigned()).map(|_| self.value(&item_type, kin, kind_of(&item_type), initial)).collect()
            }
            (kept, item_type) => {
                let length = self.number((0, INFINITY), kin.length, Kind::Whole);
                let (max, min) =
                    if has_numbers(ty) { (self.bounds.signed(), -self.bounds.signed()) } else { (INFINITY, -INFINITY) };
                let value = self.world.sequence_of(ty, self.world.linear(&length), (min, max));
                self.terms.sequences.push((value.clone(), kin.content, item_type.clone()));
                if let Some(item_type) = item_type.filter(|_| kept == KEPT_WITH_HEAD) {
                    let head = self.value(&item_type, kin, kind_of(&item_type), initial);
                    self.world.remember_item(&value, Linear::default(), head);
                }
                value
            }
        }
    }

    fn relations(&mut self, state: &RunState) {
        for (one, other) in self.terms.pairs() {
            let difference =
                self.world.linear(&self.terms.numbers[one].0).minus(&self.world.linear(&self.terms.numbers[other].0));
            self.world.assume_within(&difference, (-INFINITY, self.bounds.signed()));
        }
        for gap in sum_gaps(self.subject, state, self.world) {
            let most = self.bounds.signed();
            gap.into_iter().for_each(|gap| self.world.assume_within(&gap, (-INFINITY, most)));
        }
        for question in self.terms.questions(&self.subject.families, self.subject.table()) {
            let (may_be_yes, may_be_no) = (self.bounds.signed() == 1, self.bounds.signed() == 1);
            if may_be_yes != may_be_no {
                self.world.learn(question, may_be_yes);
            }
        }
    }
}
