//! Reports on slow work.

/// The steps that may take a while.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// Files are arriving. The first report comes before any weights do.
    Downloading {
        /// Bytes so far.
        done: u64,
        /// Bytes in all.
        total: u64,
    },
    /// Weights are being turned into int8.
    Packing {
        /// Steps so far.
        done: u64,
        /// Steps in all.
        total: u64,
    },
    /// A question's examples are being read.
    Fitting {
        /// Examples so far.
        done: u64,
        /// Examples in all.
        total: u64,
    },
    /// A busy server has asked for a pause.
    Waiting {
        /// How long it lasts.
        seconds: u64,
    },
    /// There is a GPU, and the CPU is taken all the same.
    FallingBack {
        /// Why, as a sentence without its full stop.
        reason: &'static str,
    },
    /// A question is being measured on labelled examples.
    Answering {
        /// Answers so far.
        done: u64,
        /// Answers in all.
        total: u64,
    },
}
