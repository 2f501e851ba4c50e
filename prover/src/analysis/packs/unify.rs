//! Finds the packs, by union-find over everything that holds a value.

use super::instants::find_instants;
use super::sums::compared_sums;
use super::{Pack, PackId, Packs, Thresholds, ValuePacks};
use crate::analysis::code::constant;
use crate::analysis::slice::Slice;
use afsmc_runtime::table::{Aggregate, Comparison, Expr, Signature, Statement, Trigger};
use afsmc_runtime::{Arena, Binary, ExprId, RunState, Seam, Table, Type, Unary, Value, evaluate};
use foldhash::HashMap;

/// The bytes of the largest constant that is worked out and kept. A short source can make many huge ones.
const LARGEST_WORKED_OUT: usize = 64 << 10;

/// It has two nodes for each var, local, field name and expression, and one for the time.
struct Unifier<'a> {
    table: &'a Table,
    parents: Vec<usize>,
    /// By their name, for events and ops alike.
    fields: HashMap<&'a str, ValuePacks>,
    locals: Arena<afsmc_runtime::LocalId, ValuePacks>,
    exprs: Arena<ExprId, ValuePacks>,
    /// The confidence and the entropy.
    reading: ValuePacks,
    constants: Vec<(ValuePacks, Value, Type)>,
    packs: Packs,
}

impl Packs {
    pub(crate) fn of(slice: &Slice) -> Self {
        let table = &slice.table;
        let (parents, fields, locals, exprs, reading, constants, packs) = Default::default();
        let mut unifier = Unifier { table, parents, fields, locals, exprs, reading, constants, packs };
        unifier.packs.time = unifier.fresh().content;
        unifier.reading = unifier.fresh();
        unifier.packs.vars = table.vars.map(|_| unifier.fresh());
        unifier.packs.members = table.records.map(|record| record.fields.iter().map(|_| unifier.fresh()).collect());
        unifier.locals = table.locals.map(|_| unifier.fresh());
        let (start, mut is_constant) = (RunState::new(table), Arena::<ExprId, bool>::default());
        for (id, typed) in table.exprs.entries() {
            let reads_nothing =
                matches!(typed.expr, Expr::Const(_) | Expr::List(_)) || typed.expr.operands().next().is_some();
            is_constant.push(reads_nothing && typed.expr.operands().all(|operand| is_constant[operand]));
            let own_packs = unifier.fresh();
            unifier.exprs.push(own_packs);
            match (slice.exprs[id], is_constant[id]) {
                (true, true) => {
                    let is_written = matches!(typed.expr, Expr::Const(_) | Expr::Named(..));
                    let value = evaluate(table, &start, id, Seam::default()).ok();
                    let value = value.filter(|value| is_written || value.size() <= LARGEST_WORKED_OUT);
                    unifier.constants.extend(value.map(|value| (own_packs, value, typed.ty.clone())));
                }
                (true, false) => unifier.expr(id, own_packs),
                (false, _) => {}
            }
        }
        unifier.statements(slice);
        (unifier.packs.instants, unifier.packs.compares_instants) = find_instants(slice);
        unifier.packs.sums = compared_sums(slice);
        unifier.finish(slice)
    }
}

impl<'a> Unifier<'a> {
    fn fresh(&mut self) -> ValuePacks {
        let content = self.parents.len();
        self.parents.extend([content, content + 1]);
        ValuePacks { content, length: content + 1 }
    }

    fn root(&mut self, mut node: usize) -> usize {
        while self.parents[node] != node {
            self.parents[node] = self.parents[self.parents[node]];
            node = self.parents[node];
        }
        node
    }

    fn join(&mut self, one: usize, other: usize) {
        let (one, other) = (self.root(one), self.root(other));
        self.parents[one.max(other)] = one.min(other);
    }

    fn unify(&mut self, one: ValuePacks, other: ValuePacks) {
        self.join(one.content, other.content);
        self.join(one.length, other.length);
    }

    fn field(&mut self, signature: &'a Signature, field: usize) -> ValuePacks {
        let fresh = self.fresh();
        *self.fields.entry(&signature.fields[field].name).or_insert(fresh)
    }

    fn expr(&mut self, id: ExprId, own: ValuePacks) {
        let typed = &self.table.exprs[id];
        let operands: Vec<ValuePacks> = typed.expr.operands().map(|operand| self.exprs[operand]).collect();
        match typed.expr {
            Expr::Var(var) => self.unify(own, self.packs.vars[var]),
            Expr::Local(local) | Expr::Item(local) => self.unify(own, self.locals[local]),
            Expr::Field(event, field) => {
                let field = self.field(&self.table.events[event].signature, field as usize);
                self.unify(own, field);
            }
            Expr::OpField(op, field) => {
                let field = self.field(&self.table.ops[op], field as usize);
                self.unify(own, field);
            }
            Expr::Now => {
                self.packs.reads_now = true;
                self.join(own.content, self.packs.time);
            }
            Expr::Member(record, field) => self.member(&self.table.exprs[record].ty, field as usize, own),
            Expr::Record(_) => {
                operands.iter().enumerate().for_each(|(field, &value)| self.member(&typed.ty, field, value))
            }
            Expr::With(_, index, _) => {
                self.unify(own, operands[0]);
                match (&typed.ty, constant(self.table, index)) {
                    (Type::Record(_), Some(field)) => self.member(&typed.ty, field as usize, operands[2]),
                    _ => {
                        self.unify(own, operands[2]);
                        self.join(own.length, operands[1].content);
                    }
                }
            }
            Expr::Fold(aggregate, item, ..) => {
                self.unify(self.locals[item], operands[0]);
                match aggregate {
                    Aggregate::Count => self.join(own.content, operands[0].length),
                    Aggregate::Sum => self.unify(own, operands[1]),
                    Aggregate::Any | Aggregate::All => {}
                }
            }
            Expr::Text(..) => self.join(own.length, operands[0].length),
            Expr::Confidence | Expr::Entropy => self.unify(own, self.reading),
            Expr::Compare(Comparison::Within, ..) => self.join(operands[0].content, operands[1].content),
            Expr::Compare(..) => self.unify(operands[0], operands[1]),
            Expr::Unary(Unary::Length, _) => self.join(own.content, operands[0].length),
            Expr::Binary(Binary::Index, ..) | Expr::Slice(..) => {
                self.unify(own, operands[0]);
                operands[1..].iter().for_each(|position| self.join(own.length, position.content));
            }
            Expr::Format(_) | Expr::Binary(Binary::Join, ..) if typed.ty == Type::Text => {
                operands.iter().for_each(|piece| self.join(own.length, piece.length));
            }
            // A slice strings its checks together with these.
            Expr::If(..) | Expr::List(_) if typed.ty == Type::Bool => {}
            Expr::List(_) => {
                operands.iter().for_each(|&item| self.unify(own, item));
                self.constants.push((
                    ValuePacks { content: own.length, ..own },
                    Value::Whole(operands.len() as i64),
                    Type::INT,
                ));
            }
            // A constant factor is nothing that a value is compared with.
            Expr::Binary(Binary::Multiply, ..) if matches!(typed.ty, Type::Whole(..)) => {
                let is_constant =
                    |operand: ExprId| matches!(self.table.exprs[operand].ty, Type::Whole(min, max) if min == max);
                let factors: Vec<ExprId> = typed.expr.operands().filter(|&operand| !is_constant(operand)).collect();
                factors.into_iter().for_each(|factor| self.unify(own, self.exprs[factor]));
            }
            Expr::If(..) => operands[1..].iter().for_each(|&branch| self.unify(own, branch)),
            Expr::Not(_) | Expr::Logic(..) | Expr::Matches(..) | Expr::ForEach(..) | Expr::ForSome(..) => {}
            Expr::ForEachOp(..) | Expr::ForSomeOp(..) => {}
            _ => operands.iter().for_each(|&operand| self.unify(own, operand)),
        }
        if matches!(typed.expr, Expr::Checked(..) | Expr::Field(..)) {
            self.add_range(own, &typed.ty);
        }
    }

    fn member(&mut self, record: &Type, field: usize, value: ValuePacks) {
        if let Some(&own) = record.record().and_then(|id| self.packs.members[id].get(field)) {
            self.unify(own, value);
        }
    }

    /// Gives the packs of a record's fields the constants in it.
    fn add_members(&mut self, value: &Value, ty: &Type) {
        let (Value::List(list), Some(id)) = (value, ty.record()) else { return };
        for (position, own) in list.iter().enumerate() {
            let own_type = ty.item().unwrap_or_else(|| &self.table.records[id].fields[position].ty);
            if ty.item().is_none() {
                self.constants.push((self.packs.members[id][position], own.clone(), own_type.clone()));
            }
            self.add_members(own, own_type);
        }
    }

    fn add_range(&mut self, own_packs: ValuePacks, ty: &Type) {
        match *ty {
            Type::List(ref item) => self.add_range(own_packs, item),
            Type::Whole(min, max) if *ty != Type::INT => {
                self.constants.extend([min, max].map(|bound| (own_packs, bound.into(), Type::INT)))
            }
            _ => {}
        }
    }

    fn arguments(&mut self, slice: &Slice, signature: &'a Signature, args: &[ExprId]) {
        for (position, &arg) in args.iter().enumerate().filter(|(_, arg)| slice.exprs[**arg]) {
            let field = self.field(signature, position);
            self.unify(field, self.exprs[arg]);
        }
    }

    fn statements(&mut self, slice: &Slice) {
        let table = self.table;
        for statement in table.blocks.iter().flatten() {
            match statement {
                Statement::Assign(var, value) => self.unify(self.packs.vars[*var], self.exprs[*value]),
                Statement::Let(local, value) if *local != slice.scratch => {
                    self.unify(self.locals[*local], self.exprs[*value])
                }
                Statement::Raise(event, args) => self.arguments(slice, &table.events[*event].signature, args),
                Statement::Do(op, args) => self.arguments(slice, &table.ops[*op], args),
                _ => {}
            }
        }
        for handler in table.handlers.iter() {
            match handler.trigger {
                Trigger::After(delay) => self.join(self.packs.time, self.exprs[delay].content),
                Trigger::Choice(_, limit) | Trigger::Value(_, limit) | Trigger::Entropy(limit) => {
                    self.constants.push((self.reading, limit.into(), Type::Float))
                }
                _ => {}
            }
        }
        self.constants.push((self.reading, 1.0.into(), Type::Float));
        for (id, var) in table.vars.entries() {
            self.constants.push((self.packs.vars[id], var.initial.clone(), var.ty.clone()));
            self.add_range(self.packs.vars[id], &var.ty);
        }
        for (_, value, ty) in
            self.constants.iter().filter(|(.., ty)| ty.record().is_some()).cloned().collect::<Vec<_>>()
        {
            self.add_members(&value, &ty);
        }
        for (id, record) in table.records.entries() {
            for (position, field) in record.fields.iter().enumerate() {
                self.add_range(self.packs.members[id][position], &field.ty);
            }
        }
    }

    fn finish(mut self, slice: &Slice) -> Packs {
        // Only the packs of what a state holds are kept.
        let (mut all, mut numbers): (Vec<Pack>, HashMap<usize, PackId>) = Default::default();
        let nodes = self
            .packs
            .vars
            .iter()
            .chain(self.packs.members.iter().flatten())
            .flat_map(|own_packs| [own_packs.content, own_packs.length])
            .chain([self.packs.time])
            .collect::<Vec<_>>();
        for node in nodes {
            numbers.entry(self.root(node)).or_insert_with(|| {
                all.push(Pack::default());
                all.len() - 1
            });
        }
        for (own_packs, value, ty) in std::mem::take(&mut self.constants) {
            if let Some(&pack) = numbers.get(&self.root(own_packs.content)) {
                all[pack].add(&value, &ty);
            }
            if let (Value::List(list), Type::List(_), Some(&pack)) =
                (&value, &ty, numbers.get(&self.root(own_packs.length)))
            {
                all[pack].wholes.add(list.len() as i128);
            }
        }
        for (_, typed) in self.table.exprs.entries().filter(|&(id, _)| slice.exprs[id]) {
            let (subject, pattern) = match typed.expr {
                Expr::Matches(subject, pattern) => (subject, Some(pattern)),
                Expr::Text(op, ref operands) if op.pattern().is_some() => (operands[0], op.pattern()),
                Expr::Compare(Comparison::Within, _, subject) | Expr::Binary(Binary::Index, subject, _) => {
                    (subject, None)
                }
                _ => continue,
            };
            let Some(&pack) = numbers.get(&self.root(self.exprs[subject].content)) else { continue };
            match typed.expr {
                _ if let Some(pattern) = pattern.filter(|own| !all[pack].patterns.contains(own)) => {
                    all[pack].patterns.push(pattern)
                }
                Expr::Binary(.., index) if self.table.exprs[index].ty == Type::Whole(0, 0) => all[pack].has_head = true,
                Expr::Compare(..) if !matches!(self.table.exprs[subject].expr, Expr::List(_)) => {
                    all[pack].is_searched = true
                }
                _ => {}
            }
        }
        all.iter_mut()
            .flat_map(|pack| [&mut pack.wholes, &mut pack.durations, &mut pack.floats])
            .for_each(Thresholds::finish);
        let mut packs = std::mem::take(&mut self.packs);
        let mut number = |node| numbers[&self.root(node)];
        let mut numbered = |own: &ValuePacks| ValuePacks { content: number(own.content), length: number(own.length) };
        packs.vars = packs.vars.map(&mut numbered);
        packs.members = packs.members.map(|fields| fields.iter().map(&mut numbered).collect());
        Packs { all, time: number(packs.time), ..packs }
    }
}
