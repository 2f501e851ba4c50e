//! The WGSL kernels of afsmc's forward pass, one file each.
//!
//! Each constant is a whole module with one entry point. Its bindings are in group 0, numbered in
//! the order in which its file declares them, and the model's shape comes as `override` constants.

macro_rules! kernel {
    ($file:literal) => {
        concat!(include_str!("common.wgsl"), include_str!($file))
    };
}

/// Looks up the tokens' embeddings.
pub const EMBED: &str = kernel!("embed.wgsl");
/// Normalises and rotates activations, and rounds them to int8.
pub const QUANTIZE: &str = kernel!("quantize.wgsl");
/// Multiplies int8 activations by int8 weights.
pub const PRODUCT: &str = kernel!("product.wgsl");
/// Writes keys and values to the cache.
pub const STORE: &str = kernel!("store.wgsl");
/// Attends to the cache.
pub const ATTENTION: &str = kernel!("attention.wgsl");
/// Computes single logits, or all of one row's.
pub const LOGITS: &str = kernel!("logits.wgsl");
