//! The WGSL kernels of afsmc's forward pass, one file each.
//!
//! A kernel has one entry point, and is a whole module once [`SUBGROUPS`] or [`NO_SUBGROUPS`] stands
//! before it. The model's shape comes as `override` constants. All bindings are in group 0: the span
//! is 0, those of `product.wgsl` count from 10, those of `quantize.wgsl` from 20, and a kernel's own from 30.

macro_rules! kernel {
    ($($file:literal),*) => {
        concat!(include_str!("common.wgsl"), $(include_str!($file)),*)
    };
}

/// Lets threads exchange values within their subgroup, and through memory beyond it.
pub const SUBGROUPS: &str = include_str!("subgroups.wgsl");
/// Lets threads exchange values through memory alone. The results are the same.
pub const NO_SUBGROUPS: &str = include_str!("no_subgroups.wgsl");

/// Rounds the embeddings for the first layer.
pub const ENTER: &str = kernel!("quantize.wgsl", "enter.wgsl");
/// Computes queries, keys and values, and writes the last two to the cache.
pub const HEADS: &str = kernel!("product.wgsl", "heads.wgsl");
/// Attends to the cache.
pub const ATTENTION: &str = kernel!("quantize.wgsl", "attention.wgsl");
/// Adds a product to the residual stream.
pub const RESIDUAL: &str = kernel!("product.wgsl", "quantize.wgsl", "residual.wgsl");
/// Computes the gated inner activations.
pub const GATE: &str = kernel!("product.wgsl", "quantize.wgsl", "gate.wgsl");
/// Computes one row's logits from the int8 output layer.
pub const LOGITS: &str = kernel!("product.wgsl", "logits.wgsl");
