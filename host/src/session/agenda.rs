//! The ops and questions that are still to be dealt with, and whose turn it is.

use super::Op;
use super::background::Task;
use crate::Models;
use crate::ops::Duty;
use crate::stream::Stream;
use afsmc_runtime::{Arena, OpId, ProbeId, Request, RunState, Table};
use std::collections::VecDeque;

/// Ops are done in order, one at a time, and so is a model's work. Neither waits for the other, except that
/// the conversation's ops and its probes keep their order.
pub(crate) struct Agenda {
    pub(crate) duties: Arena<OpId, Duty>,
    pub(crate) has_model: Arena<ProbeId, bool>,
    /// Whether the host replies to the standard ops.
    pub(crate) replies: bool,
    /// The ops that have not been begun.
    pub(super) ops: VecDeque<Op>,
    /// The op that a command or a model is at work on.
    pub(crate) current: Option<Op>,
    /// Oldest first. Some may have been cancelled since.
    pub(super) questions: Vec<Asked>,
}

/// A question, and where it arose.
#[derive(Clone, Debug)]
pub(crate) struct Asked {
    pub(crate) request: Request,
    pub(crate) step: u64,
    pub(crate) stream: Stream,
    pub(crate) is_begun: bool,
}

pub(super) enum Job {
    Op(Op),
    Question(Asked),
}

impl Agenda {
    pub(super) fn new(table: &Table, models: &Models) -> Self {
        Self {
            duties: Duty::all_of(table, models.can_converse()),
            has_model: table.probes.ids().map(|probe| models.answers(probe)).collect(),
            replies: true,
            ops: VecDeque::new(),
            current: None,
            questions: Vec::new(),
        }
    }

    /// Leaves it to input lines to reply to the standard ops.
    pub(crate) fn stop_replying(&mut self) {
        self.replies = false;
        let replies = |duty: &&mut Duty| duty.is_turn() || matches!(duty, Duty::Read | Duty::Recall);
        self.duties.iter_mut().filter(replies).for_each(|duty| *duty = Duty::Report);
    }

    pub(crate) fn unfinished_ops(&self) -> usize {
        self.ops.len() + usize::from(self.current.is_some())
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.ops.is_empty() && self.questions.is_empty()
    }

    /// A task was not done after all.
    pub(super) fn put_back(&mut self, task: &Task) {
        match task {
            Task::Answer(Asked { request, .. }) => {
                self.questions.iter_mut().for_each(|asked| asked.is_begun &= asked.request.id != request.id);
            }
            Task::Converse(..) => self.current.take().into_iter().for_each(|op| self.ops.push_front(op)),
        }
    }

    /// The oldest job that can begin.
    pub(super) fn next(&mut self, table: &Table, state: &RunState, is_model_free: bool) -> Option<Job> {
        self.questions.retain(|asked| state.is_open(asked.request.id));
        let awaits_turn = |asked: &Asked| {
            let mut earlier = self.ops.iter().take_while(|op| op.number.step <= asked.step);
            table.probes[asked.request.probe].in_conversation && earlier.any(|op| self.duties[op.op].is_turn())
        };
        let question = self.questions.iter().position(|asked| {
            is_model_free && !asked.is_begun && self.has_model[asked.request.probe] && !awaits_turn(asked)
        });
        let op = self.ops.pop_front_if(|op| {
            self.current.is_none()
                && (is_model_free || !self.duties[op.op].is_turn())
                && question.is_none_or(|question| op.number.step <= self.questions[question].step)
        });
        op.map(Job::Op).or_else(|| {
            let asked = &mut self.questions[question?];
            asked.is_begun = true;
            Some(Job::Question(asked.clone()))
        })
    }
}
