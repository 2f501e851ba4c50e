//! A diagram in Graphviz's language. Nodes go by number, so no name can be taken for a keyword.

use crate::diagram::{Arrow, Diagram, Line, Node, Shape, Tone};
use crate::text::xml;
use crate::theme::LIGHT;
use crate::trail::Visit;

impl Diagram {
    /// The text of `afsmc graph --format dot`.
    pub fn dot(&self) -> String {
        let font = r#"fontname="Courier,monospace" fontsize=11"#;
        let mut dot = format!("digraph machine {{\n  graph [compound=true newrank=true nodesep=0.4 pad=0.2 {font}]\n");
        dot += &format!("  node [shape=box margin=\"0.15,0.08\" {font}]\n  edge [arrowsize=0.7 {font}]\n");
        self.dot_node(0, 1, &mut dot);
        for arrow in &self.arrows {
            arrow.targets.iter().for_each(|&target| dot += &self.dot_edge(arrow, target));
        }
        if !self.caption.is_empty() {
            dot += &format!("  graph [labeljust=l label=<<br/>{}>]\n", rows(&self.caption));
        }
        dot + "}\n"
    }

    /// A state with children is a cluster, and a node in it stands for the state itself.
    fn dot_node(&self, id: usize, depth: usize, dot: &mut String) {
        let (node, indent) = (&self.nodes[id], "  ".repeat(depth));
        let label = format!("label=<<b>{}</b><br align=\"left\"/>{}>", escaped(&node.title), rows(&node.lines));
        if node.shape == Shape::Start {
            *dot += &format!("{indent}n{id} [shape=point width=0.12]\n");
        } else if node.children.is_empty() {
            let fill = if node.visit == Visit::Last { LIGHT.last } else { LIGHT.panel };
            let shape = match node.shape {
                Shape::Final => " peripheries=2",
                Shape::History => " shape=ellipse",
                _ => "",
            };
            *dot += &format!("{indent}n{id} [{} fillcolor=\"{fill}\"{shape} {label}]\n", border(node, ",filled"));
        } else if node.parent.is_none() {
            self.dot_inside(id, &label, depth, dot);
        } else {
            *dot += &format!("{indent}subgraph cluster_{id} {{\n{indent}  graph [{}]\n", border(node, ""));
            self.dot_inside(id, &label, depth + 1, dot);
            *dot += &format!("{indent}}}\n");
        }
    }

    fn dot_inside(&self, id: usize, label: &str, depth: usize, dot: &mut String) {
        let (children, indent) = (&self.nodes[id].children, "  ".repeat(depth));
        *dot += &format!("{indent}n{id} [shape=underline color=\"{}\" {label}]\n", LIGHT.border);
        children.iter().for_each(|&child| self.dot_node(child, depth, dot));
        // An unseen edge keeps the title at the top.
        let first = children.iter().find(|&&child| self.nodes[child].shape == Shape::Start).unwrap_or(&children[0]);
        *dot += &format!("{indent}n{id} -> n{first} [style=invis]\n");
    }

    fn dot_edge(&self, arrow: &Arrow, target: usize) -> String {
        let mut attributes = format!("color=\"{}\"{}", LIGHT.of(arrow.tone), pen(Some(arrow.tone)));
        for (attribute, end, other) in [("ltail", arrow.source, target), ("lhead", target, arrow.source)] {
            if !self.nodes[end].children.is_empty() && !self.contains(end, other) {
                attributes += &format!(" {attribute}=cluster_{end}");
            }
        }
        if !arrow.lines.is_empty() {
            let table = r#"<table border="0" cellpadding="4" cellspacing="0">"#;
            attributes += &format!(" label=<{table}<tr><td>{}</td></tr></table>>", rows(&arrow.lines));
        }
        format!("  n{} -> n{target} [{attributes}]\n", arrow.source)
    }
}

fn border(node: &Node, more_style: &str) -> String {
    let dashes = if node.shape == Shape::Region { ",dashed" } else { "" };
    let colour = node.tone().map_or(LIGHT.border, |tone| LIGHT.of(tone));
    format!("style=\"rounded{dashes}{more_style}\" color=\"{colour}\"{}", pen(node.tone()))
}

fn pen(tone: Option<Tone>) -> &'static str {
    match tone {
        Some(Tone::Loop) => " penwidth=4 style=dashed",
        Some(Tone::Trail) => " penwidth=2",
        _ => " penwidth=1",
    }
}

fn rows(lines: &[Line]) -> String {
    let row = |line: &Line| {
        format!("<font color=\"{}\">{}</font><br align=\"left\"/>", LIGHT.of(line.tone), escaped(&line.text))
    };
    lines.iter().map(row).collect()
}

/// Even in an HTML label, Graphviz replaces `\N` and the like, and it refuses an empty element.
fn escaped(text: &str) -> String {
    if text.is_empty() { " ".into() } else { xml(text).replace('\\', "\\\\") }
}
