//! The WGSL kernels of afsmc's forward passes.
//!
//! A [`Kernel`] is put together from a few files, after constants for the model's [`Shape`] and for its own. None needs
//! subgroups, `f16` or any other optional feature, more than 256 threads, or more than [`WORKGROUP_BYTES`] of memory.
//! All bindings are in group 0: inputs count from 0, a matrix from 10, and outputs from 20.
//!
//! Kernels do not know how many rows there are, so buffers hold a whole number of [`TALLEST_TILE`]s.

mod kernel;

pub use kernel::{Epilogue, Inputs, Kernel, Product, Tiling};

/// The most memory that a workgroup needs.
pub const WORKGROUP_BYTES: u32 = 32 << 10;
/// The rows of every tile divide this.
pub const TALLEST_TILE: usize = 128;
/// The outputs of every tile divide this.
pub const WIDEST_TILE: usize = 64;
/// Slots that lie together in the cache.
pub const PAGE: usize = 64;
/// The most slots that one workgroup attends to.
pub const PART: usize = 256;
/// The most queries that one workgroup attends for.
pub const QUERIES: usize = 16;

/// What the kernels know of a model.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// The width of the residual stream.
    pub hidden: usize,
    /// How many heads the queries have.
    pub heads: usize,
    /// How many the keys have, and the values.
    pub kv_heads: usize,
    /// 32, 64 or 128.
    pub head_dim: usize,
    /// What its norms add to a mean square.
    pub epsilon: f32,
    /// What queries are multiplied by, for a softmax in base two.
    pub query_scale: f32,
    /// Whether queries and keys are turned by their position.
    pub is_rotary: bool,
    /// How many biases a head has for the distance from a query to a key, if any.
    pub distances: usize,
    /// Which of them is for no distance.
    pub no_distance: usize,
    /// GELU is `x / (1 + 2^(x * (a + b * x²)))` with these `a` and `b`.
    pub gelu: [f32; 2],
}
