//! Actions, guards and the context. JSON has only the names of functions, so an action is an op, and a guard a `param`.

use super::Reader;
use super::json::{Json, Value};
use crate::chart::{Action, Send, StateId, operand};
use crate::finding::excerpt;
use crate::names::{duration, micros, quoted};

/// A built-in action or guard has its arguments beside its `type`, or under `params`.
fn argument<'a>(json: &'a Json<'a>, key: &str) -> Option<&'a Json<'a>> {
    json.get(key).or_else(|| json.get("params")?.get(key))
}

/// Adds the events that a state's own actions raise.
pub(super) fn raised_events<'a>(json: &'a Json<'a>, events: &mut Vec<(&'a str, usize)>) {
    if json.text_of("type") == Some("xstate.raise") {
        events.extend(argument(json, "event").and_then(Json::name).map(|name| (name, json.at)));
    }
    match &json.value {
        Value::List(items) => items.iter().for_each(|item| raised_events(item, events)),
        Value::Object(entries) => {
            // The key of a child state is followed by an object, and that of an event by transitions.
            let is_children = |key: &str, value: &Json| key == "states" && value.get("actions").is_none();
            let inner = entries.iter().filter(|(key, value)| !is_children(key, value));
            inner.for_each(|(_, value)| raised_events(value, events));
        }
        _ => {}
    }
}

/// The type and the literal of a value, if our language has one.
fn literal(json: &Json) -> Option<(String, String)> {
    Some(match &json.value {
        Value::Bool(truth) => ("bool".into(), truth.to_string()),
        Value::Number(whole) if whole.fract() == 0.0 && whole.abs() < 9e15 => ("int".into(), whole.to_string()),
        Value::Number(number) => ("float".into(), format!("{number:?}")),
        Value::Text(text) => ("text".into(), quoted(text)),
        Value::List(items) => {
            let flat = items.iter().map(|item| literal(item).filter(|(ty, _)| !ty.starts_with("list")));
            let (mut types, texts): (Vec<_>, Vec<_>) = flat.collect::<Option<Vec<_>>>()?.into_iter().unzip();
            types.sort();
            types.dedup();
            let ty = types.first().filter(|_| types.len() == 1 || types == ["float", "int"])?;
            (format!("list<{ty}>"), format!("[{}]", texts.join(", ")))
        }
        Value::Null | Value::Object(_) => return None,
    })
}

impl<'a> Reader<'a> {
    pub(super) fn declare_context(&mut self, root: &'a Json<'a>) {
        let entries = root.entries_of("context");
        let names = self.chart.value_names.claim_all(&entries.iter().map(|(key, _)| key).collect::<Vec<_>>());
        for ((key, json), name) in entries.iter().zip(names) {
            let Some((ty, value)) = literal(json) else {
                let message = format!("`{}` is left out of the context, as its value has no simple type", excerpt(key));
                self.findings.warn(json.at, message, "declare it as a `var`, with its type");
                continue;
            };
            let note = if name == *key { String::new() } else { format!("/// Was `{}`.\n", excerpt(key)) };
            self.chart.values.push(format!("{note}pub var {name}: {ty} = {value}"));
            self.context.insert(key, (name, ty));
        }
    }

    pub(super) fn actions(&mut self, list: &'a [Json<'a>]) -> Vec<Action> {
        let mut actions = Vec::new();
        for json in list {
            actions.extend(self.action(json).unwrap_or_else(|why| {
                self.findings.error(json.at, format!("this action is left out: {why}"), "a comment marks its place");
                vec![Action::Comment(format!("Not imported: {}", excerpt(json.written)))]
            }));
        }
        actions
    }

    fn action(&mut self, json: &'a Json<'a>) -> Result<Vec<Action>, &'static str> {
        let id = |key| argument(json, key).and_then(Json::text).map(String::from);
        Ok(vec![match json.name().ok_or("it was a function, which JSON cannot hold")? {
            "xstate.raise" => {
                let raised = argument(json, "event").ok_or("it has no `event`")?;
                let &event = raised.name().and_then(|name| self.events.get(name)).ok_or("its event has no name")?;
                if raised.entries().len() > 1 {
                    self.findings.warn(raised.at, "the event is raised without its data", "");
                }
                match argument(json, "delay") {
                    Some(delay) => {
                        let delay = self.delay(delay.text().unwrap_or(delay.written), delay.at);
                        Action::Send(Send { at: json.at, event, delay, id: id("id") })
                    }
                    None => Action::Raise(event),
                }
            }
            "xstate.cancel" => Action::Cancel(id("sendId").ok_or("it has no `sendId`")?),
            "xstate.assign" => {
                let values = argument(json, "assignment").or(json.get("params")).map(Json::entries);
                let assign = |(key, value): &(String, Json)| {
                    let ((name, own), (ty, value)) = self.context.get(key.as_str()).zip(literal(value))?;
                    (*own == ty || own == "float" && ty == "int").then(|| Action::Assign(name.clone(), value))
                };
                let values = values
                    .filter(|values| !values.is_empty())
                    .ok_or("its values were functions, which JSON cannot hold")?;
                return values
                    .iter()
                    .map(assign)
                    .collect::<Option<_>>()
                    .ok_or("a value is not of a type that the context has there");
            }
            name if name.starts_with("xstate.") && name != "xstate.log" => {
                return Err("it needs XState's actors or functions");
            }
            name => self.call(name.trim_start_matches("xstate."), json.get("params")),
        }])
    }

    /// An op with a field for each of these values. One that has no simple type is passed as the text of its JSON.
    pub(super) fn call(&mut self, name: &str, params: Option<&Json>) -> Action {
        let entries: Vec<(&str, &Json)> = match params {
            Some(Json { value: Value::Object(entries), .. }) => {
                entries.iter().map(|(key, own)| (&**key, own)).collect()
            }
            other => other.map(|only| ("params", only)).into_iter().collect(),
        };
        let mut typed = Vec::new();
        for &(key, json) in &entries {
            typed.push(literal(json).unwrap_or_else(|| {
                self.findings.warn(json.at, format!("`{}` is passed as the text of its JSON", excerpt(key)), "");
                ("text".into(), quoted(json.written))
            }));
        }
        let fields: Vec<_> =
            entries.iter().zip(&typed).map(|((key, _), (ty, value))| (*key, &**ty, value.clone())).collect();
        self.chart.call(name, &fields)
    }

    /// A number of milliseconds, or a name.
    pub(super) fn delay(&mut self, written: &str, at: usize) -> String {
        if let Some(micros) = written.parse().ok().and_then(|amount| micros(amount, 1e3)) {
            return duration(micros);
        }
        let note = format!("Not imported: the delay `{}`.", excerpt(written));
        let stub = self.stub(note, written, " = 1s");
        let message = format!("the length of the delay `{}` is not in the JSON", excerpt(written));
        self.findings.error(at, message, format!("give it to the param `{stub}`, which is 1s"));
        stub
    }

    fn stub(&mut self, note: String, name: &str, value: &str) -> String {
        self.stubs.entry(note).or_insert_with_key(|note| self.chart.add_value(note, "param", name, value)).clone()
    }

    pub(super) fn guard_of(&mut self, source: StateId, transition: &'a Json<'a>) -> Option<String> {
        let guard = transition.get("guard").or(transition.get("cond")).map(|guard| self.guard(guard));
        let Some(state) = transition.get("in") else { return guard };
        // XState 4 reads this path from the source's grandparent.
        let from = self.chart.lineage(source).nth(2).unwrap_or(self.top).max(self.top);
        let is_in = self.is_in(from, state).unwrap_or_else(|| self.guard(state));
        Some(guard.map_or(is_in.clone(), |guard| format!("{is_in} and {}", operand(&guard))))
    }

    fn guard(&mut self, json: &'a Json<'a>) -> String {
        let name = json.name().unwrap_or("guard");
        let inner = argument(json, "guards").or(argument(json, "guard")).map(Json::items).unwrap_or_default();
        let built_in = match (name, inner) {
            ("xstate.stateIn", _) => argument(json, "stateValue").and_then(|value| self.is_in(self.top, value)),
            ("xstate.not", [only]) => Some(format!("not {}", operand(&self.guard(only)))),
            ("xstate.and" | "xstate.or", [_, ..]) => {
                let operands: Vec<_> = inner.iter().map(|guard| operand(&self.guard(guard))).collect();
                Some(operands.join(if name == "xstate.and" { " and " } else { " or " }))
            }
            _ => None,
        };
        built_in.unwrap_or_else(|| {
            let params = json.get("params").map(|params| format!(" with {}", excerpt(params.written)));
            let note = format!("Not imported: the guard `{}`{}.", excerpt(name), params.unwrap_or_default());
            let stub = self.stub(note, name, " = false");
            let message = format!("the code of the guard `{}` is not in the JSON", excerpt(name));
            self.findings.error(json.at, message, format!("make `{stub}`, which is false, a `let` with its condition"));
            stub
        })
    }

    /// The condition that a state value, or a state's path, is active.
    fn is_in(&self, from: StateId, value: &Json) -> Option<String> {
        if let Some(path) = value.text() {
            let state = self.find(from, path)?;
            return Some(if state == self.top {
                "true".into()
            } else {
                format!("in {}", self.chart.states[state].name)
            });
        }
        let parts =
            value.entries().iter().map(|(key, inner)| self.is_in(*self.children.get(&(from, key.as_str()))?, inner));
        parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty()).map(|parts| parts.join(" and "))
    }
}
