//! Where a session's output goes.

use afsmc_runtime::Record;
pub use afsmc_runtime::json::RecordJson as StoredStep;
use std::io;

/// Takes a session's records, and what it says to the user. `()` drops them.
///
/// With a store, what a sink has been given is safe on disk only at the next `flush`.
pub trait Sink {
    /// Takes a record. It may hold it back until the next `flush`.
    fn record(&mut self, record: &Record<'_>) -> io::Result<()>;

    /// Takes something for the user, from a standard op.
    fn say(&mut self, _speech: Speech<'_>) -> io::Result<()> {
        Ok(())
    }

    /// A stored run goes on. This is where it stands, with its unfinished ops.
    fn resumed(&mut self, _standing: &StoredStep) -> io::Result<()> {
        Ok(())
    }

    /// Among many runs, takes the record of a line that belongs to none: a wait, or a line without a key.
    fn keyless(&mut self, _record: &StoredStep) -> io::Result<()> {
        Ok(())
    }

    /// Takes a remark for the user that is no record, such as where an input file is read from.
    fn notice(&mut self, _text: &str) -> io::Result<()> {
        Ok(())
    }

    /// A run has no work in hand, and is about to wait for input. A `flush` follows.
    fn idle(&mut self) -> io::Result<()> {
        Ok(())
    }

    /// The run is about to wait, for input, a timer or a model.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Something for the user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speech<'a> {
    /// More of a thought, as it is generated.
    Thought(&'a str),
    /// More of a response, as it is generated.
    Response(&'a str),
    /// No turn is open any more, so what is generated next belongs to another.
    End,
    /// The text of an `emit`.
    Emitted(&'a str),
    /// The question of an `ask_user`.
    Question(&'a str),
}

impl Sink for () {
    #[inline]
    fn record(&mut self, _: &Record<'_>) -> io::Result<()> {
        Ok(())
    }
}

impl<S: Sink + ?Sized> Sink for &mut S {
    fn record(&mut self, record: &Record<'_>) -> io::Result<()> {
        (**self).record(record)
    }

    fn say(&mut self, speech: Speech<'_>) -> io::Result<()> {
        (**self).say(speech)
    }

    fn resumed(&mut self, standing: &StoredStep) -> io::Result<()> {
        (**self).resumed(standing)
    }

    fn keyless(&mut self, record: &StoredStep) -> io::Result<()> {
        (**self).keyless(record)
    }

    fn notice(&mut self, text: &str) -> io::Result<()> {
        (**self).notice(text)
    }

    fn idle(&mut self) -> io::Result<()> {
        (**self).idle()
    }

    fn flush(&mut self) -> io::Result<()> {
        (**self).flush()
    }
}
