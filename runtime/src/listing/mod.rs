//! A table as stable text, for snapshots and reviews. Comments and layout do not change it.

mod code;
mod facts;
mod records;

pub(crate) use code::clipped_expr_text;
pub use code::{expr_text, literal_text};
pub use facts::{args_text, facts_text, leaves_text};
pub use records::{fields_text, input_text, reply_text};

use crate::duration::Readable;
use crate::table::{Call, Expr, Field, Parts, Probe, Property, PropertyKind, Signature, StateKind, Trigger};
use crate::{BlockId, EventId, ExprId, HandlerId, Id, StateId, Table, Taken, Type, Value};
use alloc::collections::BTreeSet;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use alloc::{format, vec};
use code::{block_lines, call_text, quoted};

/// The text of `afsmc graph --format table`.
pub fn table_text(table: &Table) -> String {
    let sections = [
        vec![format!("machine {}", table.name())],
        declarations(table),
        values(table),
        probes(table),
        states(table),
        properties(table),
    ];
    let sections: Vec<String> =
        sections.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n") + "\n").collect();
    sections.join("\n")
}

fn declarations(table: &Table) -> Vec<String> {
    let enums =
        table.enums.iter().map(|declared| format!("enum {} {{ {} }}", declared.name, declared.variants.join(", ")));
    let events = table.events.iter().skip(EventId::DONE.index() + 1).map(|event| {
        format!("{}event {}", if event.internal { "internal " } else { "" }, signature_text(table, &event.signature))
    });
    let records =
        table.records.iter().map(|record| format!("record {} {{ {} }}", record.name, declared_fields(table, record)));
    let ops = table.ops.iter().map(|op| format!("op {}", signature_text(table, op)));
    let renames = table.renames.iter().map(|(old, new)| format!("renamed {old} -> {new}"));
    enums.chain(records).chain(events).chain(ops).chain(renames).collect()
}

fn declared_fields(table: &Table, signature: &Signature) -> String {
    let fields = signature.fields.iter().map(|field| field_text(table, field));
    fields.chain(signature.is_open.then(|| "..".into())).collect::<Vec<_>>().join(", ")
}

fn signature_text(table: &Table, signature: &Signature) -> String {
    let head = format!("{}({})", signature.name, declared_fields(table, signature));
    let result = signature.result.as_ref().map(|ty| format!(" -> {}", ty.name(table)));
    format!("{}{}", head.trim_end_matches("()"), result.unwrap_or_default())
}

/// `name: TYPE = DEFAULT`.
pub fn field_text(parts: &Parts, field: &Field) -> String {
    let default = field.default.as_ref().map(|default| format!(" = {}", literal_text(parts, default, &field.ty)));
    format!("{}: {}{}", field.name, field.ty.name(parts), default.unwrap_or_default())
}

fn values(table: &Table) -> Vec<String> {
    let public: BTreeSet<&str> = table.public.iter().map(|(name, _)| name.as_str()).collect();
    let line = |keyword, name: &str, ty: &Type, value| {
        format!("{}{keyword} {name}: {} = {value}", if public.contains(name) { "pub " } else { "" }, ty.name(table))
    };
    let named = |is_param| {
        table.named.iter().filter(move |named| named.is_param == is_param && !named.is_call()).map(move |named| {
            line(
                if is_param { "param" } else { "let" },
                &named.name,
                &table.exprs[named.expr].ty.widened(),
                expr_text(table, named.expr),
            )
        })
    };
    let implicit: BTreeSet<_> = table.states.iter().flat_map(|state| &state.call).flat_map(Call::vars).collect();
    let vars = table
        .vars
        .entries()
        .filter(|(id, _)| !implicit.contains(id))
        .map(|(_, var)| line("var", &var.name, &var.ty, literal_text(table, &var.initial, &var.ty)));
    let functions = table.functions.iter().map(|function| {
        format!("let {} = {}", signature_text(table, &function.signature), expr_text(table, function.body))
    });
    named(true).chain(vars).chain(named(false)).chain(functions).collect()
}

fn probes(table: &Table) -> Vec<String> {
    let mut lines = Vec::new();
    for probe in table.probes.iter() {
        lines.push(format!("probe {}", signature_text(table, &probe.signature)));
        let choices = probe.choices.iter().map(|choice| format!("choice {} {}", choice.name, quoted(&choice.meaning)));
        let options = [
            probe.max_tokens.map(|count| format!("max_tokens {count}")),
            (probe.temperature != 1.0).then(|| format!("temperature {:?}", probe.temperature)),
            probe.sample.then(|| "sample".into()),
            probe.role.as_ref().map(|role| format!("model {role}")),
            probe.in_conversation.then(|| "in conversation".into()),
            examples_text(probe),
        ];
        let all =
            core::iter::once(format!("ask {}", quoted(&probe.ask))).chain(choices).chain(options.into_iter().flatten());
        lines.extend(all.map(|line| format!("  {line}")));
    }
    lines
}

/// Examples may be thousands, so a checksum stands for them.
fn examples_text(probe: &Probe) -> Option<String> {
    let stored = serde_json::to_vec(&probe.examples).ok().filter(|_| !probe.examples.is_empty())?;
    Some(format!("{}, checksum {:08x}", crate::counted(probe.examples.len(), "example"), crc32fast::hash(&stored)))
}

/// States go by name and not by number, so that adding one changes only its own lines.
fn states(table: &Table) -> Vec<String> {
    let mut lines = Vec::new();
    for (id, state) in table.states.entries() {
        let depth = table.lineage(id).count() - 1;
        let mut add = |depth: usize, line: String, block: Option<BlockId>| {
            lines.push(format!("{}{line}", "  ".repeat(depth)));
            block.into_iter().for_each(|block| block_lines(table, block, depth + 1, &mut lines));
        };
        let default = Some(&state.initial).filter(|initial| !initial.is_empty() && state.kind.is_history());
        if id != StateId::ROOT {
            let default = default.map(|default| format!(" -> {}", state_names(table, default, "")));
            add(depth - 1, format!("{} {}{}", state.kind.keyword(), state.name, default.unwrap_or_default()), None);
        }
        let first_child = table.children(id).get(..1).filter(|_| state.kind == StateKind::Plain);
        if let Some(initial) =
            Some(&state.initial[..]).filter(|initial| !initial.is_empty() && default.is_none()).or(first_child)
        {
            add(depth, format!("initial {}", state_names(table, initial, "")), None);
        }
        for (keyword, block) in
            [("entry", state.entry), ("exit", state.exit)].into_iter().filter(|(_, block)| block.is_some())
        {
            add(depth, keyword.into(), block);
        }
        if !state.defers.is_empty() {
            add(depth, format!("defer {}", event_names(table, &state.defers)), None);
        }
        let mut request = request_text(table, id);
        for &handler in table.handlers_of(id).iter().filter(|&&handler| !table.is_implicit(handler)) {
            let is_arm = table.handlers[handler].trigger.is_arm();
            if let Some(request) = request.take_if(|_| is_arm) {
                add(depth, request, None);
            }
            add(depth + usize::from(is_arm), handler_text(table, handler), table.handlers[handler].block);
        }
    }
    lines
}

/// What a handler waits for.
pub fn trigger_text(table: &Table, id: HandlerId) -> String {
    let handler = &table.handlers[id];
    match &handler.trigger {
        Trigger::On(events) => format!("on {}", event_names(table, events)),
        Trigger::After(_) if table.is_implicit(id) => Taken { handler: id, event: None }.trigger(table).to_string(),
        Trigger::After(delay) => format!("after {}", expr_text(table, *delay)),
        Trigger::Always => "always".into(),
        Trigger::Choice(choice, threshold) => {
            let name =
                table.probe_of(handler.source).map_or("", |probe| &table.probes[probe].choices[*choice as usize].name);
            format!("{name} >= {threshold:?}")
        }
        Trigger::Entropy(limit) => format!("entropy > {limit:?}"),
        Trigger::Text(local) => format!("text({})", table.locals[*local]),
        Trigger::Value(local, threshold) => format!("value({}) >= {threshold:?}", table.locals[*local]),
        Trigger::Ok(Some(local)) => format!("ok({})", table.locals[*local]),
        Trigger::Ok(None) => "ok".into(),
        Trigger::Send => "call".into(),
        Trigger::Else | Trigger::Failed(_) => "else".into(),
    }
}

/// A trigger for people: `after 2m`, where the stable [`trigger_text`] has `after 120s`.
pub fn readable_trigger(table: &Table, id: HandlerId) -> String {
    match table.handlers[id].trigger {
        Trigger::After(delay) if !table.is_implicit(id) => format!("after {}", duration_text(table, delay)),
        _ => trigger_text(table, id),
    }
}

fn duration_text(table: &Table, duration: ExprId) -> String {
    match table.exprs[duration].expr {
        Expr::Const(Value::Whole(micros)) => Readable(micros).to_string(),
        _ => expr_text(table, duration),
    }
}

/// A state's `decide` or `call`, without its arms.
pub fn request_text(table: &Table, state: StateId) -> Option<String> {
    if let Some(decide) = &table.states[state].decide {
        let question = call_text(table, &table.probes[decide.probe].signature, &decide.args);
        return Some(format!("decide {question}{}", guard_text(table, decide.guard)));
    }
    let call = table.states[state].call.as_ref()?;
    let Trigger::After(timeout) = table.handlers[call.timeout].trigger else { return None };
    let (op, guard) =
        (call_text(table, &table.ops[call.op], &call.args), guard_text(table, table.handlers[call.send].guard));
    let retry = call
        .retry
        .as_ref()
        .map(|retry| format!(" retry {} backoff {}", retry.count, duration_text(table, retry.backoff)));
    Some(format!("call {op}{guard} timeout {}{}", duration_text(table, timeout), retry.unwrap_or_default()))
}

/// A block as one line a statement.
pub fn statement_lines(table: &Table, block: BlockId) -> Vec<String> {
    let mut lines = Vec::new();
    block_lines(table, block, 0, &mut lines);
    lines
}

/// A handler without its block.
pub fn handler_text(table: &Table, id: HandlerId) -> String {
    let (handler, mut text) = (&table.handlers[id], trigger_text(table, id));
    text += &guard_text(table, handler.guard);
    if !handler.targets.is_empty() {
        text += &format!(" -> {}", state_names(table, &handler.targets, if handler.stays_inside { "." } else { "" }));
    }
    text
}

/// ` if GUARD`, or nothing.
pub fn guard_text(table: &Table, guard: Option<ExprId>) -> String {
    guard.map(|guard| format!(" if {}", expr_text(table, guard))).unwrap_or_default()
}

fn state_names(table: &Table, states: &[StateId], prefix: &str) -> String {
    states.iter().map(|&state| format!("{prefix}{}", table.states[state].name)).collect::<Vec<_>>().join(", ")
}

/// The events' names, with commas between.
pub fn event_names(table: &Table, events: &[EventId]) -> String {
    events.iter().map(|&event| table.events[event].signature.name.as_str()).collect::<Vec<_>>().join(", ")
}

fn properties(table: &Table) -> Vec<String> {
    let line =
        |property: &Property| format!("{} {}: {}", property.kind.keyword(), property.name, claim_text(table, property));
    table.properties.iter().map(line).collect()
}

/// What follows a property's name.
pub fn claim_text(parts: &Parts, property: &Property) -> String {
    let condition = expr_text(parts, property.expr);
    let PropertyKind::LeadsTo { premise, within } = property.kind else { return condition };
    let within = within.map(|micros| format!(" within {}", Readable(micros))).unwrap_or_default();
    format!("{} -> {condition}{within}", expr_text(parts, premise))
}
