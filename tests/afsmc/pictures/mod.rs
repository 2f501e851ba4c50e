//! `afsmc graph` as SVG, DOT and Mermaid.

mod drawing;
mod outside_tools;
mod parts;
mod runs;

use crate::support::{Folder, afsmc_in, assert_fresh, files, read, root, table};
use afsmc_diagram::{Diagram, Trail};
use afsmc_runtime::table::{StateKind, Trigger};
use drawing::Drawing;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

fn machines() -> Vec<PathBuf> {
    ["examples", "examples/robot", "tests/pictures", "tests/machines"]
        .iter()
        .flat_map(|folder| files(folder, "afsm"))
        .collect()
}

fn picture(path: &Path, format: &str) -> String {
    let output = afsmc_in(
        path.parent().unwrap(),
        &format!("graph {} --format {format}", path.file_name().unwrap().display()),
        "",
    );
    assert_eq!(output.status, 0, "{path:?}: {}", output.err);
    output.out
}

fn assert_nothing_overlaps(paths: Vec<PathBuf>) {
    for path in paths {
        let drawing = Drawing::read(&picture(&path, "svg"));
        assert_eq!(drawing.overlaps(), [""; 0], "{path:?}");
    }
}

#[test]
fn nothing_overlaps_in_the_examples() {
    assert_nothing_overlaps(machines());
}

#[test]
#[ignore = "needs ../shared/cases"]
fn nothing_overlaps_in_the_scxml_cases() {
    assert_nothing_overlaps(files("../shared/cases/scxml", "afsm"));
}

/// Nested and parallel states, with arrows from anywhere to anywhere.
fn random_machine(random: &mut fastrand::Rng) -> String {
    let (count, mut depth) = (random.usize(1..24), 0);
    let mut source = String::from("machine m\nevent a, b, c, quite_a_long_name_for_an_event\n");
    for state in 0..=count {
        for _ in 0..random.usize(..4) {
            let event = random.choice(["a", "a", "b", "c", "quite_a_long_name_for_an_event"]).unwrap();
            let arrow = if random.usize(..6) == 0 { " { }".into() } else { format!(" -> s{}", random.usize(..count)) };
            source += &format!("on {event}{arrow}\n");
        }
        while depth > 0 && (state == count || random.usize(..5) < 3) {
            (source, depth) = (source + "}\n", depth - 1);
        }
        if state < count {
            let opening = if random.usize(..6) == 0 {
                format!("parallel s{state} {{ state r{state}")
            } else {
                format!("state s{state} {{")
            };
            (source, depth) = (source + &opening + "\n", depth + 1);
        }
    }
    source
}

#[test]
fn a_random_machine_can_be_read_back_from_its_picture() {
    let seeds = std::env::var("AFSMC_SEEDS").map_or(150, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let source = random_machine(&mut fastrand::Rng::with_seed(seed));
        let table = table(&source);
        let drawing = Drawing::read(&Diagram::new(&table, &Trail::new(&table)).svg().unwrap());
        assert_eq!(drawing.overlaps(), [""; 0], "seed {seed}:\n{source}");

        let titles = table.states.map(|state| match (state.parent, state.kind) {
            (None, _) => "machine m".into(),
            (_, StateKind::Parallel) => format!("parallel {}", state.name),
            _ => state.name.clone(),
        });
        let nesting = table.states.entries().filter_map(|(id, state)| Some((&*titles[id], &*titles[state.parent?])));
        assert_eq!(drawing.nesting(), nesting.collect(), "seed {seed}:\n{source}");
        let labels = table.events.map(|event| format!("on {}", event.signature.name));
        let transitions = table.handlers.iter().filter_map(|handler| {
            let Trigger::On(events) = &handler.trigger else { unreachable!() };
            Some((&*titles[handler.source], &*labels[events[0]], &*titles[*handler.targets.first()?]))
        });
        assert_eq!(drawing.transitions(), transitions.collect::<BTreeSet<_>>(), "seed {seed}:\n{source}");
    }
}

#[test]
fn the_geometry_notices_a_box_out_of_place() {
    let svg = picture(&root().join("examples/triage.afsm"), "svg");
    let widened = svg.replacen(r#"<rect class="label timer" x=""#, r#"<rect class="label timer" x="0" data-x=""#, 1);
    assert!(Drawing::read(&widened).overlaps().contains(&"`after 10s` sticks out".into()));
    let tall = svg.replace(r#"height="24""#, r#"height="240""#);
    assert!(Drawing::read(&tall).overlaps().iter().any(|flaw| flaw.contains("lies on")));
    assert!(Drawing::read(&tall).overlaps().iter().any(|flaw| flaw.contains("a line crosses")));
}

#[test]
fn a_picture_has_the_guards_timers_and_arms_and_a_built_table_gives_the_same() {
    let folder = Folder::with(&[("m.afsm", &read("examples/triage.afsm"))]);
    assert_eq!(folder.afsmc("build m.afsm -o m.table", "").status, 0);
    for format in ["svg", "dot", "mermaid"] {
        let [source, built] = ["m.afsm", "m.table"].map(|file| picture(&folder.0.path().join(file), format));
        assert_eq!(source, built);
    }
    let triage = Drawing::read(&picture(&root().join("examples/triage.afsm"), "svg"));
    let player = Drawing::read(&picture(&root().join("tests/pictures/player.afsm"), "svg"));
    let shown = &triage.transitions() | &player.transitions();
    for transition in [
        ("asking", "refund >= 0.8", "waiting"),
        ("asking", "else", "handing_over"),
        ("asking", "after 10s", "handing_over"),
        ("machine player", "on glitch", "broken"),
        ("off", "on power", "H* resume"),
        ("parallel running", "on eject", "loud"),
        ("parallel running", "on eject", "stopped"),
        ("active", "on next if track < 9 (stays inside)", "playing"),
        ("paused", "after 10m", "off"),
    ] {
        assert!(shown.contains(&transition), "{transition:?} is not among {shown:#?}");
    }
}

/// Pieces of `tests/pictures/awkward.afsm`, as every format must show them.
const AWKWARD: [&str; 10] = [
    "\"</text><script>alert(1)</script>\"",
    "%% a; b: c #35; &amp; --> [*]",
    r"\\N \\G \\l \\ ]]> $$x$$ fa:fa-car",
    "*a* __b__ `c` [d](e) ~~f~~ <br>",
    "direction LR",
    r"\u{7}\u{1b}[0m\t\n\u{202e}",
    "日本語のテキスト",
    "style a:#fff; classDef b",
    "Is it <b>bold</b> & \"quoted\"?",
    "__root__",
];

/// Lines may be broken at any space.
fn assert_awkward_is_shown(texts: &str) {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    for piece in AWKWARD {
        assert!(squeezed(texts).contains(&squeezed(piece)), "{piece} is not in {texts}");
    }
}

#[test]
fn users_text_stays_text() {
    let path = root().join("tests/pictures/awkward.afsm");
    let drawing = Drawing::read(&picture(&path, "svg"));
    assert_awkward_is_shown(
        &drawing.shapes.iter().flat_map(|shape| &shape.texts).map(|(text, _)| &**text).collect::<String>(),
    );

    let mermaid = ["<br>", "<i>", "</i>"].iter().fold(picture(&path, "mermaid"), |text, tag| text.replace(tag, ""));
    let mut shown = String::new();
    for label in
        mermaid.lines().filter_map(|line| line.split_once(" : ").map(|(_, label)| label).or(line.split('"').nth(1)))
    {
        assert!(
            !label.contains(|letter| "<&%:\"*`$[{~\\".contains(letter)) && !label.contains("direction "),
            "{label}"
        );
        // `#60;` is how Mermaid writes a character by its number.
        let pieces = label.split(['#', ';']).enumerate();
        shown.extend(pieces.map(|(at, piece)| {
            if at % 2 == 0 { piece.into() } else { char::from_u32(piece.parse().unwrap()).unwrap().to_string() }
        }));
    }
    assert_awkward_is_shown(&shown);

    for format in ["svg", "dot", "mermaid"] {
        let is_hidden =
            |letter: char| letter.is_control() && letter != '\n' || "\u{202e}\u{ffff}\u{2028}".contains(letter);
        assert!(!picture(&path, format).contains(is_hidden), "{format}");
    }
}

#[test]
fn a_large_machine_is_drawn_and_a_tangle_is_refused() {
    let ring = |further: &dyn Fn(usize) -> String| {
        let states = (0..10_000).map(|n| format!("state s{n} {{ on go -> s{}; {} }}\n", (n + 1) % 10_000, further(n)));
        Folder::with(&[("m.afsm", &format!("machine m\nevent go, jump\n{}", states.collect::<String>()))])
    };
    let drawn = ring(&|_| "on jump -> s0".into()).afsmc("graph m.afsm --format svg", "");
    assert_eq!((drawn.status, drawn.out.matches("class=\"title\"").count()), (0, 10_001), "{}", drawn.err);
    let refused = ring(&|n| format!("on jump -> s{}", n * 7919 % 10_000)).afsmc("graph m.afsm --format svg", "");
    assert!(refused.status == 2 && refused.out.is_empty() && refused.err.contains("too large to draw"), "{refused:?}");
}

#[test]
fn the_pictures_in_the_docs_are_fresh() {
    assert_fresh("docs/triage.svg", &picture(&root().join("examples/triage.afsm"), "svg"));
    assert_fresh("docs/player.svg", &picture(&root().join("tests/pictures/player.afsm"), "svg"));
}
