//! A diagram as an SVG file that needs nothing else, in light or dark colours as its viewer prefers.

mod scene;

use crate::diagram::{Diagram, Line, Node, Shape, Tone};
use crate::layout::{Layout, Point, Rect, TooLarge};
use crate::text::xml;
use crate::theme::{DARK, LIGHT, Theme};
use crate::trail::Visit;
use afsmc_runtime::{HandlerId, Id};
use scene::{LABEL_INSET, LINE_HEIGHT, STATE_INSET, Scene, TITLE_HEIGHT, text_size};

const TONES: [Tone; 5] = [Tone::Plain, Tone::Detail, Tone::Timer, Tone::Model, Tone::Trail];
const FONTS: &str = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', 'Liberation Mono', monospace";

impl Diagram {
    /// The text of `afsmc graph --format svg`.
    pub fn svg(&self) -> Result<String, TooLarge> {
        self.draw(false)
    }

    /// The picture as a part of a page, which brings the [`stylesheet`]. Each state's group has its id as
    /// `data-state`, and each label and line has the ids of its handlers as `data-handlers`.
    pub fn inline_svg(&self) -> Result<String, TooLarge> {
        self.draw(true)
    }

    fn draw(&self, is_inline: bool) -> Result<String, TooLarge> {
        let ids = |attribute: &str, ids: &mut dyn Iterator<Item = usize>| {
            let ids: Vec<_> = ids.filter(|_| is_inline).map(|id| id.to_string()).collect();
            if ids.is_empty() { String::new() } else { format!(" data-{attribute}=\"{}\"", ids.join(" ")) }
        };
        let handler_ids = |handlers: &[HandlerId]| ids("handlers", &mut handlers.iter().map(|id| id.index()));
        let mut scene = Scene::new(self);
        let (caption_width, caption_height) = text_size(&self.caption);
        scene.blocks[0].width = scene.blocks[0].width.max(caption_width + 2.0 * STATE_INSET);
        let Layout { mut rects, routes, .. } = Layout::new(&scene.blocks, &scene.links)?;
        let caption_top = rects[0].height;
        if !self.caption.is_empty() {
            rects[0].height += caption_height + 2.0 * STATE_INSET;
        }

        let (width, height) = (rects[0].width + 2.0, rects[0].height + 2.0);
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"-1.5 -1.5 {0} {1}\" width=\"{0}\" height=\"{1}\" \
             font-family=\"{FONTS}\" font-size=\"12\" role=\"img\" xml:space=\"preserve\">\n<title>{2}</title>\n",
            width + 1.0,
            height + 1.0,
            xml(&self.nodes[0].title),
        );
        if !is_inline {
            let (light, dark) = (stylesheet(false), colours(&DARK));
            svg += &format!("<style>\n{light}@media (prefers-color-scheme: dark) {{\n{dark}}}\n</style>\n");
        }
        for ((node, &rect), block) in self.nodes.iter().zip(&rects).zip(&scene.blocks) {
            svg += &state(node, rect, block.height, &ids("state", &mut node.state.iter().map(|id| id.index())));
        }
        // A run's lines lie on top.
        let mut links: Vec<_> = scene.links.iter().zip(&scene.arrows).zip(&routes).collect();
        links.sort_by_key(|((_, arrow), _)| arrow.tone);
        for ((link, arrow), route) in links {
            let shared = link.from.checked_sub(self.nodes.len()).map(|label| &scene.handlers[label]);
            svg +=
                &line(route, arrow.tone, link.to < self.nodes.len(), &handler_ids(shared.unwrap_or(&arrow.handlers)));
        }
        for ((arrow, handlers), &rect) in scene.labels.iter().zip(&scene.handlers).zip(&rects[self.nodes.len()..]) {
            let text = rows(&arrow.lines, rect.x + LABEL_INSET.0, rect.y + LABEL_INSET.1);
            let border = outline(&format!("label {}", class(arrow.tone)), rect, 11.0);
            svg += &format!("<g{}>{border}{text}</g>\n", handler_ids(handlers));
        }
        if !self.caption.is_empty() {
            svg += &format!(
                "{}{}\n",
                rule(rects[0], caption_top),
                rows(&self.caption, STATE_INSET, caption_top + STATE_INSET)
            );
        }
        Ok(svg + "</svg>\n")
    }
}

const SHAPES: &str = "text { white-space: pre; font-variant-ligatures: none }
.title { font-size: 14px; font-weight: bold }
.line, .rule, .ring { fill: none }
.line, .state { stroke-width: 1.3 }
.rule { stroke-opacity: 0.4 }
.label { stroke-opacity: 0.5 }
.region { stroke-dasharray: 6 4 }
rect.trail, .line.trail { stroke-width: 2.2; stroke-opacity: 1 }";

/// The CSS that a picture needs, in light or dark colours.
pub fn stylesheet(is_dark: bool) -> String {
    format!("{SHAPES}\n{}", colours(if is_dark { &DARK } else { &LIGHT }))
}

fn colours(theme: &Theme) -> String {
    let Theme { paper, panel, border, ink, last, .. } = theme;
    let mut css = format!("rect, .rule {{ fill: {paper}; stroke: {border} }}\n");
    css += &format!(".leaf {{ fill: {panel} }} .last {{ fill: {last} }} .title, circle {{ fill: {ink} }}\n");
    for tone in TONES {
        let (class, text) = (class(tone), theme.of(tone));
        let line = if tone == Tone::Plain { border } else { text };
        css += &format!(
            "text.{class} {{ fill: {text} }} rect.{class}, .line.{class} {{ stroke: {line} }} .head.{class} {{ fill: {line} }}\n"
        );
    }
    css
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Detail => "detail",
        Tone::Timer => "timer",
        Tone::Model => "model",
        Tone::Trail | Tone::Loop => "trail",
    }
}

fn state(node: &Node, rect: Rect, heading_height: f64, attributes: &str) -> String {
    if node.shape == Shape::Start {
        let radius = rect.width / 2.0;
        return format!("<circle cx=\"{}\" cy=\"{}\" r=\"{radius}\"/>\n", rect.x + radius, rect.y + radius);
    }
    let (is_leaf, tone) =
        (node.children.is_empty() && node.parent.is_some(), class(node.tone().unwrap_or(Tone::Plain)));
    let fill = if node.visit == Visit::Last {
        " last"
    } else if is_leaf {
        " leaf"
    } else {
        ""
    };
    let dashes = if node.shape == Shape::Region { " region" } else { "" };
    let radius = if node.shape == Shape::History { TITLE_HEIGHT / 2.0 } else { 6.0 };
    let mut svg = outline(&format!("state {tone}{fill}{dashes}"), rect, radius);
    if node.shape == Shape::Final {
        let ring = Rect { x: rect.x + 3.0, y: rect.y + 3.0, width: rect.width - 6.0, height: rect.height - 6.0 };
        svg += &outline(&format!("ring {tone}"), ring, radius - 3.0);
    }
    if !node.children.is_empty() {
        svg += &rule(rect, heading_height);
    }
    let (x, anchor) = match is_leaf && node.lines.is_empty() {
        true => (rect.x + rect.width / 2.0, " text-anchor=\"middle\""),
        false => (rect.x + STATE_INSET, ""),
    };
    svg += &format!("<text class=\"title\" x=\"{x}\" y=\"{}\"{anchor}>{}</text>", rect.y + 21.0, xml(&node.title));
    format!("<g{attributes}>{svg}{}</g>\n", rows(&node.lines, rect.x + STATE_INSET, rect.y + TITLE_HEIGHT - 3.0))
}

fn outline(class: &str, Rect { x, y, width, height }: Rect, radius: f64) -> String {
    format!("<rect class=\"{class}\" x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"{radius}\"/>")
}

/// A line across a box, so far down it.
fn rule(rect: Rect, down: f64) -> String {
    format!("<path class=\"rule\" d=\"M{} {}h{}\"/>", rect.x, rect.y + down, rect.width)
}

fn rows(lines: &[Line], x: f64, top: f64) -> String {
    let row = |(position, line): (usize, &Line)| {
        let y = top + position as f64 * LINE_HEIGHT + 12.0;
        format!("<text class=\"{}\" x=\"{x}\" y=\"{y}\">{}</text>", class(line.tone), xml(&line.text))
    };
    lines.iter().enumerate().map(row).collect()
}

/// A route runs straight up or down, and swings sideways between two points that are not in line.
fn line(route: &[Point], tone: Tone, has_head: bool, attributes: &str) -> String {
    const HEAD: f64 = 8.0;
    let tidy = |value: f64| (value * 10.0).round() / 10.0;
    let mut route: Vec<Point> = route.iter().map(|point| Point { x: tidy(point.x), y: tidy(point.y) }).collect();
    let (first, tip) = (route[0], route[route.len() - 1]);
    let back = HEAD.copysign(first.y - tip.y);
    let mut head = String::new();
    if has_head {
        head = format!("<path class=\"head {}\"{attributes} d=\"M{} {}l-4 {back}h8z\"/>", class(tone), tip.x, tip.y);
        // The line ends inside the arrowhead, so that the tip stays sharp.
        route.iter_mut().filter(|point| (point.y - tip.y).abs() < HEAD).for_each(|point| point.y = tip.y + back * 0.75);
    }
    let (mut path, mut pen) = (format!("M{} {}", first.x, first.y), first.y);
    for pair in route.windows(2).filter(|pair| pair[0].x != pair[1].x) {
        let (from, to, middle) = (pair[0], pair[1], tidy(pair[0].y.midpoint(pair[1].y)));
        path += &format!("V{}C{} {middle} {} {middle} {} {}", from.y, from.x, to.x, to.x, to.y);
        pen = to.y;
    }
    route.last().filter(|last| last.y != pen).into_iter().for_each(|last| path += &format!("V{}", last.y));
    let dashes = if tone == Tone::Loop { " style=\"stroke-width: 4\" stroke-dasharray=\"9 4\"" } else { "" };
    format!("<path class=\"line {}\"{attributes}{dashes} d=\"{path}\"/>{head}\n", class(tone))
}
