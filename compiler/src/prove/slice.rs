//! Cuts a table down to what its guards, timers, properties and possible faults depend on, so that
//! the other values cost no states. States, handlers and expressions keep their ids.

use afsmc_runtime::table::{Expr, Parts, Statement, Trigger, Typed};
use afsmc_runtime::{Arena, Binary, BlockId, ExprId, LocalId, Table, Type, Value, VarId};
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
    parts.public.retain(|&(_, expr)| slicer.argument(expr, false) == expr);
    let args = parts.states.iter_mut().filter_map(|state| state.decide.as_mut()).flat_map(|decide| &mut decide.args);
    args.for_each(|arg| *arg = slicer.argument(*arg, false));
    while std::mem::take(&mut slicer.has_grown) {
        for block in table.blocks.ids() {
            parts.blocks[block] = slicer.block(block, &parts.blocks);
        }
    }
    let Slicer { vars, exprs, fields, .. } = slicer;
    // Leaving out statements keeps a table valid, and the whole table would serve as well.
    Slice { table: Table::new(parts).unwrap_or_else(|_| table.clone()), vars, exprs, fields, scratch }
}

/// Whether an expression's own operation can be a fault that the prover looks for.
fn faults_itself(parts: &Parts, id: ExprId) -> bool {
    fn is_never_zero(parts: &Parts, id: ExprId) -> bool {
        match &parts.exprs[id] {
            Typed { ty: Type::Whole(min, max), .. } => *min > 0 || *max < 0,
            Typed { expr: Expr::Const(value), .. } => *value != Value::Whole(0) && *value != Value::Float(0.0),
            Typed { expr: Expr::Named(_, inner) | Expr::Unary(afsmc_runtime::Unary::ToFloat, inner), .. } => {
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
        if !is_read && !self.may_fault[arg] {
            return self.filler;
        }
        self.keep(arg);
        arg
    }

    /// Keeps, of an expression whose value nothing needs, the parts that may fault.
    fn keep_faults(&mut self, id: ExprId, kept: &mut Vec<Statement>) {
        let expr = &self.parts.exprs[id].expr;
        if !self.may_fault[id] {
            return;
        }
        if faults_itself(self.parts, id) || matches!(expr, Expr::If(..) | Expr::Logic(..) | Expr::Named(..)) {
            self.keep(id);
            kept.push(Statement::Let(self.scratch, id));
        } else {
            expr.operands().for_each(|operand| self.keep_faults(operand, kept));
        }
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
