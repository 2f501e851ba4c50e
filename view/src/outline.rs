//! What the page needs to know of a machine: its states, and the forms for its inputs.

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
    let first = default.and_then(|value| serde_json::to_value(table.show(value, ty)).ok());
    // As the text of an input box, since JavaScript would round a large number.
    let first = match first.unwrap_or_else(|| sample(table, ty)) {
        Json::String(text) => text,
        other => other.to_string(),
    };
    json!({"name": name, "type": ty.name(table).to_string(), "kind": kind, "options": options, "first": first})
}

/// Some value of a type, to begin a form with.
fn sample(table: &Table, ty: &Type) -> Json {
    match ty {
        Type::Bool => false.into(),
        Type::Whole(least, most) => 0.clamp(*least, *most).into(),
        Type::Float => 0.into(),
        Type::Duration => "1s".into(),
        Type::Text => "".into(),
        Type::Enum(id) => table.enums[*id].variants.first().cloned().into(),
        Type::List(_) => json!([]),
        Type::Record(id) => Json::Object(
            table.records[*id].fields.iter().map(|field| (field.name.clone(), sample(table, &field.ty))).collect(),
        ),
    }
}
