//! Program slicing: cuts a table down to the cone of influence of some claims. Everything keeps its id.

mod checks;
mod control;

pub(crate) use checks::faults_itself;

use super::code::{containing, delay_of, region_of};
use super::instrument::Monitor;
use super::overflow::Overflows;
use afsmc_runtime::table::{Expr, Parts, Statement, Trigger, Typed};
use afsmc_runtime::{Arena, BlockId, EventId, ExprId, HandlerId, LocalId, OpId, RecordId, StateId, Table, Type, VarId};
use foldhash::HashSet;
use std::sync::Arc;

/// What a slice must preserve.
#[derive(Clone, Default)]
pub(crate) struct Criterion {
    pub(crate) conditions: Vec<ExprId>,
    /// The regions whose code's faults count.
    pub(crate) faults_of: HashSet<StateId>,
    /// The regions all of whose states and handlers count.
    pub(crate) code_of: HashSet<StateId>,
    pub(crate) monitor: Option<Monitor>,
    /// Whether steps that overflow count.
    pub(crate) overflow: bool,
    /// The run is resumed, so an `always` may hold before any step.
    pub(crate) is_resumed: bool,
}

/// A table without what cannot matter, and what is left in it.
pub(crate) struct Slice {
    pub(crate) table: Arc<Table>,
    pub(crate) cone: Cone,
    pub(crate) exprs: Arena<ExprId, bool>,
    pub(crate) locals: Arena<LocalId, bool>,
    /// Fields go by name, because a handler of several events reads them so.
    pub(crate) fields: HashSet<String>,
    /// For each field of each record, whether it is read.
    pub(crate) members: Arena<RecordId, Vec<bool>>,
    /// Where a value goes that is worked out only for its faults.
    pub(crate) scratch: LocalId,
}

/// The part of a machine that a slice keeps.
#[derive(Clone, PartialEq)]
pub(crate) struct Cone {
    pub(crate) vars: Arena<VarId, bool>,
    pub(crate) handlers: Arena<HandlerId, bool>,
    /// The states of which it matters whether they are active.
    pub(crate) states: Arena<StateId, bool>,
}

impl Cone {
    fn members(&self) -> impl Iterator<Item = bool> {
        self.vars.iter().chain(self.handlers.iter()).chain(self.states.iter()).copied()
    }

    pub(crate) fn size(&self) -> usize {
        self.members().filter(|&is_kept| is_kept).count()
    }

    pub(crate) fn is_within(&self, other: &Self) -> bool {
        self.members().zip(other.members()).all(|(ours, theirs)| !ours || theirs)
    }
}

struct Kept {
    cone: Cone,
    exprs: Arena<ExprId, bool>,
    locals: Arena<LocalId, bool>,
    events: Arena<EventId, bool>,
    /// The ops that a condition asks about with `did`, and the fields of them that it reads.
    ops: HashSet<(OpId, Option<u32>)>,
    fields: HashSet<String>,
    members: Arena<RecordId, Vec<bool>>,
}

struct Slicer<'a> {
    table: &'a Table,
    criterion: &'a Criterion,
    overflows: &'a Overflows,
    may_fault: Arena<ExprId, bool>,
    may_overflow: Arena<ExprId, bool>,
    /// What `faults_of` has made, and the new expressions that it took.
    checks: Arena<ExprId, Option<ExprId>>,
    added: Vec<Typed>,
    kept: Kept,
    /// The blocks, as far as they have been cut.
    blocks: Arena<BlockId, Vec<Statement>>,
    has_grown: bool,
    /// What stands in for an argument that nothing reads.
    filler: ExprId,
    scratch: LocalId,
}

pub(crate) fn slice(table: &Table, criterion: &Criterion, overflows: &Overflows) -> Slice {
    let mut parts: Parts = (**table).clone();
    let filler = parts.exprs.push(Typed { expr: Expr::Const(false.into()), ty: Type::Bool });
    let scratch = parts.locals.push(String::new());
    let is_site = |id| criterion.overflow && overflows.sites[id].is_some();
    let (vars, handlers, states) =
        (table.vars.map(|_| false), table.handlers.map(|_| false), table.states.map(|_| false));
    let (exprs, locals, events) =
        (parts.exprs.map(|_| false), table.locals.map(|_| false), table.events.map(|_| false));
    let mut slicer = Slicer {
        table,
        criterion,
        overflows,
        may_fault: containing(table, |id, _| is_site(id) || faults_itself(table, id)),
        may_overflow: containing(table, |id, _| is_site(id)),
        checks: table.exprs.map(|_| None),
        added: Vec::new(),
        kept: Kept {
            cone: Cone { vars, handlers, states },
            exprs,
            locals,
            events,
            ops: HashSet::default(),
            fields: HashSet::default(),
            members: table.records.map(|record| vec![false; record.fields.len()]),
        },
        blocks: table.blocks.map(|_| Vec::new()),
        has_grown: true,
        filler,
        scratch,
    };
    criterion.conditions.iter().for_each(|&condition| slicer.keep(condition));
    criterion.monitor.iter().for_each(|monitor| slicer.kept.cone.vars[monitor.is_owed] = true);
    parts.public.retain_mut(|(_, expr)| slicer.check(*expr, StateId::ROOT).map(|check| *expr = check).is_some());
    slicer.seed();
    while std::mem::take(&mut slicer.has_grown) {
        for (id, state) in table.states.entries() {
            if slicer.cut(state.entry, id) | slicer.cut(state.exit, id) {
                slicer.keep_state(id);
            }
        }
        for (id, handler) in table.handlers.entries() {
            if slicer.cut(handler.block, handler.source) {
                slicer.keep_handler(id);
            }
        }
        slicer.cut(criterion.monitor.map(|monitor| monitor.reset), StateId::ROOT);
        slicer.follow_control();
    }

    for (id, handler) in parts.handlers.ids().zip(parts.handlers.iter_mut()).collect::<Vec<_>>() {
        if !slicer.kept.cone.handlers[id] {
            (handler.trigger, handler.guard, handler.block) = (Trigger::On(Vec::new()), None, None);
            (handler.targets, handler.stays_inside) = (Vec::new(), false);
        }
    }
    for (id, state) in parts.states.ids().zip(parts.states.iter_mut()).collect::<Vec<_>>() {
        state.defers.retain(|&event| slicer.kept.events[event]);
        state.decide.take_if(|_| !slicer.asks(id));
        state.call.take_if(|_| !slicer.asks(id));
        for arg in state.decide.iter_mut().flat_map(|decide| &mut decide.args) {
            *arg = slicer.check(*arg, id).unwrap_or(filler);
        }
    }
    let Slicer { kept: Kept { cone, exprs, locals, fields, members, .. }, added, blocks, .. } = slicer;
    parts.blocks = blocks;
    added.into_iter().for_each(|typed| _ = parts.exprs.push(typed));
    match Table::new(parts) {
        Ok(table) => Slice { table: Arc::new(table), cone, exprs, locals, fields, members, scratch },
        // The checks may be a few levels too deep for a table. The whole table then serves as well.
        Err(_) => Slice {
            cone: Cone {
                vars: cone.vars.map(|_| true),
                handlers: cone.handlers.map(|_| true),
                states: cone.states.map(|_| true),
            },
            exprs: table.exprs.map(|_| true),
            locals: table.locals.map(|_| true),
            fields: table
                .events
                .iter()
                .flat_map(|event| &event.signature.fields)
                .map(|field| field.name.clone())
                .collect(),
            members: members.map(|fields| vec![true; fields.len()]),
            table: Arc::new(table.clone()),
            scratch,
        },
    }
}

impl Slicer<'_> {
    fn overflows(&self, id: ExprId) -> bool {
        self.criterion.overflow && self.overflows.sites[id].is_some()
    }

    /// Whether an expression in this state's code may have a fault that counts.
    fn counts(&self, id: ExprId, owner: StateId) -> bool {
        self.may_overflow[id] || self.may_fault[id] && self.criterion.faults_of.contains(&region_of(self.table, owner))
    }

    fn check(&mut self, id: ExprId, owner: StateId) -> Option<ExprId> {
        if self.counts(id, owner) { self.faults_of(id) } else { None }
    }

    fn keep(&mut self, id: ExprId) {
        if std::mem::replace(&mut self.kept.exprs[id], true) {
            return;
        }
        let (table, expr) = (self.table, &self.table.exprs[id].expr);
        self.has_grown = true;
        match *expr {
            Expr::Var(var) => self.kept.cone.vars[var] = true,
            Expr::Local(local) => self.kept.locals[local] = true,
            Expr::Field(event, field) => {
                _ = self.kept.fields.insert(table.events[event].signature.fields[field as usize].name.clone())
            }
            Expr::In(state) | Expr::Was(state) => self.keep_state(state),
            Expr::Active(state) => table.children(state).iter().for_each(|&child| self.keep_state(child)),
            Expr::Got(event) | Expr::ForEach(event, _) | Expr::ForSome(event, _) => self.kept.events[event] = true,
            Expr::Did(op) | Expr::ForEachOp(op, _) | Expr::ForSomeOp(op, _) => _ = self.kept.ops.insert((op, None)),
            Expr::OpField(op, field) => _ = self.kept.ops.insert((op, Some(field))),
            Expr::Member(record, field) => {
                table.exprs[record].ty.record().into_iter().for_each(|id| self.kept.members[id][field as usize] = true)
            }
            Expr::Compare(..) | Expr::Format(_) => {
                expr.operands().for_each(|operand| self.keep_members(&table.exprs[operand].ty))
            }
            _ => {}
        }
        expr.operands().for_each(|operand| self.keep(operand));
    }

    /// A value of this type is looked at as a whole.
    fn keep_members(&mut self, ty: &Type) {
        let Some(id) = ty.record() else { return };
        self.kept.members[id].fill(true);
        self.table.records[id].fields.iter().for_each(|field| self.keep_members(&field.ty));
    }

    fn keep_state(&mut self, state: StateId) {
        for outer in self.table.lineage(state) {
            if std::mem::replace(&mut self.kept.cone.states[outer], true) {
                return;
            }
            self.has_grown = true;
        }
    }

    fn keep_handler(&mut self, id: HandlerId) {
        if std::mem::replace(&mut self.kept.cone.handlers[id], true) {
            return;
        }
        let (table, handler) = (self.table, &self.table.handlers[id]);
        self.has_grown = true;
        self.keep_state(handler.source);
        handler.guard.into_iter().chain(delay_of(handler)).for_each(|expr| self.keep(expr));
        super::code::events_of(handler).iter().for_each(|&event| self.kept.events[event] = true);
        if let Some(decide) = table.states[handler.source].decide.as_ref().filter(|_| handler.trigger.is_arm()) {
            decide.guard.into_iter().for_each(|guard| self.keep(guard));
            decide.args.iter().for_each(|&arg| _ = self.check(arg, handler.source));
            let arms = table.handlers_of(handler.source).iter().filter(|&&arm| table.handlers[arm].trigger.is_arm());
            arms.for_each(|&arm| self.keep_handler(arm));
        }
        let is_of_call = |own: HandlerId| table.handlers[own].trigger.is_arm() || table.is_implicit(own);
        if let Some(op) = table.op_of(handler.source).filter(|_| is_of_call(id)) {
            // A run gives a call its id when the op goes out.
            self.kept.ops.insert((op, None));
            table
                .handlers_of(handler.source)
                .iter()
                .filter(|&&own| is_of_call(own))
                .for_each(|&own| self.keep_handler(own));
        }
    }

    fn asks(&self, state: StateId) -> bool {
        let mut handlers = self.table.handlers_of(state).iter();
        handlers.any(|&handler| self.kept.cone.handlers[handler] && self.table.handlers[handler].trigger.is_arm())
    }

    fn argument(&mut self, arg: ExprId, is_read: bool) -> ExprId {
        if is_read {
            self.keep(arg);
            return arg;
        }
        self.faults_of(arg).unwrap_or(self.filler)
    }

    /// Cuts a block of this state's code, and says whether anything is left of it.
    fn cut(&mut self, block: Option<BlockId>, owner: StateId) -> bool {
        let Some(block) = block else { return false };
        let (table, mut kept) = (self.table, Vec::new());
        for statement in &table.blocks[block] {
            match statement {
                Statement::Assign(var, value) if self.kept.cone.vars[*var] => {
                    kept.push(Statement::Assign(*var, self.argument(*value, true)))
                }
                Statement::Let(local, value) if self.kept.locals[*local] => {
                    kept.push(Statement::Let(*local, self.argument(*value, true)))
                }
                Statement::Raise(event, args) if self.kept.events[*event] => {
                    let args = table.events[*event].signature.fields.iter().zip(args).map(|(field, &arg)| {
                        match self.kept.fields.contains(&field.name) {
                            true => self.argument(arg, true),
                            false => self.check(arg, owner).unwrap_or(self.filler),
                        }
                    });
                    kept.push(Statement::Raise(*event, args.collect()));
                }
                Statement::Do(op, args) if self.kept.ops.contains(&(*op, None)) => {
                    let args = (0..).zip(args).map(|(field, &arg)| match self.kept.ops.contains(&(*op, Some(field))) {
                        true => self.argument(arg, true),
                        false => self.check(arg, owner).unwrap_or(self.filler),
                    });
                    kept.push(Statement::Do(*op, args.collect()));
                }
                Statement::If(branches, otherwise) => {
                    let otherwise = otherwise.filter(|&block| self.cut(Some(block), owner));
                    let matter: Vec<bool> = (branches.iter())
                        .map(|&(condition, block)| self.cut(Some(block), owner) || self.counts(condition, owner))
                        .collect();
                    if let Some(last) = matter.iter().rposition(|&matters| matters || otherwise.is_some()) {
                        branches[..=last].iter().for_each(|&(condition, _)| self.keep(condition));
                        kept.push(Statement::If(branches[..=last].into(), otherwise));
                    }
                }
                unread => {
                    let checks =
                        super::code::operands(unread).into_iter().filter_map(|operand| self.check(operand, owner));
                    let checks: Vec<ExprId> = checks.collect();
                    kept.extend(checks.into_iter().map(|check| Statement::Let(self.scratch, check)));
                }
            }
        }
        self.blocks[block] = kept;
        !self.blocks[block].is_empty()
    }
}
