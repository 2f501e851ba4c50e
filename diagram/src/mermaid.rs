//! A diagram as a Mermaid state diagram. States go by number, so no name can be taken for a keyword.

use crate::diagram::{Diagram, Line, Node, Shape, Tone};
use crate::theme::LIGHT;
use crate::trail::Visit;

impl Diagram {
    /// The text of `afsmc graph --format mermaid`.
    pub fn mermaid(&self) -> String {
        let mut mermaid = Mermaid::new(self);
        mermaid.inside(0, 1);
        // A state that is named inside another moves there, so arrows stand at the top level.
        for arrow in self.arrows.iter().filter(|arrow| self.nodes[arrow.source].shape != Shape::Start) {
            let label = if arrow.lines.is_empty() { String::new() } else { format!(" : {}", rows(&arrow.lines)) };
            for &target in &arrow.targets {
                let (from, to) = (mermaid.end(arrow.source, target), mermaid.end(target, arrow.source));
                mermaid.line(1, &format!("{from} --> {to}{label}"));
            }
        }
        // Mermaid wraps a lone title narrowly, and a description under one not at all.
        if let Some((heading, story)) = self.caption.split_first() {
            mermaid.simple("caption", &heading.text, story, 1);
        }
        mermaid.classes();
        mermaid.text
    }
}

struct Mermaid<'a> {
    diagram: &'a Diagram,
    text: String,
    /// Mermaid's composite states take no description and no arrow to their own parts, so a box inside stands in.
    has_stand_in: Vec<bool>,
    /// The targets of each dot.
    initial: Vec<&'a [usize]>,
}

impl<'a> Mermaid<'a> {
    fn new(diagram: &'a Diagram) -> Self {
        let nodes = &diagram.nodes;
        let mut has_stand_in: Vec<bool> = nodes.iter().map(|node| !node.lines.is_empty()).collect();
        let mut initial = vec![&[][..]; nodes.len()];
        has_stand_in[0] |= nodes[0].children.is_empty();
        for arrow in &diagram.arrows {
            if let (Shape::Start, Some(parent)) = (nodes[arrow.source].shape, nodes[arrow.source].parent) {
                initial[parent] = &arrow.targets;
            }
            for &target in &arrow.targets {
                has_stand_in[arrow.source] |= diagram.contains(arrow.source, target);
                has_stand_in[target] |= diagram.contains(target, arrow.source);
            }
        }
        Self { diagram, text: "stateDiagram-v2\n".into(), has_stand_in, initial }
    }

    fn line(&mut self, depth: usize, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(depth));
    }

    /// The name of one end of an arrow.
    fn end(&self, end: usize, other: usize) -> String {
        let is_around = !self.diagram.nodes[end].children.is_empty() && self.diagram.contains(end, other);
        format!("n{end}{}", if is_around { "_itself" } else { "" })
    }

    fn inside(&mut self, id: usize, depth: usize) {
        let nodes = &self.diagram.nodes;
        for target in self.initial[id] {
            self.line(depth, &format!("[*] --> n{target}"));
        }
        if self.has_stand_in[id] {
            self.simple(&format!("n{id}_itself"), &nodes[id].title, &nodes[id].lines, depth);
        }
        for &child in nodes[id].children.iter().filter(|&&child| nodes[child].shape != Shape::Start) {
            if nodes[child].children.is_empty() {
                self.simple(&format!("n{child}"), &nodes[child].title, &nodes[child].lines, depth);
            } else {
                self.line(depth, &format!("state \"{}\" as n{child} {{", escaped(&nodes[child].title)));
                self.inside(child, depth + 1);
                self.line(depth, "}");
            }
            if nodes[child].shape == Shape::Final {
                self.line(depth, &format!("n{child} --> [*]"));
            }
        }
    }

    fn simple(&mut self, name: &str, title: &str, lines: &[Line], depth: usize) {
        self.line(depth, &format!("state \"{}\" as {name}", escaped(title)));
        if !lines.is_empty() {
            self.line(depth, &format!("{name} : {}", rows(lines)));
        }
    }

    fn classes(&mut self) {
        let nodes = || self.diagram.nodes.iter().enumerate().skip(1);
        let pick = |is_member: &dyn Fn(&Node) -> bool| {
            nodes().filter(|(_, node)| is_member(node)).map(|(id, _)| format!("n{id}")).collect::<Vec<_>>().join(",")
        };
        let classes = [
            ("region", "stroke-dasharray:6 4".into(), pick(&|node| node.shape == Shape::Region)),
            (
                "asks",
                format!("stroke:{},stroke-width:2px", LIGHT.model),
                pick(&|node| node.tone() == Some(Tone::Model)),
            ),
            ("visited", format!("stroke:{},stroke-width:2px", LIGHT.trail), pick(&|node| node.visit == Visit::Earlier)),
            ("last", format!("stroke:{},stroke-width:5px", LIGHT.trail), pick(&|node| node.visit == Visit::Last)),
        ];
        for (class, style, members) in classes.iter().filter(|(.., members)| !members.is_empty()) {
            self.line(1, &format!("classDef {class} {style}"));
            self.line(1, &format!("class {members} {class}"));
        }
    }
}

fn rows(lines: &[Line]) -> String {
    // Mermaid centres each line, so italics stand in for indentation.
    let row = |line: &Line| match (line.tone, escaped(line.text.trim_start())) {
        (Tone::Detail, text) => format!("<i>{text}</i>"),
        (_, text) => text,
    };
    lines.iter().map(row).collect::<Vec<_>>().join("<br>")
}

/// A label is read as Mermaid, then as Markdown, then as HTML. Whatever could mean something to one goes by its number.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_plain = match character {
            '_' => before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric),
            // `direction LR` is obeyed anywhere on a line.
            ' ' => !before.is_empty() && !before.to_lowercase().ends_with("direction"),
            '>' | '+' | '-' => before.ends_with(' '),
            '…' | '→' | '×' | '↻' => true,
            _ => character.is_alphanumeric() && !matches!(character, 'ﬂ') || "(),.=/?!'".contains(character),
        };
        if is_plain { safe.push(character) } else { safe += &format!("#{};", u32::from(character)) }
    }
    safe
}
