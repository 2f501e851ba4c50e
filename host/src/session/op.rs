//! Something that a machine asks its host to do.

use crate::HostError;
use afsmc_runtime::{FromValue, NameError, OpId, Record, Table, Value};
use std::sync::Arc;

/// An op, with its arguments.
#[derive(Clone)]
pub struct Op {
    table: Arc<Table>,
    op: OpId,
    args: Vec<Value>,
}

impl Op {
    pub(super) fn all_of<'a>(record: &Record<'a>, table: &'a Arc<Table>) -> impl Iterator<Item = Self> + use<'a> {
        record.report.ops().map(|(op, args)| Self { table: table.clone(), op, args: args.into() })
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
}

/// As the source would call it: `route(queue: cards)`.
impl std::fmt::Debug for Op {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&afsmc_compiler::listing::args_text(
            &self.table,
            &self.table.ops[self.op],
            self.args.iter().map(Some),
        ))
    }
}
