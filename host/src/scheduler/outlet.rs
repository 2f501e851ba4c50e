//! Where every record goes: into the journal, to the sink, and into the counts.

use crate::error::{HostError, StoreError};
use crate::journal::{Journal, Prompt, RunId};
use crate::sink::{Sink, Speech};
use crate::summary::Summary;
use afsmc_runtime::{Listener, Record};

pub(crate) struct Outlet<S> {
    pub(crate) sink: S,
    pub(crate) summary: Summary,
    pub(crate) journal: Option<Box<dyn Journal>>,
    /// The journal has failed, so the machines are ahead of it for good.
    pub(crate) has_lost_journal: bool,
    lost_journal: Option<Box<dyn Journal>>,
    /// The reason to stop.
    failure: Option<HostError>,
}

/// Hears the steps of one run.
pub(crate) struct Recorder<'a, S> {
    outlet: &'a mut Outlet<S>,
    run: RunId,
    /// What prompts the next record.
    prompt: Prompt,
}

impl<S: Sink> Outlet<S> {
    pub(super) fn new(sink: S, summary: Summary, journal: Option<Box<dyn Journal>>) -> Self {
        Self { sink, summary, journal, has_lost_journal: false, lost_journal: None, failure: None }
    }

    #[inline(always)]
    pub(super) fn recorder(&mut self, run: RunId, prompt: Prompt) -> Recorder<'_, S> {
        Recorder { outlet: self, run, prompt }
    }

    /// Uses the journal, if there is one. A failure ends the run, and nothing more is stored or put out.
    pub(crate) fn with_journal<T>(
        &mut self,
        action: impl FnOnce(&mut (dyn Journal + 'static)) -> Result<T, StoreError>,
    ) -> Option<T> {
        match action(self.journal.as_deref_mut()?) {
            Ok(result) => return Some(result),
            Err(failure) => self.failure = Some(failure.into()),
        }
        (self.lost_journal, self.has_lost_journal) = (self.journal.take(), true);
        None
    }

    /// Takes a journal that has failed back to its last commit.
    #[cfg(feature = "store")]
    pub(super) fn regain_journal(&mut self) {
        (self.journal, self.has_lost_journal) = (self.journal.take().or(self.lost_journal.take()), false);
        self.with_journal(|journal| journal.roll_back());
    }

    #[inline(always)]
    pub(crate) fn with_sink(&mut self, action: impl FnOnce(&mut S) -> std::io::Result<()>) {
        if !self.has_lost_journal
            && let Err(failure) = action(&mut self.sink)
        {
            self.fail(HostError::Output(failure));
        }
    }

    pub(super) fn say(&mut self, speech: Speech<'_>) {
        self.with_sink(|sink| sink.say(speech));
    }

    pub(crate) fn notify(&mut self, notice: &str) {
        tracing::info!("{notice}");
        self.with_sink(|sink| sink.notice(notice));
    }

    pub(crate) fn fail(&mut self, failure: HostError) {
        self.failure.get_or_insert(failure);
    }

    #[inline(always)]
    pub(crate) fn take_failure(&mut self) -> Result<(), HostError> {
        if self.has_failed() { self.failure.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    /// Steps whose records cannot be written are not taken. A model's failure stops no timer.
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        !self.has_lost_journal && !matches!(self.failure, Some(HostError::Output(_)))
    }
}

impl<S: Sink> Listener for Recorder<'_, S> {
    #[inline(always)]
    fn record(&mut self, record: &Record<'_>) {
        if self.outlet.journal.is_some() {
            let (run, prompt) = (self.run, std::mem::replace(&mut self.prompt, Prompt::Machine));
            self.outlet.with_journal(|journal| journal.append(run, record, prompt));
        }
        self.outlet.with_sink(|sink| sink.record(record));
        self.outlet.summary.count(record);
    }

    #[inline]
    fn is_listening(&self) -> bool {
        self.outlet.is_open()
    }
}
