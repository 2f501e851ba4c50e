//! Something that a machine asks its host to do.

use crate::error::HostError;
use crate::stream::Stream;
use afsmc_runtime::json::{Fields, OpJson};
use afsmc_runtime::{FromValue, NameError, OpId, OpNumber, Origin, Table, Value};
use std::sync::Arc;

/// An op, with its arguments.
#[derive(Clone)]
pub struct Op {
    pub(crate) table: Arc<Table>,
    pub(crate) op: OpId,
    pub(crate) args: Vec<Value>,
    pub(crate) number: OpNumber,
    pub(crate) attempt: Option<u32>,
    /// The input line that led to it.
    pub(crate) line: u64,
    pub(crate) stream: Stream,
    /// It was to be carried out, and not only reported. A process that cannot do that leaves it in the store.
    pub(crate) is_owed: bool,
}

impl Op {
    /// Its id. A resumed run gives an unfinished op the same one again.
    pub fn id(&self) -> OpNumber {
        self.number
    }

    /// For a `call`, the try's number, from 1. Every try has the same id. A `do` has none, and takes no reply.
    pub fn attempt(&self) -> Option<u32> {
        self.attempt
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.table.ops[self.op].name
    }

    /// The argument for a field.
    pub fn get<T: FromValue>(&self, field: &str) -> Result<T, HostError> {
        let found = self.table.ops[self.op].fields.iter().zip(&self.args).find(|(declared, _)| declared.name == field);
        let (declared, value) =
            found.ok_or_else(|| NameError::Unknown { kind: "field", name: format!("{}.{field}", self.name()) })?;
        Ok(self.table.show(value, &declared.ty).read(field)?)
    }

    /// As a record has it.
    pub fn to_json(&self) -> OpJson {
        let args = Fields::of(&self.table, &self.table.ops[self.op], &self.args);
        OpJson { id: self.number.to_string(), op: self.name().into(), args, attempt: self.attempt }
    }

    /// Where its replies come from.
    pub(crate) fn replies(&self) -> Origin {
        Origin { reply_to: Some(self.number), ..self.stream.into() }
    }
}

/// As the source would call it: `route(queue: cards)`.
impl std::fmt::Debug for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&afsmc_runtime::listing::args_text(
            &self.table,
            &self.table.ops[self.op],
            self.args.iter().map(Some),
        ))
    }
}
