//! `on`, `after`, `always`, `onDone` and `invoke`.

use super::json::Json;
use super::{ACTOR_EVENTS, Node, Reader};
use crate::chart::{Action, EventId, MAX_MATCHES, ROOT, Send, StateId, Transition, Trigger};
use crate::finding::excerpt;
use std::cmp::Reverse;

/// The keys of a transition that are read, or have no bearing on what it does.
const KEYS: [&str; 9] = ["target", "actions", "guard", "reenter", "description", "meta", "cond", "internal", "in"];

impl<'a> Reader<'a> {
    pub(super) fn define_transitions(&mut self, source: StateId, node: &Node<'a>) -> Option<()> {
        let json = node.json;
        let mut listed: Vec<(String, &Json)> =
            json.entries_of("on").iter().map(|(key, own)| (key.clone(), own)).collect();
        listed.extend(json.get("onDone").map(|own| (format!("xstate.done.state.{}", node.id), own)));
        for (delay, own) in json.entries_of("after") {
            let name = format!("xstate.after.{delay}.{}", node.id);
            let send = Send {
                at: own.at,
                event: self.events[&name],
                delay: self.delay(delay, own.at),
                id: Some(name.clone()),
            };
            self.chart.states[source].entry.push(Action::Send(send));
            self.chart.states[source].exit.push(Action::Cancel(name.clone()));
            listed.push((name, own));
        }
        for (actor, (_, id)) in json.items_of("invoke").iter().zip(node.actors()) {
            let ends =
                ACTOR_EVENTS.iter().filter_map(|(key, prefix)| Some((format!("{prefix}.{id}"), actor.get(key)?)));
            let first = listed.len();
            listed.extend(ends);
            self.invoke(source, actor, listed[first..].iter().map(|(name, _)| self.events[name]).collect());
        }
        // An event's own transitions are tried first, and then those of the longest wildcard.
        listed.sort_by_key(|(name, _)| name.ends_with('*').then_some(Reverse(name.len())));
        for (descriptor, own) in listed {
            let trigger = match self.matching(&descriptor) {
                _ if descriptor.is_empty() => Trigger::Always,
                events if events.is_empty() => continue,
                events => Trigger::On(events),
            };
            own.items().iter().try_for_each(|own| self.transition(source, trigger.clone(), own))?;
        }
        json.items_of("always").iter().try_for_each(|own| self.transition(source, Trigger::Always, own))
    }

    fn matching(&self, descriptor: &str) -> Vec<EventId> {
        let Some(prefix) = descriptor.strip_suffix('*').filter(|prefix| prefix.is_empty() || prefix.ends_with('.'))
        else {
            return self.events.get(descriptor).copied().into_iter().collect();
        };
        let longer = self.events.range(prefix.to_owned()..).take_while(|(name, _)| name.starts_with(prefix));
        let itself = prefix.strip_suffix('.').and_then(|name| self.events.get(name));
        let mut events: Vec<_> = longer.map(|(_, event)| event).chain(itself).copied().collect();
        events.sort_unstable();
        events
    }

    fn invoke(&mut self, source: StateId, actor: &Json, ends: Vec<EventId>) {
        let name = actor.get("src").and_then(Json::name).unwrap_or("actor");
        let start = self.call(name, actor.get("input"));
        self.chart.states[source].entry.push(start);
        let ends: Vec<_> = ends.iter().map(|&event| format!("`{}`", self.chart.events[event].name)).collect();
        let replies =
            if ends.is_empty() { String::new() } else { format!(", and the host sends {}", ends.join(" or ")) };
        let message =
            format!("the actor `{}` is an op here{replies}; leaving the state does not stop it", excerpt(name));
        self.findings.warn(actor.at, message, "a `call` is cancelled with its state, and has a time-out");
    }

    fn transition(&mut self, source: StateId, trigger: Trigger, json: &'a Json<'a>) -> Option<()> {
        let mut transition = Transition::new(json.at, trigger);
        self.matches += transition.events().len();
        if self.matches > MAX_MATCHES {
            return self.findings.refuse(json.at, format!("the transitions take more than {MAX_MATCHES} events"), "");
        }
        for (key, value) in json.entries() {
            if !KEYS.contains(&key.as_str()) {
                self.findings.error(value.at, format!("`{}` is not read, and is left out", excerpt(key)), "");
            } else if ["cond", "internal", "in"].contains(&key.as_str()) {
                let help = "in 4, a transition to its own state or a descendant's id leaves that state; write `reenter: true` for that";
                self.findings.warn(
                    value.at,
                    format!("`{key}` is of XState 4, and the machine is read as XState 5 runs it"),
                    help,
                );
            }
        }
        let targets = if json.text().is_some() { json.items() } else { json.items_of("target") };
        for target in targets.iter().filter(|target| target.text() != Some("")) {
            let found = target.text().and_then(|path| match path.strip_prefix('.') {
                Some(inside) => self.find(source, inside),
                None if source == self.top && !path.starts_with('#') => None,
                None => self.find(self.chart.states[source].parent.unwrap_or(ROOT), path),
            });
            let Some(found) = found else {
                let help = "a target is a sibling's key, `.child` or `#id`";
                return self.findings.refuse(target.at, format!("there is no state {}", excerpt(target.written)), help);
            };
            transition.targets.push(found);
        }
        transition.targets.sort_unstable();
        transition.targets.dedup();
        if !self.chart.are_compatible(&transition.targets) {
            return self.findings.refuse(json.at, "these targets are not in different regions", "");
        }
        let reenters = json.flag("reenter").or(json.flag("internal").map(|is_internal| !is_internal));
        self.set_domain(source, &mut transition, reenters.unwrap_or(false));
        transition.guard = self.guard_of(source, json);
        transition.actions = self.actions(json.items_of("actions"));
        self.chart.states[source].transitions.push(transition);
        Some(())
    }

    /// XState's `getTransitionDomain`. A state that is the domain and the target is not entered, so its inside is.
    fn set_domain(&mut self, source: StateId, transition: &mut Transition, reenters: bool) {
        let (chart, targets) = (&self.chart, &transition.targets);
        let stays_inside = !reenters && targets.iter().all(|&target| chart.contains(source, target));
        let mut outers = chart.lineage(source).skip(1).filter(|&outer| outer >= self.top);
        let around = outers.find(|&outer| targets.iter().all(|&target| chart.is_below(target, outer)));
        let domain = if stays_inside { source } else { around.unwrap_or(if reenters { ROOT } else { self.top }) };
        let root = self.nodes[&self.top].json;
        let is_followed = reenters && self.top != ROOT;
        if !stays_inside
            && around.is_none()
            && !is_followed
            && ["entry", "exit", "after", "invoke"].iter().any(|key| root.get(key).is_some())
        {
            let help = "move the machine's own actions and timers into a state around all the others";
            self.findings.error(
                transition.at,
                "this enters the machine itself again in the original, and not here",
                help,
            );
        }
        if *targets == [domain] {
            transition.targets = chart.default_targets(domain);
        }
        transition.domain = transition.targets.first().map(|_| domain);
    }
}
