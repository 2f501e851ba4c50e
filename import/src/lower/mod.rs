//! Rewrites a chart until our own rules give it the original's behaviour.

mod defaults;
mod domains;
mod done;
mod timers;

use crate::chart::{Action, Chart};
use crate::finding::Findings;

pub(crate) fn lower(chart: &mut Chart, findings: &mut Findings) {
    let restarted = domains::widen(chart, findings);
    defaults::place_actions(chart, findings);
    // Splitting a parallel state takes its regions' `done` out of its hearing.
    done::announce(chart, restarted.is_empty());
    restarted.into_iter().for_each(|parallel| domains::split(chart, parallel));
    timers::arm(chart, findings);
    drop_unheard_raises(chart);
}

/// The writer declares only the internal events that some transition takes.
fn drop_unheard_raises(chart: &mut Chart) {
    let is_unheard: Vec<bool> =
        chart.listeners().iter().zip(&chart.events).map(|(own, event)| own.is_empty() && event.is_internal).collect();
    chart.walk_actions(|action| {
        if matches!(action, Action::Raise(event) if is_unheard[*event]) {
            *action = Action::Comment("nothing takes the event that was raised here".into());
        }
    });
}
