//! Starts a session, or goes on with a stored one.

use super::background::{Background, Workplace};
use super::observer::Observer;
use super::{Answering, Op, Session, Sink, Stop};
use crate::ops::Duty;
use crate::store::{Prompt, Restored};
use crate::{Definition, HostError, Models, Root, Store, StoredStep};
use afsmc_runtime::{Machine, OpId};

/// How a session is to run.
#[derive(Default)]
pub struct Setup {
    /// When its models answer.
    pub answering: Answering,
    /// Where `read` may open files. Without it, nowhere.
    pub root: Option<Root>,
    /// Where the run is kept. If it holds a run, that one goes on.
    pub store: Option<Store>,
}

/// Who deals with the ops that are not the session's own.
pub(crate) enum Caller<'a> {
    /// A program takes them.
    Program,
    /// They go out in the records, and these are bound to commands.
    Run(&'a [OpId]),
}

impl<S: Sink> Session<S> {
    /// Starts a machine, even one whose start is a fault, or resumes it. [`Session::catch_up`] must follow.
    pub(crate) fn begin(
        definition: &Definition,
        mut models: Models,
        Setup { answering, root, mut store }: Setup,
        caller: Caller<'_>,
        sink: S,
    ) -> Result<Self, HostError> {
        let table = definition.table();
        let restored = store.as_mut().map(|store| store.take_run(table)).transpose()?.flatten();
        if let Some(restored) = restored.as_ref().filter(|restored| !restored.conversation.is_empty()) {
            models.recover(&restored.conversation)?;
        }
        let mut observer =
            Observer::new(table.clone(), &models, sink, matches!(caller, Caller::Program).then(Vec::new), store);
        if let Caller::Run(bound) = caller {
            bound.iter().for_each(|&op| observer.agenda.duties[op] = Duty::Command);
        }
        let models = match answering {
            Answering::AtOnce => Workplace::Here(models),
            Answering::InBackground => Workplace::Apart(Background::spawn(models, table.clone())),
        };
        let (machine, line) = match restored {
            None => (Machine::start(table.clone(), &mut observer), 0),
            Some(Restored { mut machine, line, ops, questions, .. }) => {
                announce(&mut machine, line, &ops, &mut observer);
                ops.into_iter().for_each(|op| observer.queue(op));
                observer.agenda.questions = questions;
                (machine, line)
            }
        };
        Ok(Self { machine, observer, models, line, stop: Stop::new(), root, notes: None })
    }

    /// Takes what has become due while the run was away.
    pub(crate) fn catch_up(&mut self) {
        self.observer.prompt = Prompt::Return;
        self.machine.take_due(self.line, &mut self.observer);
        self.observer.prompt = Prompt::Machine;
    }
}

fn announce(machine: &mut Machine, line: u64, ops: &[Op], observer: &mut Observer<impl Sink>) {
    observer.with_sink(|sink| {
        let standing = serde_json::from_str(&serde_json::to_string(&machine.standing(line))?)?;
        sink.resumed(&StoredStep { outcome: "resumed".into(), ops: ops.iter().map(Into::into).collect(), ..standing })
    });
}
