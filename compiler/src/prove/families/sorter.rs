//! Finds the families, by union-find over everything that holds a value.

use super::instants::find_instants;
use super::sums::compared_sums;
use super::{Families, Family, FamilyId, Kin, Marks};
use crate::prove::slice::Slice;
use afsmc_runtime::table::{Comparison, Expr, Statement, Trigger};
use afsmc_runtime::{Arena, Binary, EventId, ExprId, RunState, Seam, Table, Type, Unary, Value, evaluate};
use foldhash::HashMap;

/// The bytes of the largest constant that is worked out and kept. A short source can make many huge ones.
const LARGEST_WORKED_OUT: usize = 64 << 10;

/// It has two nodes for each var, local, field name and expression, and one for the time.
struct Sorter<'a> {
    table: &'a Table,
    parents: Vec<usize>,
    fields: HashMap<&'a str, Kin>,
    locals: Arena<afsmc_runtime::LocalId, Kin>,
    exprs: Arena<ExprId, Kin>,
    /// The confidence and the entropy.
    reading: Kin,
    constants: Vec<(Kin, Value, Type)>,
    families: Families,
}

impl Families {
    pub(in crate::prove) fn of(slice: &Slice) -> Self {
        let table = &slice.table;
        let (parents, fields, locals, exprs, reading, constants, families) = Default::default();
        let mut sorter = Sorter { table, parents, fields, locals, exprs, reading, constants, families };
        sorter.families.time = sorter.kin().content;
        sorter.reading = sorter.kin();
        sorter.families.vars = table.vars.map(|_| sorter.kin());
        sorter.locals = table.locals.map(|_| sorter.kin());
        let (start, mut is_constant) = (RunState::new(table), Arena::<ExprId, bool>::default());
        for (id, typed) in table.exprs.entries() {
            let reads_nothing =
                matches!(typed.expr, Expr::Const(_) | Expr::List(_)) || typed.expr.operands().next().is_some();
            is_constant.push(reads_nothing && typed.expr.operands().all(|operand| is_constant[operand]));
            let kin = sorter.kin();
            sorter.exprs.push(kin);
            match (slice.exprs[id], is_constant[id]) {
                (true, true) => {
                    let is_written = matches!(typed.expr, Expr::Const(_) | Expr::Named(..));
                    let value = evaluate(table, &start, id, Seam::default()).ok();
                    let value = value.filter(|value| is_written || value.size() <= LARGEST_WORKED_OUT);
                    sorter.constants.extend(value.map(|value| (kin, value, typed.ty.clone())));
                }
                (true, false) => sorter.expr(id, kin),
                (false, _) => {}
            }
        }
        sorter.statements(slice);
        (sorter.families.instants, sorter.families.compares_instants) = find_instants(slice);
        sorter.families.sums = compared_sums(slice);
        sorter.finish(slice)
    }
}

impl<'a> Sorter<'a> {
    fn kin(&mut self) -> Kin {
        let content = self.parents.len();
        self.parents.extend([content, content + 1]);
        Kin { content, length: content + 1 }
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

    fn marry(&mut self, one: Kin, other: Kin) {
        self.join(one.content, other.content);
        self.join(one.length, other.length);
    }

    fn field(&mut self, event: EventId, field: usize) -> Kin {
        let fresh = self.kin();
        *self.fields.entry(&self.table.events[event].signature.fields[field].name).or_insert(fresh)
    }

    fn expr(&mut self, id: ExprId, own: Kin) {
        let typed = &self.table.exprs[id];
        let operands: Vec<Kin> = typed.expr.operands().map(|operand| self.exprs[operand]).collect();
        match typed.expr {
            Expr::Var(var) => self.marry(own, self.families.vars[var]),
            Expr::Local(local) => self.marry(own, self.locals[local]),
            Expr::Field(event, field) => {
                let field = self.field(event, field as usize);
                self.marry(own, field);
            }
            Expr::Now => {
                self.families.reads_now = true;
                self.join(own.content, self.families.time);
            }
            Expr::Confidence | Expr::Entropy => self.marry(own, self.reading),
            Expr::Compare(Comparison::Within, ..) => self.join(operands[0].content, operands[1].content),
            Expr::Compare(..) => self.marry(operands[0], operands[1]),
            Expr::Unary(Unary::Length, _) => self.join(own.content, operands[0].length),
            Expr::Binary(Binary::Index, ..) | Expr::Slice(..) => {
                self.marry(own, operands[0]);
                operands[1..].iter().for_each(|position| self.join(own.length, position.content));
            }
            Expr::Format(_) | Expr::Binary(Binary::Join, ..) if typed.ty == Type::Text => {
                operands.iter().for_each(|piece| self.join(own.length, piece.length));
            }
            // A slice strings its checks together with these.
            Expr::If(..) | Expr::List(_) if typed.ty == Type::Bool => {}
            Expr::List(_) => {
                operands.iter().for_each(|&item| self.marry(own, item));
                self.constants.push((
                    Kin { content: own.length, ..own },
                    Value::Whole(operands.len() as i64),
                    Type::INT,
                ));
            }
            // A constant factor is nothing that a value is compared with.
            Expr::Binary(Binary::Multiply, ..) if matches!(typed.ty, Type::Whole(..)) => {
                let is_constant =
                    |operand: ExprId| matches!(self.table.exprs[operand].ty, Type::Whole(min, max) if min == max);
                let factors: Vec<ExprId> = typed.expr.operands().filter(|&operand| !is_constant(operand)).collect();
                factors.into_iter().for_each(|factor| self.marry(own, self.exprs[factor]));
            }
            Expr::If(..) => operands[1..].iter().for_each(|&branch| self.marry(own, branch)),
            Expr::Not(_) | Expr::Logic(..) | Expr::Matches(..) | Expr::ForEach(..) | Expr::ForSome(..) => {}
            _ => operands.iter().for_each(|&operand| self.marry(own, operand)),
        }
        if matches!(typed.expr, Expr::Checked(..) | Expr::Field(..)) {
            self.add_range(own, &typed.ty);
        }
    }

    fn add_range(&mut self, kin: Kin, ty: &Type) {
        match *ty {
            Type::List(ref item) => self.add_range(kin, item),
            Type::Whole(min, max) if *ty != Type::INT => {
                self.constants.extend([min, max].map(|bound| (kin, bound.into(), Type::INT)))
            }
            _ => {}
        }
    }

    fn statements(&mut self, slice: &Slice) {
        let table = self.table;
        for statement in table.blocks.iter().flatten() {
            match statement {
                Statement::Assign(var, value) => self.marry(self.families.vars[*var], self.exprs[*value]),
                Statement::Let(local, value) if *local != slice.scratch => {
                    self.marry(self.locals[*local], self.exprs[*value])
                }
                Statement::Raise(event, args) => {
                    for (position, &arg) in args.iter().enumerate().filter(|(_, arg)| slice.exprs[**arg]) {
                        let field = self.field(*event, position);
                        self.marry(field, self.exprs[arg]);
                    }
                }
                _ => {}
            }
        }
        for handler in table.handlers.iter() {
            match handler.trigger {
                Trigger::After(delay) => self.join(self.families.time, self.exprs[delay].content),
                Trigger::Choice(_, limit) | Trigger::Entropy(limit) => {
                    self.constants.push((self.reading, limit.into(), Type::Float))
                }
                _ => {}
            }
        }
        self.constants.push((self.reading, 1.0.into(), Type::Float));
        for (id, var) in table.vars.entries() {
            self.constants.push((self.families.vars[id], var.initial.clone(), var.ty.clone()));
            self.add_range(self.families.vars[id], &var.ty);
        }
    }

    fn finish(mut self, slice: &Slice) -> Families {
        // Only the families of what a state holds are kept.
        let (mut all, mut numbers): (Vec<Family>, HashMap<usize, FamilyId>) = Default::default();
        let kins = self
            .families
            .vars
            .iter()
            .flat_map(|kin| [kin.content, kin.length])
            .chain([self.families.time])
            .collect::<Vec<_>>();
        for node in kins {
            numbers.entry(self.root(node)).or_insert_with(|| {
                all.push(Family::default());
                all.len() - 1
            });
        }
        for (kin, value, ty) in std::mem::take(&mut self.constants) {
            if let Some(&family) = numbers.get(&self.root(kin.content)) {
                all[family].add(&value, &ty);
            }
            if let (Value::List(list), Some(&family)) = (&value, numbers.get(&self.root(kin.length))) {
                all[family].wholes.add(list.len() as i128);
            }
        }
        for (_, typed) in self.table.exprs.entries().filter(|&(id, _)| slice.exprs[id]) {
            let (Expr::Matches(subject, _)
            | Expr::Compare(Comparison::Within, _, subject)
            | Expr::Binary(Binary::Index, subject, _)) = typed.expr
            else {
                continue;
            };
            let Some(&family) = numbers.get(&self.root(self.exprs[subject].content)) else { continue };
            match typed.expr {
                Expr::Matches(_, pattern) if !all[family].patterns.contains(&pattern) => {
                    all[family].patterns.push(pattern)
                }
                Expr::Binary(.., index) if self.table.exprs[index].ty == Type::Whole(0, 0) => {
                    all[family].has_head = true
                }
                Expr::Compare(..) if !matches!(self.table.exprs[subject].expr, Expr::List(_)) => {
                    all[family].is_searched = true
                }
                _ => {}
            }
        }
        all.iter_mut()
            .flat_map(|family| [&mut family.wholes, &mut family.durations, &mut family.floats])
            .for_each(Marks::finish);
        let mut families = std::mem::take(&mut self.families);
        let mut number = |node| numbers[&self.root(node)];
        families.vars = families.vars.map(|kin| Kin { content: number(kin.content), length: number(kin.length) });
        Families { all, time: number(families.time), ..families }
    }
}
