//! The commands that are carrying out ops. What each prints is input for its run.

use super::inbox::Message;
use super::{Scheduler, Slot};
use crate::error::HostError;
use crate::feed::{Decoder, Feed, Next, Remainder, Wait};
use crate::journal::{Journal, RunId};
use crate::lines::InputLine;
use crate::op::Op;
use crate::ops::{OpRequest, Process};
use crate::sink::Sink;
use afsmc_runtime::Origin;
use std::collections::VecDeque;
use std::time::Duration;

#[derive(Default)]
pub(super) struct Commands {
    /// In the order of their turns.
    running: VecDeque<Command>,
    /// How many of them are to be looked at before all are known to have nothing new.
    unseen: usize,
}

struct Command {
    slot: Slot,
    run: RunId,
    op: Op,
    process: Process,
    feed: Feed,
    /// The hashes of the lines that it had printed before the run stopped. They are not taken again.
    taken: Vec<i64>,
    /// How many such hashes the journal has.
    lines: usize,
    is_saved: bool,
}

/// The names of the journal's parts about an op's command.
fn remainder_part(op: &Op) -> String {
    format!("command/{}/remainder", op.number)
}

fn line_parts(op: &Op) -> String {
    format!("command/{}/line/", op.number)
}

impl Commands {
    pub(super) fn len(&self) -> usize {
        self.running.len()
    }

    #[cfg(feature = "store")]
    pub(super) fn abandon(&mut self, is_meant: impl Fn(Slot) -> bool) {
        self.running.iter_mut().filter(|command| is_meant(command.slot)).for_each(|command| command.process.cancel());
        self.running.retain(|command| !is_meant(command.slot));
        self.stir();
    }

    pub(super) fn stir(&mut self) {
        self.unseen = self.running.len();
    }

    pub(super) fn save(&mut self, journal: &mut (dyn Journal + 'static)) {
        for command in self.running.iter_mut().filter(|command| !command.is_saved) {
            journal.put(command.run, remainder_part(&command.op), &command.feed.remainder());
            command.is_saved = true;
        }
    }
}

impl Drop for Commands {
    /// They are all asked to end before any is waited for.
    fn drop(&mut self) {
        self.running.iter().for_each(|command| command.process.interrupter()());
    }
}

impl<S: Sink> Scheduler<S> {
    #[inline]
    pub(crate) fn has_commands(&self) -> bool {
        !self.commands.running.is_empty()
    }

    /// Of the waits that commands have printed, the one that ends first.
    pub(crate) fn command_wait(&self) -> Option<(Wait, Origin)> {
        let waits = self.commands.running.iter().filter_map(|command| Some((command.feed.wait?, command.op.replies())));
        waits.min_by_key(|(wait, _)| wait.end)
    }

    pub(super) fn start_command(
        &mut self,
        slot: Slot,
        op: Op,
        request: &OpRequest,
        (command, timeout): (&str, Duration),
    ) {
        self.runs[slot].instance.effects.get_or_insert_default();
        let (process, printed) = match Process::spawn(command, request, timeout) {
            Ok(spawned) => spawned,
            Err(failure) => {
                self.runs[slot].instance.agenda.current = None;
                return self.finish_op(slot, &op, Err(format!("its command cannot be started: {failure}")));
            }
        };
        let (run, inbox) = (self.runs[slot].id, self.inbox.stop.inbox.clone());
        let mut feed = Feed::reading(
            printed,
            Decoder::new(op.replies()).of_run(self.key_field.clone().zip(request.key.clone())),
            move || drop(inbox.send(Message::Command)),
        );
        let stored = self.outlet.with_journal(|journal| {
            Ok((journal.part::<Remainder>(run, &remainder_part(&op))?, journal.parts(run, &line_parts(&op))?))
        });
        let (remainder, taken) = stored.unwrap_or_default();
        remainder.into_iter().for_each(|remainder| feed.go_on_from(remainder, true, &self.policy.table));
        let taken = Vec::from_iter(taken.into_iter().map(|(_, hash)| hash));
        self.commands.running.push_back(Command {
            slot,
            run,
            op,
            process,
            feed,
            lines: taken.len(),
            taken,
            is_saved: true,
        });
        self.commands.stir();
    }

    /// Takes the next line that a command has printed, or its end. Says whether there was one.
    #[inline]
    pub(crate) fn hear_commands(&mut self) -> bool {
        self.has_commands() && self.hear_next_command()
    }

    fn hear_next_command(&mut self) -> bool {
        if self.read_inbox() {
            return true;
        }
        if self.command_wait().is_some_and(|(wait, _)| wait.end <= self.time.now) {
            self.commands.stir();
        }
        while let Some(mut command) = self.commands.running.pop_front_if(|_| self.commands.unseen > 0) {
            let has_moved = self.hear(&mut command);
            self.commands.unseen -= 1;
            if command.feed.has_ended() {
                self.finish_command(command);
            } else {
                command.is_saved &= !has_moved;
                self.commands.running.push_back(command);
            }
            if has_moved {
                self.commands.stir();
                return true;
            }
        }
        false
    }

    fn hear(&mut self, Command { slot, run, op, feed, taken, lines, .. }: &mut Command) -> bool {
        if let Some(wait) = feed.wait.take_if(|wait| wait.end <= self.time.now) {
            self.end_wait(*slot, op.replies(), wait);
            return true;
        }
        let admit = |line: InputLine| {
            let hash = xxhash_rust::xxh3::xxh3_64(line.text.as_bytes()) as i64;
            if let Some(position) = taken.iter().position(|&other| other == hash) {
                taken.swap_remove(position);
                return None;
            }
            if let Some(journal) = &mut self.outlet.journal {
                journal.put(*run, format!("{}{lines}", line_parts(op)), &hash);
                *lines += 1;
            }
            Some(InputLine { number: op.line, ..line })
        };
        match feed.next(&self.runs[*slot].instance, false, admit) {
            Next::Nothing => return false,
            Next::Progress => {}
            Next::Input(line, input) => feed.wait = self.take(*slot, op.replies(), line, input),
            Next::Failure(cause) => self.outlet.fail(HostError::Input(cause)),
        }
        true
    }

    fn finish_command(&mut self, Command { slot, run, op, process, lines, .. }: Command) {
        if let Some(journal) = &mut self.outlet.journal {
            let parts = (0..lines).map(|line| format!("{}{line}", line_parts(&op))).chain([remainder_part(&op)]);
            parts.for_each(|name| journal.put_json(run, name, None));
        }
        self.runs[slot].instance.agenda.current = None;
        self.finish_op(slot, &op, process.outcome());
        self.use_room();
    }
}
