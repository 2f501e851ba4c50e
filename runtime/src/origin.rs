//! Where an input comes from.

use core::fmt;
use core::str::FromStr;

/// What a line number leaves open about an input's source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The name of the line's stream, unless that is the host's main one.
    pub stream: Option<&'static str>,
    /// The op that the input replies to. The line is then the one that led to that op.
    pub reply_to: Option<OpNumber>,
}

/// Names one op of a run for good. It is written `STEP.POSITION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OpNumber {
    /// The step that asked for it.
    pub step: u64,
    /// Its place among that step's ops, from 0.
    pub position: u32,
}

impl Origin {
    /// How many shares the backlog has: one for the main stream, one for named ones, and one for replies.
    pub(crate) const SHARES: usize = 3;

    pub(crate) fn share(self) -> usize {
        if self.reply_to.is_some() { Self::SHARES - 1 } else { self.stream.is_some().into() }
    }
}

impl fmt::Display for OpNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.step, self.position)
    }
}

impl FromStr for OpNumber {
    type Err = core::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (step, position) = text.split_once('.').unwrap_or((text, ""));
        Ok(Self { step: step.parse()?, position: position.parse()? })
    }
}
