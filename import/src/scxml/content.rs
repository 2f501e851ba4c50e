//! Executable content, conditions and `<data>`.

use super::data::Type;
use super::script::{self, Assignment, Expr, Outcome};
use super::{Reader, children, tag};
use crate::chart::{Action, ROOT, Send};
use crate::finding::excerpt;
use crate::names::{duration, micros, quoted};
use roxmltree::Node;
use std::collections::HashSet;

/// Whether a `<send>` goes to the machine's own queues.
pub(super) fn is_to_itself(node: Node) -> bool {
    let is_scxml = |kind: &str| kind == "scxml" || kind.ends_with("#SCXMLEventProcessor");
    node.attribute("target").is_none_or(|target| target == "#_internal") && node.attribute("type").is_none_or(is_scxml)
}

fn text_of(node: Node) -> String {
    node.children().filter(Node::is_text).filter_map(|text| text.text()).collect()
}

/// The value of a `<data>` or an `<assign>`, if it has one.
fn value_of(node: Node) -> Option<Outcome<Expr>> {
    let text = text_of(node);
    if let Some(expr) = node.attribute("expr") {
        Some(script::expression(expr))
    } else if node.has_attribute("src") || node.children().any(|child| child.is_element()) {
        Some(Err("it holds a document".into()))
    } else if text.trim().is_empty() {
        None
    } else if serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok() {
        Some(script::expression(&text))
    } else {
        Some(Ok(Expr::Text(text.split_whitespace().collect::<Vec<_>>().join(" "))))
    }
}

fn assignments_of(node: Node) -> Outcome<Vec<Assignment>> {
    if tag(node) == Some("script") {
        return if node.has_attribute("src") {
            Err("it is in another file".into())
        } else {
            script::assignments(&text_of(node))
        };
    }
    let name = node.attribute("location").or(node.attribute("id")).ok_or("it has no `location`")?.trim().into();
    Ok(vec![Assignment { name, value: value_of(node).ok_or("it has no value")??, declares: false }])
}

/// A time as CSS writes it.
fn delay(text: &str) -> Outcome<String> {
    let text = text.trim();
    let units = [("ms", 1e3), ("s", 1e6), ("m", 6e7), ("h", 36e8), ("d", 864e8)];
    let read = |(unit, size): (&str, f64)| micros(text.strip_suffix(unit)?.parse().ok()?, size);
    let micros = units.into_iter().find_map(read).or((text == "0").then_some(0));
    micros.map(duration).ok_or(format!("`{}` is not a time such as `500ms` or `2s`", excerpt(text)))
}

impl<'a> Reader<'a> {
    pub(super) fn declare_data(&mut self, root: Node<'a, 'a>, all: &[Node<'a, 'a>]) {
        let assigning = all.iter().filter(|&&node| matches!(tag(node), Some("data" | "assign" | "script")));
        let assignments: Vec<_> = assigning
            .flat_map(|&node| assignments_of(node).into_iter().flatten().zip(std::iter::repeat(node)))
            .collect();
        let data = all.iter().filter(|&&node| tag(node) == Some("data"));
        let scripted = assignments.iter().filter(|(own, _)| own.declares).map(|(own, node)| (own.name.as_str(), *node));
        let mut seen = HashSet::new();
        let declared: Vec<_> = data.filter_map(|&node| Some((node.attribute("id")?, node))).chain(scripted).collect();
        let ids: Vec<_> = declared.iter().map(|&(id, _)| id).filter(|&id| seen.insert(id)).collect();
        for (id, name) in ids.iter().zip(self.chart.value_names.claim_all(&ids)) {
            self.scope.vars.insert((*id).into(), (name, None));
        }
        if let Some(model) = root.attribute("datamodel").filter(|model| !["ecmascript", "null"].contains(model)) {
            let message = format!("the expressions are read as ECMAScript, and not as `{}`", excerpt(model));
            self.findings.warn(self.at(root), message, "");
        }
        self.infer_types(all, &assignments);
        for (id, node) in declared {
            self.declare_var(id, node, seen.remove(id));
            let is_nested = tag(node) == Some("data") && node.ancestors().nth(2) != Some(root);
            if is_nested && root.attribute("binding") == Some("late") {
                let message = format!(
                    "`{}` gets its value at the start here, and not when its state is first entered",
                    excerpt(id)
                );
                self.findings.warn(self.at(node), message, "");
            }
        }
    }

    fn infer_types(&mut self, all: &[Node], assignments: &[(Assignment, Node)]) {
        /// A chain of values that take their types from each other is seldom longer.
        const ROUNDS: usize = 16;
        let conditions: Vec<_> =
            all.iter().filter_map(|node| script::expression(node.attribute("cond")?).ok()).collect();
        self.scope.event = Some(Default::default());
        for _ in 0..ROUNDS {
            let fields = self.scope.fields.len();
            let widened = assignments.iter().filter(|(own, _)| self.scope.infer(&own.name, &own.value)).count();
            conditions.iter().for_each(|condition| drop(self.scope.condition(condition)));
            if widened == 0 && fields == self.scope.fields.len() {
                break;
            }
        }
        (self.scope.event, self.scope.may_divide_by_zero) = (None, false);
        self.scope.read_fields.clear();
    }

    fn declare_var(&mut self, id: &str, node: Node<'a, 'a>, is_first: bool) {
        let (name, ty) = self.scope.vars[id].clone();
        let value = if tag(node) == Some("data") { value_of(node) } else { None };
        let is_literal = |value: &Expr| matches!(value, Expr::Number(_) | Expr::Text(_) | Expr::Bool(_));
        let is_constant = is_first
            && matches!(&value, Some(Ok(value)) if is_literal(value) || matches!(value, Expr::Negate(inner) if is_literal(inner)));
        let mut first = ty.map(|ty| ty.zero().to_owned());
        match value.map(|value| self.translate(node, |reader| reader.scope.assignment(id, &value?))) {
            Some(Ok((_, value))) if is_constant => first = Some(value),
            Some(Ok((name, value))) => self.chart.states[ROOT].entry.push(Action::Assign(name, value)),
            Some(Err(why)) => {
                self.findings.error(self.at(node), format!("the value of `{}` is left out: {why}", excerpt(id)), "")
            }
            None if tag(node) == Some("script") && node.parent() == Some(self.nodes[ROOT]) => {}
            None => {
                let start = first.as_ref().map_or("is left out, as it never has a value".into(), |first| {
                    format!("starts as {first} here, and not as undefined")
                });
                self.findings.warn(self.at(node), format!("`{}` {start}", excerpt(id)), "");
            }
        }
        if let Some((ty, first)) = ty.zip(first).filter(|_| is_first) {
            let note = if name == id { String::new() } else { format!("/// Was `{}`.\n", excerpt(id)) };
            self.chart.values.push(format!("{note}pub var {name}: {} = {first}", ty.name()));
        }
    }

    /// Runs a translation, and warns of what it found to differ.
    fn translate<T>(&mut self, node: Node, translation: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        let outcome = translation(self);
        if std::mem::take(&mut self.scope.may_divide_by_zero) && outcome.is_ok() {
            self.findings.warn(self.at(node), "a division by zero is a fault here, and not Infinity or NaN", "");
        }
        outcome
    }

    /// The element's `cond`. One that cannot be translated becomes a `param` that is false.
    pub(super) fn condition(&mut self, node: Node<'a, 'a>) -> Option<String> {
        let text = node.attribute("cond")?;
        let why = match self.translate(node, |reader| reader.scope.condition(&script::expression(text)?)) {
            Ok(code) => return Some(code.text),
            Err(why) => why,
        };
        let note = format!("Not imported: `{}`", excerpt(text));
        let stub = self
            .stubs
            .entry(text)
            .or_insert_with(|| self.chart.add_value(&note, "param", "condition", " = false"))
            .clone();
        let message = format!("the condition `{}` is left out: {why}", excerpt(text));
        self.findings.error(self.at(node), message, format!("write it in place of `{stub}`, which is false"));
        Some(stub)
    }

    pub(super) fn block(&mut self, node: Node<'a, 'a>) -> Vec<Action> {
        node.children().filter(Node::is_element).flat_map(|child| self.action(child)).collect()
    }

    pub(super) fn action(&mut self, node: Node<'a, 'a>) -> Vec<Action> {
        let outcome = self.translate(node, |reader| match tag(node) {
            Some("assign" | "script") => {
                let assign = |own: Assignment| {
                    reader.scope.assignment(&own.name, &own.value).map(|(name, value)| Action::Assign(name, value))
                };
                assignments_of(node)?.into_iter().map(assign).collect()
            }
            Some("raise") => Ok(vec![Action::Raise(reader.event_of(node)?)]),
            Some("if") => Ok(vec![reader.branches(node)]),
            Some("log") => Ok(vec![reader.log(node)]),
            Some("send") => Ok(vec![reader.send(node)?]),
            Some("cancel") => {
                Ok(vec![Action::Cancel(node.attribute("sendid").ok_or("its id is worked out in the run")?.into())])
            }
            Some("foreach") => Err("there are no loops here".into()),
            _ => Err("it is not executable content of SCXML".into()),
        });
        outcome.unwrap_or_else(|why| {
            let message = format!("this `<{}>` is left out: {why}", excerpt(node.tag_name().name()));
            self.findings.error(self.at(node), message, "a comment marks its place");
            let written = node.document().input_text().get(node.range()).unwrap_or_default();
            vec![Action::Comment(format!("Not imported: {}", excerpt(written)))]
        })
    }

    fn event_of(&self, node: Node) -> Outcome<usize> {
        node.attribute("event").and_then(|name| self.events.get(name).copied()).ok_or("it names no `event`".into())
    }

    fn branches(&mut self, node: Node<'a, 'a>) -> Action {
        let opened = |reader: &mut Self, node| (reader.condition(node).unwrap_or("false".into()), Vec::new());
        let (mut branches, mut otherwise) = (vec![opened(self, node)], None::<Vec<Action>>);
        for child in node.children().filter(Node::is_element) {
            match (tag(child), &mut otherwise) {
                (Some("elseif"), None) => branches.push(opened(self, child)),
                (Some("else"), None) => otherwise = Some(Vec::new()),
                (_, Some(block)) => block.extend(self.action(child)),
                (_, None) => branches.last_mut().into_iter().for_each(|(_, block)| block.extend(self.action(child))),
            }
        }
        Action::If(branches, otherwise.unwrap_or_default())
    }

    fn log(&mut self, node: Node) -> Action {
        let expr = node.attribute("expr").unwrap_or("''");
        let value = script::expression(expr).and_then(|expr| self.scope.value(&expr, None));
        let text = value.map(|value| format!("\"{}\"", value.interpolated())).unwrap_or_else(|why| {
            self.findings.warn(self.at(node), format!("this logs the expression itself, and not its value: {why}"), "");
            quoted(expr)
        });
        let label = quoted(node.attribute("label").unwrap_or_default());
        self.chart.call("log", &[("label", "text", label), ("text", "text", text)])
    }

    fn send(&mut self, node: Node<'a, 'a>) -> Outcome<Action> {
        if let Some(computed) =
            ["eventexpr", "targetexpr", "typeexpr", "idlocation"].into_iter().find(|&own| node.has_attribute(own))
        {
            return Err(format!("its `{computed}` is worked out in the run"));
        } else if children(node, "content").next().is_some() {
            return Err("it has a `<content>`".into());
        }
        let delay = match node.attribute("delayexpr").map(script::expression) {
            Some(Ok(Expr::Text(text))) => delay(&text)?,
            Some(_) => return Err("its delay is worked out in the run".into()),
            None => delay(node.attribute("delay").unwrap_or("0"))?,
        };
        let listed =
            node.attribute("namelist").unwrap_or_default().split_whitespace().map(|name| (Some(name), Some(name)));
        let params = children(node, "param")
            .map(|param| (param.attribute("name"), param.attribute("expr").or(param.attribute("location"))));
        let mut fields = Vec::new();
        for (name, expr) in listed.chain(params) {
            let (name, expr) = name.zip(expr).ok_or("a `<param>` lacks its name or its value")?;
            let value = self.scope.value(&script::expression(expr)?, Some(Type::Text))?;
            fields.push((name, value.ty.name(), value.text));
        }
        match (is_to_itself(node), node.attribute("target")) {
            (true, _) if !fields.is_empty() => Err("it sends data to the machine itself".into()),
            (true, Some(_)) => Ok(Action::Raise(self.event_of(node)?)),
            (true, None) => Ok(Action::Send(Send {
                at: self.at(node),
                event: self.event_of(node)?,
                delay,
                id: node.attribute("id").map(Into::into),
            })),
            (false, _) if delay != "0s" => Err("it goes outside after a delay".into()),
            (false, target) => {
                let message = format!(
                    "this is an op here, which the host has to carry to `{}`",
                    excerpt(target.unwrap_or("its target"))
                );
                self.findings.warn(self.at(node), message, "see `afsmc run --op`");
                Ok(self.chart.call(node.attribute("event").unwrap_or("send"), &fields))
            }
        }
    }

    /// An event whose data is read has none when the machine raises it, which is an error in the original.
    pub(super) fn check_raised_data(&mut self) {
        let mut raised: HashSet<_> = self.chart.states.iter().filter_map(|state| state.done).collect();
        self.chart.walk_actions(|action| {
            if let Action::Raise(event) | Action::Send(Send { event, .. }) = action {
                raised.insert(*event);
            }
        });
        for (event, listeners) in self.chart.listeners().iter().enumerate().filter(|(event, _)| raised.contains(event))
        {
            let event = &mut self.chart.events[event];
            let Some(&(source, position)) = listeners.first().filter(|_| !event.fields.is_empty()) else { continue };
            for declared in event.fields.values_mut() {
                let ty = [Type::Bool, Type::Float, Type::Text].into_iter().find(|ty| ty.name() == declared);
                declared.extend(ty.map(|ty| format!(" = {}", ty.zero())));
            }
            let message =
                format!("when the machine itself raises `{}`, its fields have their defaults here", event.name);
            self.findings.warn(self.chart.states[source].transitions[position].at, message, "");
        }
    }
}
