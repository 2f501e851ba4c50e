//! What a run may take.

/// The most inputs of one stream that may be deferred at once. Replies to ops count as a stream.
pub const MAX_BACKLOG: usize = 100_000;
/// No more of a stream are deferred once their fields hold this much, by [`Value::size`](crate::Value::size).
pub(crate) const MAX_BACKLOG_BYTES: usize = 256 << 20;
/// The most that one step may spend.
pub(crate) const MAX_EFFORT: usize = 1 << 30;
/// A step that takes more transitions than this is endless.
pub const MAX_TRANSITIONS: usize = 10_000;
/// The largest text or list that a machine may build, by [`Value::size`](crate::Value::size).
pub const MAX_VALUE_BYTES: usize = 32 << 20;
/// The most that the `var`s may hold together, by [`Value::size`](crate::Value::size).
pub(crate) const MAX_CONTEXT_BYTES: usize = 256 << 20;
/// So much is too little to add up to [`MAX_CONTEXT_BYTES`] in any real machine.
pub(crate) const SMALL_BYTES: usize = 4 << 10;
