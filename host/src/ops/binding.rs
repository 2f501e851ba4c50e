//! What a machine's ops are bound to.

use super::executor::OpExecutor;
use crate::error::HostError;
use afsmc_runtime::{OpId, Table};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Default)]
pub(crate) struct Bindings(pub(crate) BTreeMap<OpId, Binding>);

pub(crate) enum Binding {
    /// A shell command, and how long it may take.
    Command(String, Duration),
    #[cfg(feature = "webhooks")]
    Webhook(super::webhook::Webhook, Duration),
    Program(Box<dyn OpExecutor>),
}

impl Bindings {
    /// Binds an op to an `http://` or `https://` address, or else to a command.
    pub(crate) fn bind(&mut self, table: &Table, op: &str, target: &str, timeout: Duration) -> Result<(), HostError> {
        let is_address = ["http://", "https://"].iter().any(|scheme| target.trim_start().starts_with(scheme));
        let binding =
            if is_address { webhook(target.trim(), timeout) } else { Ok(Binding::Command(target.into(), timeout)) };
        self.insert(table, op, binding.map_err(|flaw| HostError::Webhook { op: op.into(), flaw })?)
    }

    pub(crate) fn insert(&mut self, table: &Table, name: &str, binding: Binding) -> Result<(), HostError> {
        let ops = &table.ops;
        let op = ops.ids().find(|&id| ops[id].name == name).ok_or_else(|| {
            let known = Vec::from_iter(ops.iter().map(|op| op.name.as_str())).join(", ");
            HostError::UnknownOp { name: name.into(), known: if known.is_empty() { "none".into() } else { known } }
        })?;
        self.0.insert(op, binding);
        Ok(())
    }
}

#[cfg(feature = "webhooks")]
fn webhook(url: &str, timeout: Duration) -> Result<Binding, String> {
    super::webhook::Webhook::new(url).map(|webhook| Binding::Webhook(webhook, timeout))
}

#[cfg(not(feature = "webhooks"))]
fn webhook(_: &str, _: Duration) -> Result<Binding, String> {
    Err("that needs the feature `webhooks` of `afsmc-host`".into())
}
