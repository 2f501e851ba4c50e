//! Parts of a machine, and regions on several rows.

use super::drawing::Drawing;
use super::random_machine;
use crate::support::{Folder, read, table};
use afsmc_diagram::{Diagram, Part, Trail};
use std::collections::BTreeSet;

fn drawn(source: &str, options: &str) -> String {
    let output = Folder::with(&[("m.afsm", source)]).afsmc(format!("graph m.afsm --format svg {options}").trim(), "");
    assert_eq!(output.status, 0, "{}", output.err);
    output.out
}

const NESTED: &str = "machine m\nevent go, back, stop, other\non other -> far
    state idle { on go -> deep; on stop -> far }
    state busy { on stop -> idle; state first { on go -> second }; state second { state deep { on back -> idle; on go -> first } } }
    state far";

#[test]
fn a_folded_state_stands_for_what_it_hides() {
    let svg = drawn(NESTED, "--depth 1");
    let drawing = Drawing::read(&svg);
    assert_eq!(drawing.nesting(), BTreeSet::from(["idle", "busy", "far"].map(|state| (state, "machine m"))));
    let arrows: BTreeSet<_> = drawing.transitions().into_iter().map(|(from, _, to)| (from, to)).collect();
    assert_eq!(arrows, BTreeSet::from([("machine m", "far"), ("idle", "busy"), ("idle", "far"), ("busy", "idle")]));
    assert!(svg.contains("… 3 states inside") && svg.contains("in deep:"), "{svg}");
}

#[test]
fn one_state_is_drawn_with_the_names_of_its_neighbours() {
    let drawing = Drawing::read(&drawn(NESTED, "--state busy --depth 1"));
    let nesting = [("idle", "machine m"), ("busy", "machine m"), ("first", "busy"), ("second", "busy")];
    assert_eq!(drawing.nesting(), BTreeSet::from(nesting));
    assert!(drawing.transitions().contains(&("idle", "on go", "second")));

    let folder = Folder::with(&[("m.afsm", NESTED)]);
    let unknown = folder.afsmc("graph m.afsm --format dot --state Busy", "");
    assert!(unknown.status == 2 && unknown.err.contains("did you mean `busy`"), "{unknown:?}");
    assert_eq!(folder.afsmc("graph m.afsm --depth 1", "").status, 2);
}

#[test]
fn nothing_overlaps_in_any_part() {
    for seed in 0..150 {
        let random = &mut fastrand::Rng::with_seed(seed);
        let table = table(&random_machine(random));
        let mut some =
            || (0..random.usize(..3)).map(|_| random.choice(Vec::from_iter(table.states.ids())).unwrap()).collect();
        let part = Part { states: some(), folded: some(), depth: Some(random.usize(..6)) };
        let diagram = Diagram::new(&table, &Trail::new(&table)).part(&part);
        assert_eq!(Drawing::read(&diagram.svg().unwrap()).overlaps(), [""; 0], "seed {seed}: {part:?}");
        assert!(diagram.dot().starts_with("digraph") && diagram.mermaid().starts_with("stateDiagram"));
    }
}

#[test]
fn many_regions_wrap_to_the_shape_of_a_screen() {
    let region = |n: usize| {
        let across = if n % 7 == 3 { format!("on halt -> r{}_idle", (n * 5) % 24) } else { String::new() };
        format!(
            "state r{n} {{ state r{n}_idle {{ on go -> r{n}_busy }}; state r{n}_busy {{ after 1s -> r{n}_idle; on fail -> off; {across} }} }}\n"
        )
    };
    let regions: String = (0..24).map(region).collect();
    let source =
        format!("machine m\nevent go, halt, fail\nparallel all {{\n{regions}}}\nstate off {{ on go -> r20_busy }}");
    for source in [source, read("bench/machines/workers.afsm")] {
        let svg = drawn(&source, "");
        assert_eq!(Drawing::read(&svg).overlaps(), [""; 0]);
        let size = |name| svg.split_once(name).unwrap().1.split('"').next().unwrap().parse::<f64>().unwrap();
        let (width, height) = (size(" width=\""), size(" height=\""));
        assert!(width <= 1700.0 || (0.7..3.0).contains(&(width / height)), "{width} by {height}");
    }
}
