//! `/openapi.json`: the routes, which are in `openapi.json`, with a machine's own inputs.

use afsmc_runtime::table::Signature;
use afsmc_runtime::{Table, Type};
use serde_json::{Map, Value as Json, json};

pub(super) fn describe(table: &Table) -> Json {
    let mut api: Json = serde_json::from_str(include_str!("openapi.json")).unwrap_or_default();
    api["info"] = json!({"title": table.name(), "version": env!("CARGO_PKG_VERSION")});
    let schemas = &mut api["components"]["schemas"];
    let mut inputs = Vec::new();
    for event in table.events.iter().filter(|event| !event.internal) {
        let (name, mut schema) = (&event.signature.name, object(table, &event.signature));
        schema["properties"]["event"] = json!({"const": name});
        schema["required"].as_array_mut().into_iter().for_each(|required| required.insert(0, "event".into()));
        schemas[format!("event.{name}")] = schema;
        inputs.push(format!("event.{name}"));
    }
    if !table.probes.is_empty() {
        schemas["Answer"]["properties"]["answer"]["enum"] =
            table.probes.iter().map(|probe| probe.signature.name.as_str()).collect();
        inputs.push("Answer".into());
    }
    if table.states.iter().any(|state| state.call.is_some()) {
        inputs.push("Reply".into());
    }
    schemas["Input"]["oneOf"] =
        inputs.iter().map(|name| json!({"$ref": format!("#/components/schemas/{name}")})).collect();
    let values = table.public.iter().map(|(name, expr)| (name.clone(), schema_of(table, &table.exprs[*expr].ty)));
    schemas["Values"]["properties"] = values.collect::<Map<_, _>>().into();
    api
}

fn object(table: &Table, Signature { fields, is_open, .. }: &Signature) -> Json {
    let properties = fields.iter().map(|field| {
        let mut schema = schema_of(table, &field.ty);
        if let Some(default) = &field.default {
            schema["default"] = json!(table.show(default, &field.ty));
        }
        (field.name.clone(), schema)
    });
    let required = Vec::from_iter(fields.iter().filter(|field| field.default.is_none()).map(|field| &field.name));
    json!({"type": "object", "properties": properties.collect::<Map<_, _>>(), "required": required, "additionalProperties": is_open})
}

fn schema_of(table: &Table, ty: &Type) -> Json {
    match ty {
        Type::Bool => json!({"type": "boolean"}),
        Type::Whole(i64::MIN, i64::MAX) => json!({"type": "integer", "format": "int64"}),
        Type::Whole(min, max) => json!({"type": "integer", "minimum": min, "maximum": max}),
        Type::Float => json!({"type": "number"}),
        Type::Duration => json!({"type": "string", "examples": ["1.5s"]}),
        Type::Text => json!({"type": "string"}),
        Type::Enum(id) => json!({"type": "string", "enum": table.enums[*id].variants}),
        Type::Record(id) => object(table, &table.records[*id]),
        Type::List(item) => json!({"type": "array", "items": schema_of(table, item)}),
    }
}
