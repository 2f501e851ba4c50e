//! Warnings about a machine without errors that need no exploring.

use crate::diagnostic::{Code, Diagnostic, quoted_list};
use crate::resolve::Names;
use crate::sources::Sources;
use afsmc_grammar::ast::{File, Name, Span, ValueKind};
use afsmc_runtime::{Arena, HandlerId, StateId, Table};

/// The declarations that nothing uses.
pub(crate) fn unused(file: &File, names: &Names<'_>, sources: &Sources) -> Vec<Diagnostic> {
    let mut unused: Vec<(&Name, &str, &str, &str)> = Vec::new();
    let modules = || {
        std::iter::once(&file.values)
            .chain(file.components.iter().map(|component| &component.values))
            .zip(names.modules.iter())
    };
    for value in modules().flat_map(|(values, own)| values.iter().filter(|value| !own.values.is_used(&value.name.text)))
    {
        unused.push(match value.kind {
            ValueKind::Param => (&value.name, "param", "read", "use it"),
            ValueKind::Var => (&value.name, "var", "read", "report it with `pub var`"),
            ValueKind::Let => (&value.name, "let", "read", "report it with `pub let`"),
            ValueKind::Function => (&value.name, "function", "used", "use it"),
        });
    }
    for (component, own) in file.components.iter().zip(names.modules.iter().skip(1)) {
        let (name, parameters) =
            (&component.signature.name, component.signature.fields.iter().map(|field| &field.name));
        unused.extend(
            parameters.filter(|name| !own.values.is_used(&name.text)).map(|name| (name, "parameter", "read", "use it")),
        );
        unused.extend((!names.components.is_used(&name.text)).then_some((
            name,
            "component",
            "used",
            "make a state an instance of it",
        )));
    }
    let records = file.records.iter().map(|record| &record.name).filter(|name| !names.records.is_used(&name.text));
    unused.extend(records.map(|name| (name, "record", "used", "use it")));
    let events = file.events.iter().map(|event| &event.signature.name).filter(|name| !names.events.is_used(&name.text));
    unused.extend(events.map(|name| (name, "event", "handled", "handle it with `on`")));
    let ops = file.ops.iter().map(|op| &op.name).filter(|name| !names.ops.is_used(&name.text));
    unused.extend(ops.map(|name| (name, "op", "called", "call it with `do`")));
    let probes = file.probes.iter().map(|probe| &probe.signature.name).filter(|name| !names.probes.is_used(&name.text));
    unused.extend(probes.map(|name| (name, "probe", "asked", "ask it with `decide`")));
    let enums = file.enums.iter().map(|declared| &declared.name).filter(|name| !names.enums.is_used(&name.text));
    unused.extend(enums.map(|name| (name, "enum", "used", "use it")));
    // A used file serves several machines, and none need use all of it.
    unused.retain(|(name, ..)| sources.index_of(name.span) == 0);
    let finding = |(name, kind, verb, way): (&Name, _, _, _)| {
        Diagnostic::new(
            Code::Unused,
            name.span,
            format!("the {kind} `{}` is never {verb}", name.text),
            format!("remove it, or {way}"),
        )
    };
    unused.into_iter().map(finding).collect()
}

/// The arrows that restart regions which they do not name.
pub(crate) fn region_restarts(table: &Table, spans: &Arena<HandlerId, Span>) -> Vec<Diagnostic> {
    let finding = |(id, &span): (HandlerId, &Span)| {
        let mut regions = table.restarted_regions(id);
        regions.retain(|&region| loses_something(table, region));
        let parallel = &table.states[table.states[*regions.first()?].parent?].name;
        let names = quoted_list(regions.iter().map(|&region| table.states[region].name.as_str()));
        let message =
            format!("this arrow also restarts the region{} {names}", if regions.len() > 1 { "s" } else { "" });
        let help = format!(
            "to leave the others alone, put the handler in its target's region; to restart them, name a target in each, or `-> {parallel}`"
        );
        Some(Diagnostic::new(Code::RegionRestart, span, message, help))
    };
    spans.entries().filter_map(finding).collect()
}

/// Whether it can be told that a region was left and entered again.
fn loses_something(table: &Table, region: StateId) -> bool {
    let state = &table.states[region];
    let waits =
        |&handler: &HandlerId| matches!(table.handlers[handler].trigger, afsmc_runtime::table::Trigger::After(_));
    let acts = state.entry.is_some() || state.exit.is_some() || state.has_request();
    match table.children(region) {
        _ if acts || table.handlers_of(region).iter().any(waits) => true,
        // It goes back to where it was.
        _ if state.initial.iter().any(|&initial| table.states[initial].kind.is_history()) => false,
        [] => false,
        &[only] => loses_something(table, only),
        _ => true,
    }
}
