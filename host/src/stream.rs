//! The two streams that a run takes lines from.

use afsmc_runtime::Origin;

/// A stream of input lines. The numbers are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stream {
    /// The run's input.
    #[default]
    Input = 0,
    /// The events that are read beside it.
    Events = 1,
}

impl From<Stream> for Origin {
    #[inline]
    fn from(stream: Stream) -> Self {
        Self { stream: (stream == Stream::Events).then_some("events"), reply_to: None }
    }
}

impl From<Origin> for Stream {
    fn from(origin: Origin) -> Self {
        if origin.stream.is_some() { Self::Events } else { Self::Input }
    }
}
