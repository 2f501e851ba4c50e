//! Keeps in the journal the lines that have been read from a pipe and not taken, since a pipe cannot give them again.

use crate::error::StoreError;
use crate::journal::{Journal, RunId};
use crate::lines::InputLine;
use crate::stream::Stream;
use std::collections::VecDeque;

pub(super) struct Spool {
    /// Whether lines that are read from now on are to be kept.
    pub(super) is_wanted: bool,
    stream: Stream,
    /// The numbers of the parts that hold the first of the feed's lines.
    stored: VecDeque<u64>,
    /// Those whose lines have been taken since.
    taken: Vec<u64>,
    next: u64,
}

impl Spool {
    pub(super) fn new(stream: Stream) -> Self {
        Self { is_wanted: false, stream, stored: VecDeque::new(), taken: Vec::new(), next: 0 }
    }

    fn prefix(&self) -> String {
        format!("unread/{}/", self.stream as u8)
    }

    pub(super) fn load(&mut self, journal: &(dyn Journal + 'static)) -> Result<VecDeque<InputLine>, StoreError> {
        let (prefix, mut lines) = (self.prefix(), VecDeque::new());
        for (name, line) in journal.parts(RunId::LONE, &prefix)? {
            self.stored.extend(name[prefix.len()..].parse::<u64>());
            lines.push_back(line);
        }
        self.next = self.stored.back().map_or(0, |last| last + 1);
        Ok(lines)
    }

    /// The feed's first line is taken. Says whether it was a stored one.
    #[inline]
    pub(super) fn take(&mut self) -> bool {
        self.stored.pop_front().map(|part| self.taken.push(part)).is_some()
    }

    pub(super) fn save(&mut self, journal: &mut (dyn Journal + 'static), lines: Option<&VecDeque<InputLine>>) {
        for part in std::mem::take(&mut self.taken) {
            journal.put_json(RunId::LONE, format!("{}{part}", self.prefix()), None);
        }
        for line in lines.filter(|_| self.is_wanted).into_iter().flatten().skip(self.stored.len()) {
            journal.put(RunId::LONE, format!("{}{}", self.prefix(), self.next), line);
            self.stored.push_back(self.next);
            self.next += 1;
        }
    }
}
