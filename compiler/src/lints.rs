//! Warnings that need the whole table, but no exploring.

use crate::diagnostic::quoted_list;
use crate::{Code, Diagnostic};
use afsmc_grammar::ast::Span;
use afsmc_runtime::{Arena, HandlerId, StateId, Table};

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
    let acts = state.entry.is_some() || state.exit.is_some() || state.decide.is_some();
    match table.children(region) {
        _ if acts || table.handlers_of(region).iter().any(waits) => true,
        // It goes back to where it was.
        _ if state.initial.iter().any(|&initial| table.states[initial].kind.is_history()) => false,
        [] => false,
        &[only] => loses_something(table, only),
        _ => true,
    }
}
