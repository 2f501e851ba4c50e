//! Sends to and reads from a machine by the names in its source, with Rust values.

use crate::{FromValue, Listener, Machine, NameError, Seam, ToValue, Value, evaluate};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

impl Machine {
    /// Takes an event, with its fields in their order. Those at the end may be left to their defaults.
    pub fn send_named(&mut self, line: u64, event: &str, fields: &[&dyn ToValue], listener: &mut impl Listener) {
        let mut args = core::mem::take(&mut self.args);
        match self.convert(event, fields, &mut args) {
            Ok(event) => self.send(line, event, &args, listener),
            Err(reason) => self.reject(line, event, reason, listener),
        }
        args.clear();
        self.args = args;
    }

    fn convert(&self, name: &str, given: &[&dyn ToValue], args: &mut Vec<Value>) -> Result<crate::EventId, String> {
        let table = self.table();
        let event = table.event_named(name).ok_or_else(|| format!("there is no event `{name}`"))?;
        let fields = &table.events[event].signature.fields;
        if given.len() > fields.len() {
            return Err(format!("`{name}` has {} fields, not {}", fields.len(), given.len()));
        }
        for (position, field) in fields.iter().enumerate() {
            let value =
                given.get(position).map_or_else(|| field.default.clone(), |value| value.to_value(&field.ty, table));
            args.push(
                value.ok_or_else(|| {
                    format!("`{name}.{}` needs a value of type `{}`", field.name, field.ty.name(table))
                })?,
            );
        }
        Ok(event)
    }

    /// The value of a `var`, a `let` or a `param`.
    pub fn get<T: FromValue>(&self, name: &str) -> Result<T, NameError> {
        let table = self.table();
        if let Some((id, var)) = table.vars.entries().find(|(_, var)| var.name == name) {
            return table.show(&self.state().vars[id], &var.ty).read(name);
        }
        let named = table.named.iter().find(|named| named.name == name);
        let expr = named.ok_or_else(|| NameError::Unknown { kind: "value", name: name.into() })?.expr;
        match evaluate(table, self.state(), expr, Seam::default()) {
            Ok(value) => table.show(&value, &table.exprs[expr].ty).read(name),
            Err(_) => Err(NameError::Unfit {
                name: name.into(),
                found: "without a value between steps".into(),
                wanted: core::any::type_name::<T>(),
            }),
        }
    }

    /// Whether the state of this name is active.
    pub fn is_in(&self, name: &str) -> Result<bool, NameError> {
        let state = self.table().index.state_names.get(name);
        Ok(self.state().is_in(*state.ok_or_else(|| NameError::Unknown { kind: "state", name: name.into() })?))
    }

    /// The names of the active leaves.
    pub fn states(&self) -> impl Iterator<Item = &str> {
        self.state().leaf_names(self.table())
    }
}
