//! Cuts a table down to what its guards, timers, properties and possible faults depend on, so that
//! the other values cost no states. States, handlers and expressions keep their ids.

use afsmc_runtime::table::{Comparison, Expr, Logic, Parts, Statement, Trigger, Typed};
use afsmc_runtime::{Arena, Binary, BlockId, ExprId, LocalId, Table, Type, Unary, Value, VarId};
use foldhash::HashSet;

/// A table without the statements that cannot matter, and what is left in it.
pub(super) struct Slice {
    pub(super) table: Table,
    pub(super) vars: Arena<VarId, bool>,
    pub(super) exprs: Arena<ExprId, bool>,
    /// Fields go by name, because a handler of several events reads them so.
    pub(super) fields: HashSet<String>,
    /// Where a value goes that is worked out only for its faults.
    pub(super) scratch: LocalId,
}

struct Slicer<'a> {
    parts: &'a Parts,
    may_fault: Arena<ExprId, bool>,
    /// What `faults_of` has made, and the new expressions that it took.
    checks: Arena<ExprId, Option<ExprId>>,
    added: Vec<Typed>,
    vars: Arena<VarId, bool>,
    locals: Arena<LocalId, bool>,
    exprs: Arena<ExprId, bool>,
    fields: HashSet<String>,
    has_grown: bool,
    /// What stands in for an argument that nothing reads.
    filler: ExprId,
    scratch: LocalId,
}

pub(super) fn slice(table: &Table) -> Slice {
    let mut parts: Parts = (**table).clone();
    let filler = parts.exprs.push(Typed { expr: Expr::Const(false.into()), ty: Type::Bool });
    let scratch = parts.locals.push(String::new());
    let mut slicer = Slicer {
        parts: table,
        may_fault: Arena::default(),
        checks: table.exprs.map(|_| None),
        added: Vec::new(),
        vars: table.vars.map(|_| false),
        locals: table.locals.map(|_| false),
        exprs: parts.exprs.map(|_| false),
        fields: HashSet::default(),
        has_grown: true,
        filler,
        scratch,
    };
    for (id, typed) in table.exprs.entries() {
        let may_fault = faults_itself(table, id) || typed.expr.operands().any(|operand| slicer.may_fault[operand]);
        slicer.may_fault.push(may_fault);
    }
    for handler in table.handlers.iter() {
        let delay = if let Trigger::After(delay) = handler.trigger { Some(delay) } else { None };
        handler.guard.into_iter().chain(delay).for_each(|expr| slicer.keep(expr));
    }
    table.states.iter().filter_map(|state| state.decide.as_ref()?.guard).for_each(|guard| slicer.keep(guard));
    table.properties.iter().for_each(|property| slicer.keep(property.expr));
    parts.public.retain_mut(|(_, expr)| slicer.faults_of(*expr).map(|check| *expr = check).is_some());
    let args = parts.states.iter_mut().filter_map(|state| state.decide.as_mut()).flat_map(|decide| &mut decide.args);
    args.for_each(|arg| *arg = slicer.argument(*arg, false));
    while std::mem::take(&mut slicer.has_grown) {
        for block in table.blocks.ids() {
            parts.blocks[block] = slicer.block(block, &parts.blocks);
        }
    }
    let Slicer { vars, exprs, fields, added, .. } = slicer;
    added.into_iter().for_each(|typed| _ = parts.exprs.push(typed));
    // The checks may be a few levels too deep for a table. The whole table then serves as well.
    Slice { table: Table::new(parts).unwrap_or_else(|_| table.clone()), vars, exprs, fields, scratch }
}

/// Whether an expression's own operation can be a fault that the prover looks for.
fn faults_itself(parts: &Parts, id: ExprId) -> bool {
    fn is_never_zero(parts: &Parts, id: ExprId) -> bool {
        match &parts.exprs[id] {
            Typed { ty: Type::Whole(min, max), .. } => *min > 0 || *max < 0,
            Typed { expr: Expr::Const(value), .. } => *value != Value::Whole(0) && *value != Value::Float(0.0),
            Typed { expr: Expr::Named(_, inner) | Expr::Unary(Unary::ToFloat, inner), .. } => {
                is_never_zero(parts, *inner)
            }
            _ => false,
        }
    }
    match parts.exprs[id].expr {
        Expr::Checked(..) | Expr::Binary(Binary::Index, ..) => true,
        Expr::Binary(Binary::Divide | Binary::Remainder, _, divisor) => !is_never_zero(parts, divisor),
        _ => false,
    }
}

impl Slicer<'_> {
    fn keep(&mut self, id: ExprId) {
        if std::mem::replace(&mut self.exprs[id], true) {
            return;
        }
        let expr = &self.parts.exprs[id].expr;
        self.has_grown |= match *expr {
            Expr::Var(var) => !std::mem::replace(&mut self.vars[var], true),
            Expr::Local(local) => !std::mem::replace(&mut self.locals[local], true),
            Expr::Field(event, field) => {
                self.fields.insert(self.parts.events[event].signature.fields[field as usize].name.clone())
            }
            _ => false,
        };
        expr.operands().for_each(|operand| self.keep(operand));
    }

    fn argument(&mut self, arg: ExprId, is_read: bool) -> ExprId {
        if is_read {
            self.keep(arg);
            return arg;
        }
        self.faults_of(arg).unwrap_or(self.filler)
    }

    fn keep_faults(&mut self, id: ExprId, kept: &mut Vec<Statement>) {
        kept.extend(self.faults_of(id).map(|check| Statement::Let(self.scratch, check)));
    }

    /// For an expression whose value nothing needs, one that has the same faults and reads only what decides them.
    fn faults_of(&mut self, id: ExprId) -> Option<ExprId> {
        if !self.may_fault[id] || self.checks[id].is_some() {
            return self.checks[id];
        }
        let (parts, filler) = (self.parts, self.filler);
        let check = match parts.exprs[id].expr {
            Expr::Checked(..) => self.argument(id, true),
            Expr::Binary(Binary::Index, list, index) => {
                let (list, index) = (self.argument(list, true), self.argument(index, true));
                let length = self.add(Expr::Unary(Unary::Length, list), Type::INT);
                let sides = [(Comparison::AtLeast, filler), (Comparison::Less, length)];
                let [above, below] =
                    sides.map(|(comparison, limit)| self.add(Expr::Compare(comparison, index, limit), Type::Bool));
                let is_inside = self.add(Expr::Logic(Logic::And, above, below), Type::Bool);
                self.add(Expr::If(is_inside, filler, id), Type::Bool)
            }
            Expr::Binary(_, dividend, divisor) if faults_itself(parts, id) => {
                let ty = parts.exprs[divisor].ty.widened();
                let (divisor, zero) = (self.argument(divisor, true), self.add(Expr::Const(ty.plainest()), ty));
                let is_zero = self.add(Expr::Compare(Comparison::Equal, divisor, zero), Type::Bool);
                let checks = [self.faults_of(dividend), Some(self.add(Expr::If(is_zero, id, filler), Type::Bool))];
                self.in_turn(checks.into_iter().flatten().collect())
            }
            Expr::If(condition, then, otherwise) if self.may_fault[then] || self.may_fault[otherwise] => {
                let branch = Expr::If(
                    self.argument(condition, true),
                    self.argument(then, false),
                    self.argument(otherwise, false),
                );
                self.add(branch, Type::Bool)
            }
            Expr::Logic(logic, left, right) if self.may_fault[right] => {
                let (left, right) = (self.argument(left, true), self.argument(right, false));
                self.add(
                    if logic == Logic::Or { Expr::If(left, filler, right) } else { Expr::If(left, right, filler) },
                    Type::Bool,
                )
            }
            ref other => {
                let checks = other.operands().filter_map(|operand| self.faults_of(operand)).collect();
                self.in_turn(checks)
            }
        };
        self.checks[id] = Some(check);
        Some(check)
    }

    fn in_turn(&mut self, checks: Vec<ExprId>) -> ExprId {
        if let [only] = checks[..] { only } else { self.add(Expr::List(checks), Type::Bool) }
    }

    fn add(&mut self, expr: Expr, ty: Type) -> ExprId {
        self.added.push(Typed { expr, ty });
        self.exprs.push(true)
    }

    /// What is left of a block. The blocks inside it have been cut already.
    fn block(&mut self, block: BlockId, cut: &Arena<BlockId, Vec<Statement>>) -> Vec<Statement> {
        let mut kept = Vec::new();
        for statement in &self.parts.blocks[block] {
            match statement {
                Statement::Assign(var, value) if !self.vars[*var] => self.keep_faults(*value, &mut kept),
                Statement::Let(local, value) if !self.locals[*local] => self.keep_faults(*value, &mut kept),
                Statement::Assign(_, value) | Statement::Let(_, value) => {
                    self.keep(*value);
                    kept.push(statement.clone());
                }
                Statement::Do(_, args) => args.iter().for_each(|&arg| self.keep_faults(arg, &mut kept)),
                Statement::Raise(event, args) => {
                    let fields = self.parts.events[*event].signature.fields.iter().zip(args);
                    let args =
                        fields.map(|(field, &arg)| self.argument(arg, self.fields.contains(&field.name))).collect();
                    kept.push(Statement::Raise(*event, args));
                }
                Statement::If(branches, otherwise) => {
                    let otherwise = otherwise.filter(|&block| !cut[block].is_empty());
                    let last = branches.iter().rposition(|&(condition, block)| {
                        otherwise.is_some() || self.may_fault[condition] || !cut[block].is_empty()
                    });
                    if let Some(last) = last {
                        branches[..=last].iter().for_each(|&(condition, _)| self.keep(condition));
                        kept.push(Statement::If(branches[..=last].into(), otherwise));
                    }
                }
            }
        }
        kept
    }
}
