//! Sends to and reads from a machine by the names in its source, with Rust values.

use crate::table::Signature;
use crate::{EventId, FromValue, Listener, Machine, NameError, Seam, Table, ToValue, Value};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

/// Why some values are not an input event's fields.
#[derive(Clone, Copy)]
pub(crate) enum Misfit {
    Internal,
    /// So many were given.
    Count(usize),
    /// The value at this position is outside its type.
    Field(usize),
    /// Nothing, or nothing of the right kind, was given for this position.
    Lacking(usize),
}

impl Misfit {
    #[cold]
    pub(crate) fn describe(self, table: &Table, event: EventId) -> String {
        let Signature { name, fields, .. } = &table.events[event].signature;
        let field = |position: usize, needs| {
            format!("`{name}.{}` {needs} of type `{}`", fields[position].name, fields[position].ty.name(table))
        };
        match self {
            Self::Internal => format!("`{name}` is internal, so only the machine may raise it"),
            Self::Count(given) => format!("`{name}` has {} fields, not {given}", fields.len()),
            Self::Field(position) => field(position, "must be"),
            Self::Lacking(position) => field(position, "needs a value"),
        }
    }
}

impl Machine {
    /// Takes an event, with its fields in their order. Those at the end may be left to their defaults.
    #[inline(always)]
    pub fn send_named(&mut self, line: u64, event: &str, fields: &[&dyn ToValue], listener: &mut impl Listener) {
        let Some(id) = self.table().event_named(event) else { return self.reject_name(line, event, listener) };
        // A few fields are converted on the stack.
        match *fields {
            [] => self.send_few(line, id, [], listener),
            [a] => self.send_few(line, id, [a], listener),
            [a, b] => self.send_few(line, id, [a, b], listener),
            _ => self.send_converted(line, id, fields, listener),
        }
    }

    #[cold]
    fn reject_name(&mut self, line: u64, event: &str, listener: &mut impl Listener) {
        self.reject(line, event, format!("there is no event `{event}`"), listener);
    }

    #[inline(always)]
    fn send_few<const N: usize>(
        &mut self,
        line: u64,
        event: EventId,
        fields: [&dyn ToValue; N],
        listener: &mut impl Listener,
    ) {
        let (table, declared) = (self.table(), &self.table().events[event].signature.fields);
        let mut args = [const { Value::Whole(0) }; N];
        let mut converted = 0;
        while converted < N && declared.len() == N {
            let Some(value) = fields[converted].to_value(&declared[converted].ty, table) else { break };
            args[converted].set(&value);
            converted += 1;
        }
        if converted == declared.len() && converted == N {
            return self.send(line, event, &args, listener);
        }
        self.send_converted(line, event, &fields, listener);
    }

    #[inline(never)]
    fn send_converted(&mut self, line: u64, event: EventId, fields: &[&dyn ToValue], listener: &mut impl Listener) {
        let mut args = core::mem::take(&mut self.args);
        match self.convert(event, fields, &mut args) {
            Ok(()) => self.send(line, event, &args, listener),
            Err(misfit) => {
                let table = self.table().clone();
                self.reject(line, &table.events[event].signature.name, misfit.describe(&table, event), listener);
            }
        }
        args.clear();
        self.args = args;
    }

    #[inline]
    fn convert(&self, event: EventId, given: &[&dyn ToValue], args: &mut Vec<Value>) -> Result<(), Misfit> {
        let table = self.table();
        let fields = &table.events[event].signature.fields;
        if given.len() > fields.len() {
            return Err(Misfit::Count(given.len()));
        }
        for (position, field) in fields.iter().enumerate() {
            let value =
                given.get(position).map_or_else(|| field.default.clone(), |value| value.to_value(&field.ty, table));
            args.push(value.ok_or(Misfit::Lacking(position))?);
        }
        Ok(())
    }

    /// The value of a `var`, a `let` or a `param`.
    #[inline]
    pub fn get<T: FromValue>(&self, name: &str) -> Result<T, NameError> {
        let table = self.table();
        if let Some(&var) = table.index.var_names.get(name) {
            return table.show(&self.state().vars[var], &table.vars[var].ty).read(name);
        }
        let named = table.index.named_exprs.get(name);
        let expr = *named.ok_or_else(|| NameError::Unknown { kind: "value", name: name.into() })?;
        match table.evaluate(self.state(), expr, Seam::default()) {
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
