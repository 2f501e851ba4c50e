//! Sorts values into families, those that flow into or are compared with each other, and collects
//! the constants that each family meets. A state keeps of a value only what those can tell apart.
//!
//! This is a guess at what matters. A poor guess costs states or a proof, but never soundness.

use super::slice::Slice;
use super::world::{INFINITY, ordinal};
use afsmc_runtime::table::{Comparison, Expr, Statement, Trigger};
use afsmc_runtime::{
    Arena, Binary, EventId, ExprId, PatternId, RunState, Seam, Table, Type, Unary, Value, VarId, evaluate,
};
use foldhash::HashMap;

/// A position in [`Families::all`].
pub(super) type FamilyId = usize;

/// The families of a value itself, or of its items, and of its length.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Kin {
    pub(super) content: FamilyId,
    pub(super) length: FamilyId,
}

#[derive(Debug, Default)]
pub(super) struct Families {
    pub(super) all: Vec<Family>,
    pub(super) vars: Arena<VarId, Kin>,
    /// The family of `now` and of the timers.
    pub(super) time: FamilyId,
    pub(super) reads_now: bool,
    /// The two sides of each comparison of sums of vars that is not a mere difference, such as `a + b == 100`.
    pub(super) sums: Vec<(ExprId, ExprId)>,
    /// The vars that hold a time of day rather than a length of time.
    pub(super) instants: Arena<VarId, bool>,
    /// Whether a time of day is compared with a length of time, as in `now > 10s`.
    pub(super) compares_instants: bool,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Family {
    pub(super) wholes: Marks,
    pub(super) durations: Marks,
    /// By [`ordinal`].
    pub(super) floats: Marks,
    /// Every constant, lists taken apart.
    pub(super) constants: Vec<Value>,
    pub(super) patterns: Vec<PatternId>,
    /// Whether the first item of its lists is read, as a queue's is.
    pub(super) has_head: bool,
    /// Whether `in` is asked of its texts or lists.
    pub(super) is_searched: bool,
}

/// The constants of one kind, as bounds to round up to: ascending, with their neighbours and opposites.
#[derive(Clone, Debug, Default)]
pub(super) struct Marks(Vec<i128>);

impl Marks {
    fn add(&mut self, mark: i128) {
        self.0.extend([mark - 1, mark, mark + 1, -mark - 1, -mark, 1 - mark]);
    }

    fn finish(&mut self) {
        self.0.extend([-1, 0]);
        self.0.sort_unstable();
        self.0.dedup();
    }

    pub(super) fn largest(&self) -> i128 {
        self.0.last().copied().unwrap_or(0)
    }

    pub(super) fn round_up(&self, bound: i128) -> i128 {
        self.0.get(self.0.partition_point(|&mark| mark < bound)).copied().unwrap_or(INFINITY)
    }
}

/// Union-find over two nodes for each var, local, field name and expression, and one for the time.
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
    pub(super) fn of(slice: &Slice) -> Self {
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
                (true, true) => sorter
                    .constants
                    .extend(evaluate(table, &start, id, Seam::default()).map(|value| (kin, value, typed.ty.clone()))),
                (true, false) => sorter.expr(id, kin),
                (false, _) => {}
            }
        }
        sorter.statements(slice);
        sorter.find_instants(slice);
        sorter.families.sums = compared_sums(slice);
        sorter.finish(slice)
    }
}

fn compared_sums(slice: &Slice) -> Vec<(ExprId, ExprId)> {
    const MOST_SUMS: usize = 8;
    // How many vars an expression adds up, if it is a sum.
    let mut terms = Arena::<ExprId, Option<usize>>::default();
    let mut sums = Vec::new();
    for (id, typed) in slice.table.exprs.entries() {
        let is_number = matches!(typed.ty, Type::Whole(..) | Type::Duration);
        let is_var = |id: ExprId| matches!(slice.table.exprs[id].expr, Expr::Var(_));
        terms.push(match typed.expr {
            Expr::Compare(_, left, right) if slice.exprs[id] && sums.len() < MOST_SUMS => {
                let is_more =
                    terms[left].zip(terms[right]).is_some_and(|(left, right)| left + right > 2 || left.max(right) == 2);
                sums.extend(is_more.then_some((left, right)));
                None
            }
            _ if !is_number => None,
            Expr::Const(_) => Some(0),
            Expr::Var(_) => Some(1),
            Expr::Unary(Unary::Length, whole) if is_var(whole) => Some(1),
            Expr::Named(_, inner) | Expr::Negate(inner) => terms[inner],
            Expr::Binary(op, left, right) => terms[left].zip(terms[right]).and_then(|(left, right)| {
                (matches!(op, Binary::Add | Binary::Subtract) || op == Binary::Multiply && left.min(right) == 0)
                    .then_some(left + right)
            }),
            _ => None,
        });
    }
    sums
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

    fn find_instants(&mut self, slice: &Slice) {
        let table = self.table;
        let (mut vars, mut locals) = (table.vars.map(|_| false), table.locals.map(|_| false));
        let (mut exprs, mut has_grown) = (table.exprs.map(|_| false), self.families.reads_now);
        while std::mem::take(&mut has_grown) {
            for (id, typed) in table.exprs.entries().filter(|(_, typed)| typed.ty == Type::Duration) {
                exprs[id] = match typed.expr {
                    Expr::Now => true,
                    Expr::Var(var) => vars[var],
                    Expr::Local(local) => locals[local],
                    Expr::Binary(Binary::Subtract, left, right) => exprs[left] && !exprs[right],
                    ref other => other.operands().any(|operand| exprs[operand]),
                };
            }
            for statement in table.blocks.iter().flatten() {
                match *statement {
                    Statement::Assign(var, value) if exprs[value] => {
                        has_grown |= !std::mem::replace(&mut vars[var], true)
                    }
                    Statement::Let(local, value) if exprs[value] => {
                        has_grown |= !std::mem::replace(&mut locals[local], true)
                    }
                    _ => {}
                }
            }
        }
        let is_mixed = |expr: &Expr| matches!(*expr, Expr::Compare(_, left, right) if exprs[left] != exprs[right]);
        self.families.compares_instants =
            table.exprs.entries().any(|(id, typed)| slice.exprs[id] && is_mixed(&typed.expr));
        self.families.instants = vars;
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

impl Family {
    /// More facts than this about one text or list would make states large, and seldom help.
    const MOST_CONSTANTS: usize = 256;

    fn add(&mut self, value: &Value, ty: &Type) {
        match (value, ty) {
            (Value::List(list), Type::List(item_ty)) => return list.iter().for_each(|item| self.add(item, item_ty)),
            (&Value::Whole(micros), Type::Duration) => self.durations.add(micros.into()),
            (&Value::Whole(number), _) => {
                self.wholes.add(number.into());
                self.floats.add(ordinal(number as f64));
            }
            (&Value::Float(number), _) => {
                self.floats.add(ordinal(number));
                self.wholes.add((number as i64).into());
            }
            _ => {}
        }
        if self.constants.len() < Self::MOST_CONSTANTS && !self.constants.contains(value) {
            self.constants.push(value.clone());
        }
    }
}
