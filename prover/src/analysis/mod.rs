//! What is worked out from a table alone, before any search.

pub(crate) mod bit_layout;
pub(crate) mod clocks;
pub(crate) mod code;
pub(crate) mod footprints;
pub(crate) mod instrument;
pub(crate) mod live_vars;
pub(crate) mod overflow;
pub(crate) mod packs;
pub(crate) mod slice;
