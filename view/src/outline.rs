//! What the page needs to know of a machine: its states, and the forms for its inputs.

use afsmc_runtime::duration::SECOND;
use afsmc_runtime::table::Signature;
use afsmc_runtime::{EventId, Id, Table, Type, Value};
use serde_json::{Value as Json, json};

pub(crate) fn outline(table: &Table) -> Json {
    let states = table.states.iter().map(|state| json!({"name": state.name, "parent": state.parent.map(Id::index)}));
    // `error` has the first id, and is the last that anyone wants to send.
    let events = table.events.ids().skip(1).chain([EventId::ERROR]).filter(|&id| is_input(table, id)).map(|id| {
        let Signature { name, fields, .. } = &table.events[id].signature;
        json!({"name": name, "fields": Vec::from_iter(fields.iter().map(|own| field(table, &own.name, &own.ty, own.default.as_ref())))})
    });
    json!({"name": table.name(), "states": Vec::from_iter(states), "events": Vec::from_iter(events)})
}

/// `error` counts if the machine listens for it, since that is how a failed op is played.
pub(crate) fn is_input(table: &Table, event: EventId) -> bool {
    !table.events[event].internal || event == EventId::ERROR && table.is_handled(event)
}

pub(crate) fn field(table: &Table, name: &str, ty: &Type, default: Option<&Value>) -> Json {
    let (kind, options) = match ty {
        Type::Bool => ("bool", None),
        Type::Enum(id) => ("enum", Some(&table.enums[*id].variants)),
        Type::Whole(..) | Type::Float => ("number", None),
        Type::Text | Type::Duration => ("text", None),
        _ => ("json", None),
    };
    let first = default.cloned().unwrap_or_else(|| sample(table, ty));
    // As the text of a box, since JavaScript would round a large number.
    let first = match kind {
        "json" => serde_json::to_string(&table.show(&first, ty)).unwrap_or_default(),
        _ => table.show(&first, ty).plain().to_string(),
    };
    json!({"name": name, "type": ty.name(table).to_string(), "kind": kind, "options": options, "first": first})
}

/// Some value of a type, to begin a form with. A list of records has one, which shows their fields.
fn sample(table: &Table, ty: &Type) -> Value {
    match ty {
        Type::Duration => Value::Whole(SECOND),
        Type::List(item) if matches!(**item, Type::Record(_)) => Value::from_iter([sample(table, item)]),
        Type::Record(id) => {
            let fields = table.records[*id].fields.iter();
            fields.map(|field| field.default.clone().unwrap_or_else(|| sample(table, &field.ty))).collect()
        }
        _ => ty.plainest(table),
    }
}
