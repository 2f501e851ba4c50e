//! From a stored abstract state to a symbolic state that stands for the same runs.

use super::bytes::Reader;
use super::{
    KEPT_AS_AT_START, KEPT_WHOLE, KEPT_WITH_HEAD, Terms, code_of, has_numbers, kind_of_instants, sum_gaps, unpack,
};
use crate::analysis::packs::{PackId, ValuePacks};
use crate::constraints::{Clock, Linear, PathConstraints};
use crate::model::Model;
use crate::ordinal::INFINITY;
use crate::precision::{Abstraction, Kind, Precision};
use crate::symbolic::SymbolicState;
use afsmc_runtime::table::Field;
use afsmc_runtime::{EventId, Id, OpenRequest, RecordId, RequestId, RunState, Seam, StateId, Test, Timer, Type, Value};

/// What holds in every run that an abstract state stands for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Labels {
    /// A timer fires before any time passes.
    pub(crate) is_due: bool,
    /// Whether the condition of each of [`Model::goals`] holds.
    pub(crate) goals: Vec<bool>,
}

impl Labels {
    /// Works them out, which may fork.
    pub(super) fn read(
        &mut self,
        model: &Model,
        abstraction: Abstraction,
        SymbolicState { constraints, state, .. }: &mut SymbolicState<'_>,
    ) {
        self.is_due = !abstraction.has_clocks() && matches!(state.due_timer(Seam::to(constraints)), Ok(Some(_)));
        self.goals.clear();
        for &(_, goal) in &model.goals {
            let truth = model.table().evaluate(state, goal, Seam::to(constraints));
            let holds = |truth| Seam::to(constraints).test(Test::Less, &Value::Whole(0), &truth) == Ok(true);
            self.goals.push(truth.is_ok_and(holds));
        }
    }
}

struct Decoder<'a, 'w> {
    model: &'a Model,
    precision: Precision,
    constraints: &'a mut PathConstraints<'w>,
    key: Reader<'a>,
    bounds: Reader<'a>,
    is_point: bool,
    terms: Terms,
}

pub(crate) fn decode(
    model: &Model,
    abstraction: Abstraction,
    stored: &[u8],
    symbolic: &mut SymbolicState<'_>,
    labels: &mut Labels,
) {
    let (table, packs, SymbolicState { constraints, state, backlog }) = (model.table(), &model.packs, &mut *symbolic);
    constraints.clear();
    state.timers.clear();
    state.requests.clear();
    state.history.iter_mut().for_each(Vec::clear);
    backlog.known.clear();
    if let Some((layout, code)) = model.layout(abstraction).zip(code_of(stored)) {
        layout.unpack(table, code, state);
        (state.now, backlog.is_open) = (Value::Whole(0), true);
        return labels.read(model, abstraction, symbolic);
    }
    let (mut key, bounds, is_point) = unpack(stored);
    let flags = key.unsigned();
    (state.finished, labels.is_due, backlog.is_open) = (flags & 1 != 0, flags & 2 != 0, flags & 4 != 0);
    model.monitor.iter().for_each(|monitor| state.vars[monitor.is_owed] = (flags & 8 != 0).into());
    labels.goals.clear();
    labels.goals.extend(key.take(model.goals.len()).iter().map(|&holds| holds != 0));
    state.active.clear();
    state.active.extend(std::iter::once(StateId::ROOT).chain(read_ids::<StateId>(&mut key)));
    for states in &mut state.history {
        states.extend(read_ids::<StateId>(&mut key));
    }
    state.timers.extend(read_ids(&mut key).map(|handler| Timer { handler, deadline: Value::Whole(0) }));
    if abstraction.has_clocks() {
        state.now = constraints.instant(Clock::Now);
        state.timers.iter_mut().for_each(|timer| timer.deadline = constraints.instant(Clock::Timer(timer.handler)));
        let running = state.timers.len();
        state.timers.extend(read_ids(&mut key).map(|handler| Timer { handler, deadline: state.now.clone() }));
        labels.is_due = state.timers.len() > running;
    }
    state.requests.extend(read_ids(&mut key).zip(0..).map(|(state, id)| OpenRequest { id: RequestId(id), state }));
    state.next_request = RequestId(state.requests.len() as u64);
    backlog.known.extend(read_ids::<EventId>(&mut key));

    let mut decoder = Decoder {
        model,
        precision: abstraction.precision,
        constraints,
        key,
        bounds,
        is_point,
        terms: Terms::default(),
    };
    let instants = kind_of_instants(packs);
    if !abstraction.has_clocks() {
        state.now = if packs.reads_now {
            decoder.number((0, model.most_counted()), packs.time, instants)
        } else {
            Value::Whole(0)
        };
        state.timers.iter_mut().for_each(|timer| timer.deadline = decoder.number((0, INFINITY), packs.time, instants));
    }
    let dead = model.dead_vars(state);
    for &id in &model.vars {
        let var = &table.vars[id];
        let kind = if packs.instants[id] { instants } else { Kind::of(&var.ty) };
        state.vars[id] = match () {
            () if dead.contains(&id) => var.initial.clone(),
            () if model.is_clock(abstraction, id) => decoder.constraints.instant(Clock::Var(id)),
            () => decoder.value(model.type_of(id), packs.vars[id], kind, &var.initial, model.largest(id)),
        };
    }
    if !is_point {
        decoder.relations(state, abstraction);
    }
}

fn read_ids<I: Id>(key: &mut Reader<'_>) -> impl Iterator<Item = I> {
    (0..key.unsigned()).map(|_| I::at(key.unsigned() as usize))
}

impl Decoder<'_, '_> {
    #[inline(always)]
    fn value(&mut self, ty: &Type, own_packs: ValuePacks, kind: Kind, initial: &Value, largest: i128) -> Value {
        let value = match ty {
            Type::Text | Type::List(_) => self.sequence(ty, own_packs, initial),
            &Type::Record(id) => self.record(id, initial),
            _ if self.precision.enumerates(ty) => Value::Whole(self.key.signed() as i64),
            _ => {
                let (min, max) = self.constraints.bounds_of(ty);
                self.number((min.max(-largest), max.min(largest)), own_packs.content, kind)
            }
        };
        if self.model.packs.all[own_packs.content].is_searched && !matches!(ty, Type::List(_) | Type::Record(_)) {
            self.terms.sought.push((value.clone(), own_packs.content, ty.clone()));
        }
        value
    }

    /// A field that nothing reads has not been kept.
    fn record(&mut self, id: RecordId, initial: &Value) -> Value {
        let model = self.model;
        let field = |(position, field): (usize, &Field)| {
            if !model.slice.members[id][position] {
                return field.plainest(model.table());
            }
            let initial = initial.as_list().and_then(|all| all.get(position)).unwrap_or(initial);
            self.value(&field.ty, model.packs.members[id][position], Kind::of(&field.ty), initial, INFINITY)
        };
        model.table().records[id].fields.iter().enumerate().map(field).collect()
    }

    #[inline(always)]
    fn number(&mut self, (least, most): (i128, i128), pack: PackId, kind: Kind) -> Value {
        let max = self.bounds.signed();
        if let Ok(number) = i64::try_from(max)
            && self.is_point
            && kind != Kind::Float
        {
            return Value::Whole(number);
        }
        self.wide_number(max, (least, most), pack, kind)
    }

    fn wide_number(&mut self, max: i128, (least, most): (i128, i128), pack: PackId, kind: Kind) -> Value {
        let min = if self.is_point { max } else { -self.bounds.signed() };
        let value = self.constraints.any_number((min.max(least), max.min(most)), kind == Kind::Float, false);
        if !self.is_point {
            self.terms.numbers.push((value.clone(), pack, kind));
        }
        value
    }

    fn sequence(&mut self, ty: &Type, own_packs: ValuePacks, initial: &Value) -> Value {
        let item_type = if let Type::List(item_type) = ty { Some((**item_type).clone()) } else { None };
        match (self.key.unsigned(), item_type) {
            (KEPT_AS_AT_START, _) => initial.clone(),
            (KEPT_WHOLE, None) => {
                let length = self.key.unsigned() as usize;
                String::from_utf8_lossy(self.key.take(length)).into_owned().into()
            }
            (KEPT_WHOLE, Some(item_type)) => (0..self.key.unsigned())
                .map(|_| self.value(&item_type, own_packs, Kind::of(&item_type), initial, INFINITY))
                .collect(),
            (kept, item_type) => {
                let length = self.number(self.constraints.length_bounds(), own_packs.length, Kind::Whole);
                let (max, min) =
                    if has_numbers(ty) { (self.bounds.signed(), -self.bounds.signed()) } else { (INFINITY, -INFINITY) };
                let value = self.constraints.sequence_of(ty, self.constraints.linear(&length), (min, max));
                self.terms.sequences.push((value.clone(), own_packs.content, item_type.clone()));
                if let Some(item_type) = item_type.filter(|_| kept == KEPT_WITH_HEAD) {
                    let head = self.value(&item_type, own_packs, Kind::of(&item_type), initial, INFINITY);
                    self.constraints.remember_item(&value, Linear::default(), head);
                }
                value
            }
        }
    }

    fn relations(&mut self, state: &RunState, abstraction: Abstraction) {
        for (one, other) in self.terms.pairs() {
            let difference = self
                .constraints
                .linear(&self.terms.numbers[one].0)
                .minus(&self.constraints.linear(&self.terms.numbers[other].0));
            self.constraints.assume_within(&difference, (-INFINITY, self.bounds.signed()));
        }
        for gap in sum_gaps(self.model, abstraction, state, self.constraints) {
            let most = self.bounds.signed();
            gap.into_iter().for_each(|gap| self.constraints.assume_within(&gap, (-INFINITY, most)));
        }
        for predicate in self.terms.predicates(&self.model.packs, abstraction.precision, self.model.table()) {
            let (may_be_yes, may_be_no) = (self.bounds.signed() == 1, self.bounds.signed() == 1);
            if may_be_yes != may_be_no {
                self.constraints.learn(predicate, may_be_yes);
            }
        }
    }
}
