//! What can be typed next.

use crate::terminal::printable;
use afsmc_runtime::duration::Seconds;
use afsmc_runtime::listing::field_text;
use afsmc_runtime::table::{Event, Probe, Signature, Trigger};
use afsmc_runtime::{EventId, Record, Seam, StateId, Table, Type, Value};

/// Where the run stood after its last record.
#[derive(Default)]
pub(super) struct Standing {
    active: Vec<StateId>,
    /// The states whose questions or calls are open.
    asking: Vec<StateId>,
    /// How long it was until the next timer.
    until_timer: Option<i64>,
}

impl Standing {
    pub(super) fn follow(&mut self, record: &Record<'_>) {
        self.active.clone_from(&record.state.active);
        self.asking = record.state.requests.iter().map(|open| open.state).collect();
        let deadline = record.state.next_deadline(Seam::default()).and_then(Value::as_whole);
        self.until_timer = deadline.map(|deadline| deadline - record.time());
    }

    /// Whether an active state has a handler for the event, or defers it. A resumed run may have had no record yet.
    fn takes(&self, table: &Table, event: EventId) -> bool {
        let is_for_it = |&id| matches!(&table.handlers[id].trigger, Trigger::On(events) if events.contains(&event));
        let takes = |&state: &StateId| {
            table.states[state].defers.contains(&event) || table.handlers_of(state).iter().any(is_for_it)
        };
        self.active.is_empty() || self.active.iter().any(takes)
    }

    fn probes<'a>(&self, table: &'a Table) -> impl Iterator<Item = &'a Probe> {
        self.asking.iter().filter_map(|&state| Some(&table.probes[table.probe_of(state)?]))
    }

    fn calls<'a>(&self, table: &'a Table) -> impl Iterator<Item = &'a Signature> {
        self.asking.iter().filter_map(|&state| Some(&table.ops[table.op_of(state)?]))
    }
}

fn inputs(table: &Table) -> impl Iterator<Item = (EventId, &Event)> {
    table.events.entries().filter(|(_, event)| !event.internal)
}

pub(super) fn help(table: &Table, standing: &Standing) -> String {
    let (now, later): (Vec<_>, Vec<_>) = inputs(table).partition(|&(id, _)| standing.takes(table, id));
    let mut lines = Vec::new();
    for (_, Event { signature: Signature { name, fields, .. }, .. }) in now {
        let fields: Vec<_> = fields.iter().map(|field| field_text(table, field)).collect();
        lines.push(if fields.is_empty() {
            format!("send {name}")
        } else {
            format!("send {name}({})", fields.join(", "))
        });
    }
    for probe in standing.probes(table) {
        let choices: Vec<_> = probe.choices.iter().map(|choice| choice.name.as_str()).collect();
        let answer = match &probe.signature.result {
            Some(ty) => format!("<{}> CONFIDENCE", ty.name(table)),
            None if choices.is_empty() => "\"TEXT\"".into(),
            None => format!("{} CONFIDENCE", choices.join("|")),
        };
        lines.push(format!("answer {} {answer}", probe.signature.name));
    }
    for Signature { name, result, .. } in standing.calls(table) {
        let value = result.as_ref().map(|ty| format!(" <{}>", ty.name(table))).unwrap_or_default();
        lines.push(format!("reply {name}{value}, or reply {name} error"));
    }
    let timer =
        standing.until_timer.map(|micros| format!("  (a timer is due {} after the last step)", Seconds(micros)));
    lines.extend([format!("wait DURATION{}", timer.unwrap_or_default()), "expect CONDITION".into()]);
    let mut text: String = lines.iter().map(|line| format!("  {}\n", printable(line))).collect();
    if !later.is_empty() {
        let names: Vec<_> = later.iter().map(|(_, event)| event.signature.name.as_str()).collect();
        text += &format!("No active state takes {}.\n", printable(names.join(", ")));
    }
    text
}

/// Where the word at the end of a line begins, and what it could become.
pub(super) fn complete(table: &Table, standing: &Standing, line: &str) -> (usize, Vec<String>) {
    let is_gap = |character: char| !character.is_alphanumeric() && character != '_';
    let start = line.trim_end_matches(|character| !is_gap(character)).len();
    let words: Vec<&str> = line[..start].split(is_gap).filter(|word| !word.is_empty()).collect();
    let all = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect::<Vec<_>>();
    let fitting = |mut names: Vec<String>| {
        names.retain(|name| name.starts_with(&line[start..]));
        names
    };
    let events = |is_wanted: &dyn Fn(EventId) -> bool| {
        let signatures = inputs(table).filter(|&(id, _)| is_wanted(id)).map(|(_, event)| &event.signature);
        fitting(signatures.map(|own| format!("{}{}", own.name, if own.fields.is_empty() { "" } else { "(" })).collect())
    };
    let names = match words[..] {
        _ if line.matches('"').count() % 2 == 1 => Vec::new(),
        [] => all(&["send ", "answer ", "wait ", "expect ", "reply ", "repeat ", "help"]),
        // Those that would be refused are offered only where no other fits.
        ["send"] => Some(events(&|id| standing.takes(table, id)))
            .filter(|now| !now.is_empty())
            .unwrap_or_else(|| events(&|_| true)),
        ["send", event, ..] => table
            .event_named(event)
            .map(|id| argument(table, &table.events[id].signature, &line[..start]))
            .unwrap_or_default(),
        ["answer"] => standing.probes(table).map(|probe| format!("{} ", probe.signature.name)).collect(),
        ["reply"] => standing.calls(table).map(|op| format!("{} ", op.name)).collect(),
        ["answer", name] => {
            let choices =
                table.probes.iter().filter(|probe| probe.signature.name == name).flat_map(|probe| &probe.choices);
            choices.map(|choice| format!("{} ", choice.name)).chain(["error".into()]).collect()
        }
        ["expect", .., "in"] => table.states.iter().skip(1).map(|state| state.name.clone()).collect(),
        ["expect", "do" | "no"] => table.ops.iter().map(|op| op.name.clone()).collect(),
        ["expect", ..] => {
            let values = table.vars.iter().map(|var| &var.name).chain(table.named.iter().map(|named| &named.name));
            values.cloned().chain(all(&["in ", "do ", "no ", "refused", "deferred"])).collect()
        }
        _ => Vec::new(),
    };
    (start, fitting(names))
}

/// The values of the field that is being typed, if its type has few, or else its name.
fn argument(table: &Table, signature: &Signature, before: &str) -> Vec<String> {
    let outside_texts: String = before.split('"').step_by(2).collect();
    let current = outside_texts.rsplit([',', '(']).next().unwrap_or_default().trim();
    let field = match current.strip_suffix(':') {
        Some(label) => signature.fields.iter().find(|field| field.name == label.trim()),
        None => signature.fields.get(outside_texts.matches(',').count()).filter(|_| current.is_empty()),
    };
    match field.map(|field| (field, &field.ty)) {
        Some((_, Type::Enum(id))) => table.enums[*id].variants.clone(),
        Some((_, Type::Bool)) => vec!["true".into(), "false".into()],
        Some((field, _)) if current.is_empty() => vec![format!("{}: ", field.name)],
        _ => Vec::new(),
    }
}
