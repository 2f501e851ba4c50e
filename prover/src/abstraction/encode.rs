//! From a symbolic state to its abstract state.

use super::bytes::{write_signed, write_unsigned};
use super::{
    AbstractState, KEPT_AS_AT_START, KEPT_BY_FACTS, KEPT_WHOLE, KEPT_WITH_HEAD, has_numbers, kind_of_instants, sum_gaps,
};
use crate::analysis::packs::{PackId, ValuePacks};
use crate::constraints::{Clock, Linear, PathConstraints};
use crate::model::Model;
use crate::ordinal::INFINITY;
use crate::precision::{Abstraction, Kind, Precision, Time};
use crate::symbolic::SymbolicState;
use afsmc_runtime::{HandlerId, Id, RunState, Type, Value};
use smallvec::SmallVec;

struct Encoder<'a, 'w> {
    model: &'a Model,
    precision: Precision,
    constraints: &'a mut PathConstraints<'w>,
    encoded: &'a mut AbstractState,
}

impl AbstractState {
    /// Abstracts a symbolic state, and forgets its dead vars. That may fork, since a key holds nothing open.
    ///
    /// A point's differences follow from its values, so they are worked out only if it is to be compared.
    #[inline]
    pub(crate) fn encode(
        &mut self,
        model: &Model,
        abstraction: Abstraction,
        symbolic: &mut SymbolicState<'_>,
        is_compared: bool,
    ) {
        self.code = model.layout(abstraction).and_then(|layout| layout.pack(&symbolic.state, Value::as_whole));
        self.is_point = true;
        if self.code.is_none() || is_compared {
            self.encode_in_full(model, abstraction, symbolic, is_compared);
        }
    }

    fn encode_in_full(
        &mut self,
        model: &Model,
        abstraction: Abstraction,
        symbolic: &mut SymbolicState<'_>,
        is_compared: bool,
    ) {
        let (table, packs, precision) = (model.table(), &model.packs, abstraction.precision);
        let dead = model.dead_vars(&symbolic.state);
        dead.iter().for_each(|&var| symbolic.state.vars[var] = table.vars[var].initial.clone());
        if abstraction.has_clocks() {
            self.read_timers(model, abstraction, symbolic);
        }
        self.labels.read(model, abstraction, symbolic);
        let SymbolicState { constraints, state, backlog } = symbolic;
        // Pinning a small value can narrow the others, so it comes before any bound is read.
        for &var in &model.vars {
            if matches!(state.vars[var], Value::Open(_)) && precision.enumerates(&table.vars[var].ty) {
                constraints.pin(&constraints.linear(&state.vars[var]));
            }
        }
        self.code = model
            .layout(abstraction)
            .and_then(|layout| layout.pack(state, |value| constraints.resolve(value).as_whole()));
        self.key.clear();
        self.bounds.clear();
        self.terms.clear();
        let is_owed = model.is_owed(state);
        self.key.push(
            [state.finished, self.labels.is_due, backlog.is_open, is_owed]
                .iter()
                .rev()
                .fold(0, |flags, &flag| flags << 1 | u8::from(flag)),
        );
        self.key.extend(self.labels.goals.iter().map(|&holds| u8::from(holds)));
        write_ids(&mut self.key, state.active.iter().copied().skip(1));
        for (states, &is_lasting) in state.history.iter().zip(&model.lasting_histories) {
            write_ids(&mut self.key, if is_lasting { &states[..] } else { &[] }.iter().copied());
        }
        if abstraction.has_clocks() {
            let (running, due) = self.timers.split_at(self.timers.partition_point(|&(is_due, _)| !is_due));
            [running, due]
                .into_iter()
                .for_each(|timers| write_ids(&mut self.key, timers.iter().map(|&(_, handler)| handler)));
        } else {
            write_ids(&mut self.key, state.timers.iter().map(|timer| timer.handler));
        }
        // Any open request may be answered next, so their order does not matter.
        self.askers.clear();
        self.askers.extend(state.requests.iter().map(|request| request.state));
        self.askers.sort_unstable();
        write_ids(&mut self.key, self.askers.iter().copied());
        write_ids(&mut self.key, backlog.known.iter().copied());

        let mut encoder = Encoder { model, precision, constraints, encoded: self };
        let instants = kind_of_instants(packs);
        if !abstraction.has_clocks() {
            if packs.reads_now {
                encoder.number(&state.now, packs.time, instants);
            }
            for timer in &state.timers {
                // Unless the machine reads `now`, the clock is set back to zero at every step.
                let origin = if packs.reads_now { Linear::default() } else { encoder.constraints.linear(&state.now) };
                let deadline =
                    encoder.constraints.value_of(encoder.constraints.linear(&timer.deadline).minus(&origin), false);
                encoder.number(&deadline, packs.time, instants);
            }
        }
        for &id in model.vars.iter().filter(|&&var| !model.is_clock(abstraction, var) && !dead.contains(&var)) {
            let (var, value) = (&table.vars[id], &state.vars[id]);
            let kind = if packs.instants[id] { instants } else { Kind::of(&var.ty) };
            encoder.value(value, model.type_of(id), packs.vars[id], kind, Some(&var.initial));
        }
        if is_compared || !encoder.encoded.is_point {
            encoder.relations(state, abstraction);
        }
        self.pack();
    }

    /// A timer counts as due only if it has been armed with no delay. Those come last, in the order of arming.
    fn read_timers(
        &mut self,
        model: &Model,
        abstraction: Abstraction,
        SymbolicState { constraints, state, .. }: &mut SymbolicState<'_>,
    ) {
        self.timers.clear();
        for timer in &state.timers {
            let is_due = constraints
                .reset_of(Clock::Timer(timer.handler), &timer.deadline, &state.now)
                .is_some_and(|(min, max)| min >= 0 || max >= 0 && constraints.either());
            self.timers.push((is_due, timer.handler));
        }
        let is_sorted = abstraction.time == Time::Clocks;
        let rank = |handler: HandlerId| (model.table().handlers[handler].source, handler);
        self.timers.sort_by_key(|&(is_due, handler)| (is_due, (is_sorted && !is_due).then(|| rank(handler))));
    }
}

fn write_ids(key: &mut Vec<u8>, ids: impl ExactSizeIterator<Item = impl Id>) {
    write_unsigned(key, ids.len() as u64);
    ids.for_each(|id| write_unsigned(key, id.index() as u64));
}

impl Encoder<'_, '_> {
    fn value(&mut self, value: &Value, ty: &Type, own_packs: ValuePacks, kind: Kind, initial: Option<&Value>) {
        if self.model.packs.all[own_packs.content].is_searched && !matches!(ty, Type::List(_) | Type::Record(_)) {
            self.encoded.terms.sought.push((value.clone(), own_packs.content, ty.clone()));
        }
        match ty {
            Type::Text | Type::List(_) => self.sequence(&self.constraints.resolve(value), ty, own_packs, initial),
            &Type::Record(id) => {
                let (model, part) = (self.model, |record: &Value, position| record.as_list()?.get(position).cloned());
                for (position, field) in model.table().records[id].fields.iter().enumerate() {
                    if let Some(own) = part(value, position).filter(|_| model.slice.members[id][position]) {
                        let initial = initial.and_then(|initial| part(initial, position));
                        self.value(
                            &own,
                            &field.ty,
                            model.packs.members[id][position],
                            Kind::of(&field.ty),
                            initial.as_ref(),
                        );
                    }
                }
            }
            _ if self.precision.enumerates(ty) => {
                let number =
                    value.as_whole().map_or_else(|| self.constraints.pin(&self.constraints.linear(value)), i128::from);
                write_signed(&mut self.encoded.key, number);
            }
            _ => self.number(value, own_packs.content, kind),
        }
    }

    #[inline(always)]
    fn number(&mut self, value: &Value, pack_id: PackId, kind: Kind) {
        let (min, max) = value.as_whole().map_or_else(
            || self.constraints.numbers.range(&self.constraints.linear(value)),
            |number| (number.into(), number.into()),
        );
        let pack = &self.model.packs.all[pack_id];
        let (above, below) = (self.precision.widen(max, kind, pack), self.precision.widen(-min, kind, pack));
        self.encoded.is_point &= above == -below;
        self.encoded.bounds.push(above);
        self.encoded.bounds.push(below);
        self.encoded.terms.numbers.push((value.as_whole().map_or_else(|| value.clone(), Value::Whole), pack_id, kind));
    }

    fn sequence(&mut self, value: &Value, ty: &Type, own_packs: ValuePacks, initial: Option<&Value>) {
        let (pack, key, longest) =
            (&self.model.packs.all[own_packs.content], &mut self.encoded.key, self.precision.longest_kept());
        // An empty list is then one of those that may be empty.
        let is_by_facts = self.precision == Precision::Signs && matches!(ty, Type::List(_));
        match (value, ty) {
            _ if Some(value) == initial && !is_by_facts => write_unsigned(key, KEPT_AS_AT_START),
            (Value::Text(text), _) if text.len() <= 10 * longest || pack.constants.contains(value) => {
                write_unsigned(key, KEPT_WHOLE);
                write_unsigned(key, text.len() as u64);
                key.extend_from_slice(text.as_bytes());
            }
            (Value::List(list), Type::List(item_type)) if list.len() <= longest && !is_by_facts => {
                write_unsigned(key, KEPT_WHOLE);
                write_unsigned(key, list.len() as u64);
                list.iter().for_each(|item| self.value(item, item_type, own_packs, Kind::of(item_type), None));
            }
            _ => {
                let has_head = pack.has_head
                    && !is_by_facts
                    && matches!(ty, Type::List(_))
                    && !self.constraints.is_at_most_zero(&self.constraints.length(value));
                write_unsigned(key, if has_head { KEPT_WITH_HEAD } else { KEPT_BY_FACTS });
                let length = self.constraints.value_of(self.constraints.length(value), false);
                self.number(&length, own_packs.length, Kind::Whole);
                let item_type = if let Type::List(item_type) = ty { Some((**item_type).clone()) } else { None };
                if let Some(kind) = item_type.as_ref().filter(|_| has_numbers(ty)).map(Kind::of) {
                    let (min, max) = self.constraints.item_range(value);
                    self.encoded.bounds.extend([max, -min].map(|bound| self.precision.widen_items(bound, kind, pack)));
                }
                self.encoded.is_point = false;
                self.encoded.terms.sequences.push((value.clone(), own_packs.content, item_type.clone()));
                if let Some(item_type) = item_type.filter(|_| has_head) {
                    let head = self.constraints.item_at(value, &Value::Whole(0));
                    self.value(&head, &item_type, own_packs, Kind::of(&item_type), None);
                }
            }
        }
    }

    fn relations(&mut self, state: &RunState, abstraction: Abstraction) {
        let (packs, AbstractState { terms, bounds, .. }) = (&self.model.packs, &mut *self.encoded);
        let sums: SmallVec<[Linear; 8]> =
            terms.numbers.iter().map(|(value, ..)| self.constraints.linear(value)).collect();
        for (one, other) in terms.pairs() {
            let ((_, pack, kind), most) =
                (&terms.numbers[one], self.constraints.numbers.upper_of_gap(&sums[one], &sums[other]));
            bounds.push(self.precision.widen_difference(most, *kind, &packs.all[*pack]));
        }
        for gap in sum_gaps(self.model, abstraction, state, self.constraints) {
            let most = gap.map_or(INFINITY, |gap| self.constraints.numbers.upper(&gap));
            bounds.push(if most > 0 { INFINITY } else { most.max(-1) });
        }
        for predicate in terms.predicates(packs, abstraction.precision, self.model.table()) {
            let answer = self.constraints.entailed(&predicate);
            bounds.extend([answer != Some(false), answer != Some(true)].map(i128::from));
        }
    }
}
