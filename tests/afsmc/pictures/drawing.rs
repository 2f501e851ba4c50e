//! Reads an SVG back as a viewer sees it: boxes, texts and lines, with nothing but their places to connect them.

use std::collections::BTreeSet;

type Point = (f64, f64);

pub(super) struct Drawing {
    page: Area,
    pub(super) shapes: Vec<Shape>,
    /// Texts that belong to no shape.
    pub(super) caption: Vec<(String, Area)>,
    /// Each as points close together.
    lines: Vec<Vec<Point>>,
    heads: Vec<Point>,
}

/// A state, a label or a dot.
pub(super) struct Shape {
    pub(super) class: String,
    area: Area,
    /// Where the line under a frame's heading is.
    rule: Option<f64>,
    pub(super) texts: Vec<(String, Area)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Area {
    left: f64,
    top: f64,
    right: f64,
    bottom: f64,
}

impl Drawing {
    pub(super) fn read(svg: &str) -> Self {
        let document = roxmltree::Document::parse(svg).unwrap();
        let root = document.root_element();
        let view = numbers(root.attribute("viewBox").unwrap());
        let (shapes, caption, lines, heads) = Default::default();
        let mut drawing = Self { page: Area::new(view[0], view[1], view[2], view[3]), shapes, caption, lines, heads };
        for element in root.descendants().filter(roxmltree::Node::is_element) {
            let number = |name: &str| element.attribute(name).unwrap().parse::<f64>().unwrap();
            let (class, path) =
                (element.attribute("class").unwrap_or("dot"), element.attribute("d").unwrap_or_default());
            let shape = |area| Shape { class: class.into(), area, rule: None, texts: Vec::new() };
            let is_grouped = element.parent_element().is_some_and(|parent| parent.has_tag_name("g"));
            match (element.tag_name().name(), class.split(' ').next().unwrap()) {
                ("rect", "state" | "label") => {
                    drawing.shapes.push(shape(Area::new(number("x"), number("y"), number("width"), number("height"))));
                }
                ("circle", _) => {
                    let radius = number("r");
                    drawing.shapes.push(shape(Area::new(
                        number("cx") - radius,
                        number("cy") - radius,
                        2.0 * radius,
                        2.0 * radius,
                    )));
                }
                ("path", "rule") if is_grouped => drawing.shapes.last_mut().unwrap().rule = Some(numbers(path)[1]),
                ("path", "line") => drawing.lines.push(points(path)),
                ("path", "head") => drawing.heads.push((numbers(path)[0], numbers(path)[1])),
                ("text", _) => {
                    let (text, size) = (element.text().unwrap_or_default(), if class == "title" { 14.0 } else { 12.0 });
                    // As in DejaVu Sans Mono, with square Chinese and Japanese characters.
                    let width: f64 =
                        text.chars().map(|letter| size * if letter >= '\u{2e80}' { 1.0 } else { 0.603 }).sum();
                    let left = number("x") - if element.has_attribute("text-anchor") { width / 2.0 } else { 0.0 };
                    let texts =
                        if is_grouped { &mut drawing.shapes.last_mut().unwrap().texts } else { &mut drawing.caption };
                    texts.push((text.into(), Area::new(left, number("y") - 0.9 * size, width, 1.15 * size)));
                }
                ("svg" | "title" | "style" | "g", _) | ("rect", "ring") | ("path", "rule") => {}
                stranger => panic!("{stranger:?} has no place in a picture"),
            }
        }
        drawing
    }

    pub(super) fn overlaps(&self) -> Vec<String> {
        let mut flaws = Vec::new();
        let mut solid: Vec<(&str, Area)> = self.caption.iter().map(|(text, area)| (text.as_str(), *area)).collect();
        for (position, shape) in self.shapes.iter().enumerate() {
            let texts = || shape.texts.iter().map(|(text, area)| (text.as_str(), *area));
            let room = Area { bottom: shape.rule.unwrap_or(shape.area.bottom), ..shape.area };
            flaws.extend(texts().filter(|(_, area)| !room.holds(area)).map(|(text, _)| format!("`{text}` sticks out")));
            if shape.rule.is_some() || position == 0 {
                solid.extend(texts())
            } else {
                solid.push((shape.name(), shape.area))
            }
            for earlier in &self.shapes[..position] {
                let is_inside = earlier.rule.is_some_and(|top| Area { top, ..earlier.area }.holds(&shape.area));
                if earlier.area.meets(&shape.area) && !is_inside {
                    flaws.push(format!("`{}` lies on `{}`", shape.name(), earlier.name()));
                }
            }
        }
        let bounds: Vec<Area> = self.lines.iter().map(|line| Area::around(line)).collect();
        for (position, (name, area)) in solid.iter().enumerate() {
            let others = solid[..position].iter().filter(|(_, other)| other.meets(area));
            flaws.extend(others.map(|(other, _)| format!("`{name}` lies on `{other}`")));
            let mut near =
                self.lines.iter().zip(&bounds).filter(|(_, bounds)| bounds.meets(area)).flat_map(|(line, _)| line);
            flaws.extend(
                near.any(|&point| area.meets(&Area::around(&[point]))).then(|| format!("a line crosses `{name}`")),
            );
        }
        let mut areas = solid.iter().map(|(_, area)| area).chain(&bounds).chain([&self.shapes[0].area]);
        flaws.extend(areas.any(|area| !self.page.holds(area)).then(|| "something is off the page".into()));
        flaws
    }

    /// Each state's title with that of the innermost frame around it.
    pub(super) fn nesting(&self) -> BTreeSet<(&str, &str)> {
        let states = self.shapes.iter().enumerate().filter(|(_, shape)| shape.class.starts_with("state"));
        let frame = |position: usize| {
            self.shapes[..position].iter().rfind(|outer| outer.area.holds(&self.shapes[position].area))
        };
        states.filter_map(|(position, shape)| Some((shape.name(), frame(position)?.name()))).collect()
    }

    /// Each way from a state, through a label, to an arrowhead: a title, a line of the label, and a title.
    pub(super) fn transitions(&self) -> BTreeSet<(&str, &str, &str)> {
        let ends: Vec<_> = (0..self.lines.len())
            .map(|line| (self.shape_at(self.lines[line][0]).unwrap(), self.end_of(line)))
            .collect();
        let mut found = BTreeSet::new();
        for &(source, label) in ends.iter().filter(|&&(_, end)| self.shapes[end].class.starts_with("label")) {
            for &(_, target) in ends.iter().filter(|&&(start, _)| start == label) {
                let (source, target) = (self.shapes[source].name(), self.shapes[target].name());
                found.extend(self.shapes[label].texts.iter().map(|(text, _)| (source, text.as_str(), target)));
            }
        }
        found
    }

    /// The shape that a line leads to, by its arrowhead, by touching a label, or by joining a line that does.
    fn end_of(&self, line: usize) -> usize {
        let last = *self.lines[line].last().unwrap();
        let is_near = |point: &Point, reach: f64| (point.0 - last.0).abs() < 0.2 && (point.1 - last.1).abs() < reach;
        if let Some(&tip) = self.heads.iter().find(|tip| is_near(tip, 7.0)) {
            return self.shape_at(tip).unwrap();
        }
        let label = self.shape_at(last).filter(|&shape| self.shapes[shape].class.starts_with("label"));
        label.unwrap_or_else(|| {
            let goes_on = |other: &Vec<Point>| {
                other.iter().any(|point| is_near(point, 3.0)) && !is_near(other.last().unwrap(), 0.2)
            };
            self.end_of(self.lines.iter().position(goes_on).expect("a line ends nowhere"))
        })
    }

    fn shape_at(&self, (x, y): Point) -> Option<usize> {
        self.shapes.iter().position(|Shape { area, rule, .. }| {
            let mut edges = [area.top, area.bottom].into_iter().chain(*rule);
            area.left < x && x < area.right && edges.any(|edge| (edge - y).abs() < 0.2)
        })
    }
}

impl Shape {
    pub(super) fn name(&self) -> &str {
        self.texts.first().map_or("a dot", |(text, _)| text)
    }
}

impl Area {
    fn new(left: f64, top: f64, width: f64, height: f64) -> Self {
        Self { left, top, right: left + width, bottom: top + height }
    }

    fn around(points: &[Point]) -> Self {
        points.iter().fold(Self::new(points[0].0, points[0].1, 0.0, 0.0), |area, &(x, y)| Self {
            left: area.left.min(x),
            top: area.top.min(y),
            right: area.right.max(x),
            bottom: area.bottom.max(y),
        })
    }

    fn holds(&self, inner: &Self) -> bool {
        self.left <= inner.left && inner.right <= self.right && self.top <= inner.top && inner.bottom <= self.bottom
    }

    fn meets(&self, other: &Self) -> bool {
        self.left < other.right && other.left < self.right && self.top < other.bottom && other.top < self.bottom
    }
}

fn numbers(text: &str) -> Vec<f64> {
    let words = text.split(|letter: char| letter.is_alphabetic() || letter == ' ');
    words.filter(|word| !word.is_empty()).map(|word| word.parse().unwrap()).collect()
}

/// Points along a path of `M`, `V` and `C`.
fn points(path: &str) -> Vec<Point> {
    let mut points: Vec<Point> = Vec::new();
    for (command, rest) in path.matches(char::is_alphabetic).zip(path.split(char::is_alphabetic).skip(1)) {
        let (given, from) = (numbers(rest), points.last().copied().unwrap_or_default());
        let [first, second, to] = match command {
            "M" => {
                points.push((given[0], given[1]));
                continue;
            }
            "V" => [1.0, 2.0, 3.0].map(|third| (from.0, from.1 + (given[0] - from.1) * third / 3.0)),
            "C" => [0, 2, 4].map(|at| (given[at], given[at + 1])),
            _ => panic!("{path}"),
        };
        let steps = ((to.0 - from.0).abs() + (to.1 - from.1).abs()) as usize / 4 + 1;
        for share in (1..steps).map(|step| step as f64 / steps as f64) {
            let mix = |values: [f64; 4]| {
                let rest = 1.0 - share;
                rest.powi(3) * values[0]
                    + 3.0 * rest * share * (rest * values[1] + share * values[2])
                    + share.powi(3) * values[3]
            };
            points.push((mix([from.0, first.0, second.0, to.0]), mix([from.1, first.1, second.1, to.1])));
        }
        points.push(to);
    }
    points
}
