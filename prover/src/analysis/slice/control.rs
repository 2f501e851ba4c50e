//! Control dependence: the handlers that decide which states are active, and which handlers run.

use super::Slicer;
use crate::analysis::code::{containing, delay_of, events_of, may_be_instant, region_of};
use afsmc_runtime::table::{Expr, Handler, StateKind, Statement, Trigger};
use afsmc_runtime::{Arena, EventId, StateId};
use foldhash::HashSet;

impl Slicer<'_> {
    /// Keeps what the criterion names, and what can end the run.
    pub(super) fn seed(&mut self) {
        let (table, criterion) = (self.table, self.criterion);
        let mut is_raised = table.events.map(|_| false);
        is_raised[EventId::DONE] = true;
        for statement in table.blocks.iter().flatten() {
            if let Statement::Raise(event, _) = *statement {
                is_raised[event] = true;
            }
        }
        self.keep_state(StateId::ROOT);
        for (id, state) in table.states.entries() {
            let ends_the_run = state.kind == StateKind::Final && state.parent == Some(StateId::ROOT);
            if ends_the_run || criterion.code_of.contains(&region_of(table, id)) {
                self.keep_state(id);
            }
            if criterion.code_of.contains(&region_of(table, id)) {
                state.defers.iter().for_each(|&event| self.kept.events[event] = true);
            }
        }
        for (id, handler) in table.handlers.entries() {
            let region = region_of(table, handler.source);
            let may_loop = handler.trigger == Trigger::Always
                || events_of(handler).iter().any(|&event| is_raised[event])
                || delay_of(handler).is_some_and(|delay| may_be_instant(table, delay));
            let decide = table.states[handler.source].decide.iter().filter(|_| handler.trigger.is_arm());
            let asked = decide.flat_map(|decide| decide.guard.iter().chain(&decide.args).copied());
            let mut exprs = handler.guard.into_iter().chain(delay_of(handler)).chain(asked);
            if criterion.code_of.contains(&region)
                || may_loop && criterion.faults_of.contains(&region)
                || exprs.any(|expr| self.counts(expr, handler.source))
            {
                self.keep_handler(id);
            }
        }
    }

    /// Keeps what the kept states and handlers depend on.
    pub(super) fn follow_control(&mut self) {
        let table = self.table;
        // Whether these come at all, or wait, depends on all their handlers.
        let mut needs_all = table.events.map(|_| false);
        needs_all[EventId::ERROR] = self.kept.events[EventId::ERROR];
        for (id, state) in table.states.entries() {
            for &event in state.defers.iter().filter(|&&event| self.kept.events[event]).collect::<Vec<_>>() {
                needs_all[event] = true;
                self.keep_state(id);
            }
            if state.kind == StateKind::Final && self.kept.events[EventId::DONE] {
                self.keep_state(id);
            }
        }
        // Any handled step lets `always` be tried, which matters if one can come to hold between steps.
        let reads_now = containing(table, |_, expr| *expr == Expr::Now);
        let is_unstable = |handler: &Handler| {
            handler.trigger == Trigger::Always
                && (self.criterion.is_resumed || handler.guard.is_some_and(|guard| reads_now[guard]))
        };
        let keeps_all =
            table.handlers.entries().any(|(id, handler)| self.kept.cone.handlers[id] && is_unstable(handler));

        // Going both ways follows a long chain of states in one round, whichever way it is written.
        for (id, handler) in table.handlers.entries().rev().chain(table.handlers.entries()) {
            let moves_what_matters = || {
                table.scope_of(handler).is_some_and(|(top, leaves_top)| match leaves_top {
                    true => self.kept.cone.states[top],
                    false => table.children(top).iter().any(|&child| self.kept.cone.states[child]),
                })
            };
            if !self.kept.cone.handlers[id]
                && (keeps_all || events_of(handler).iter().any(|&event| needs_all[event]) || moves_what_matters())
            {
                self.keep_handler(id);
            }
        }
        self.keep_rivals();
    }

    /// Keeps the handlers that can take a kept one's turn: those in its state or below, and those inside what it leaves.
    fn keep_rivals(&mut self) {
        let table = self.table;
        let triggers = |handler: &Handler| {
            let always = (handler.trigger == Trigger::Always).then_some(None);
            events_of(handler).iter().copied().map(Some).chain(always).collect::<Vec<_>>()
        };
        let mut claimed: Arena<StateId, HashSet<Option<EventId>>> = table.states.map(|_| HashSet::default());
        for (_, handler) in table.handlers.entries().filter(|&(id, _)| self.kept.cone.handlers[id]) {
            claimed[table.scope_of(handler).map_or(handler.source, |(top, _)| top)].extend(triggers(handler));
        }
        for (id, handler) in table.handlers.entries() {
            let is_rival = || {
                let own = triggers(handler);
                table.lineage(handler.source).any(|outer| own.iter().any(|trigger| claimed[outer].contains(trigger)))
            };
            if !self.kept.cone.handlers[id] && is_rival() {
                self.keep_handler(id);
            }
        }
    }
}
