//! What a table is made of, as plain data. It is public as [`table`](crate::table), and is also the stored form.

mod code;
mod parts;
mod pattern;
mod types;

pub use code::{Aggregate, Binary, Comparison, Expr, Extent, Logic, Statement, Test, TextOp, Typed, Unary};
pub use parts::*;
pub use pattern::Pattern;
pub use types::Type;
