//! A step's record as data that needs no table.

use crate::Op;
pub use afsmc_runtime::json::{
    Fields, OpJson as StoredOp, RecordJson as StoredStep, TransitionJson as StoredTransition,
};

impl From<&Op> for StoredOp {
    fn from(op: &Op) -> Self {
        Self {
            id: op.number.to_string(),
            op: op.name().into(),
            args: Fields::of(&op.table, &op.table.ops[op.op], &op.args),
        }
    }
}
