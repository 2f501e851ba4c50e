//! A run, marked on a picture.

use super::drawing::Drawing;
use crate::support::Folder;

const DOOR: &str = "machine door
event knock, push(hard: bool), kick
var knocks: 0..=5 = 0
state shut {
  on knock { knocks = knocks + 1 }
  on push if push.hard -> ajar
  on push -> shut
  on kick -> broken
}
state ajar { after 2s -> open }
state open { on knock -> shut }
state broken { on knock -> shut }
invariant never_open: not in open
invariant whole: not in broken
";

/// The texts that are marked, the states in which the run ends, and the caption.
fn marks(folder: &Folder, arguments: &str) -> (Vec<String>, Vec<String>, String) {
    let output = folder.afsmc(&format!("graph m.afsm --format svg {arguments}"), "");
    assert_eq!(output.status, 0, "{output:?}");
    let drawing = Drawing::read(&output.out);
    assert_eq!(drawing.overlaps(), [""; 0]);
    let with = |class: &str| drawing.shapes.iter().filter(|shape| shape.class.contains(class)).collect::<Vec<_>>();
    let texts = with("trail").into_iter().flat_map(|shape| shape.texts.iter().enumerate());
    let marked =
        texts.filter(|(line, (text, _))| *line == 0 || text.starts_with('[')).map(|(_, (text, _))| text.clone());
    let last = with("last").iter().map(|shape| shape.name().into()).collect();
    (marked.collect(), last, drawing.caption.iter().map(|(text, _)| format!("{text}\n")).collect())
}

#[test]
fn a_counterexample_is_marked_up_to_where_it_breaks_the_rule() {
    let folder = Folder::with(&[("m.afsm", DOOR)]);
    let (marked, last, caption) = marks(&folder, "--counterexample never_open");
    assert_eq!(marked, ["shut", "ajar", "open", "[1] on push if push.hard", "[2] after 2s"]);
    assert_eq!(last, ["open"]);
    assert!(caption.starts_with("the invariant `never_open` can be broken\nit takes 2 inputs:"), "{caption}");
    assert!(caption.contains("push(hard: true)") && !caption.contains("replay"), "{caption}");

    assert_eq!(marks(&folder, "--counterexample whole").0, ["shut", "broken", "[1] on kick"]);
    assert_eq!(marks(&folder, "--counterexample out-of-range").0, ["shut", "[6×] on knock"]);
    assert_eq!(marks(&folder, "--counterexample"), marks(&folder, "--counterexample out-of-range"));
    for format in ["dot", "mermaid"] {
        let picture = folder.afsmc(&format!("graph m.afsm --format {format} --counterexample whole"), "").out;
        assert!(picture.contains("#c93c00") && picture.contains("can be broken"), "{picture}");
    }
}

#[test]
fn an_input_file_is_marked_by_its_line_numbers() {
    let input = "send knock\n\n{\"event\": \"push\", \"hard\": false}\nsend knock\nnonsense\nsend push(true)\n";
    let (marked, last, caption) = marks(&Folder::with(&[("m.afsm", DOOR), ("in", input)]), "--input in");
    assert_eq!(marked, ["shut", "[1, 4] on knock", "ajar", "[6] on push if push.hard", "[3] on push"]);
    assert_eq!(last, ["ajar"]);
    assert!(caption.contains("invalid: line 5"), "{caption}");
}

#[test]
fn a_run_that_is_not_there_is_refused_with_the_reason() {
    let folder = Folder::with(&[("m.afsm", DOOR), ("fine.afsm", "machine m\nfinal f")]);
    folder.afsmc("build fine.afsm -o fine.table", "");
    for (arguments, reason) in [
        ("m.afsm --counterexample", "--format svg"),
        ("m.afsm --format svg --counterexample hole", "`whole`"),
        ("fine.afsm --format svg --counterexample", "every property is proved"),
        ("fine.table --format svg --counterexample", "needs the source"),
        ("m.afsm --format svg --input missing", "cannot read `missing`"),
        ("m.afsm --format svg --input missing --counterexample", "cannot be used with"),
    ] {
        let output = folder.afsmc(&format!("graph {arguments}"), "");
        assert!(output.status == 2 && output.out.is_empty() && output.err.contains(reason), "{arguments}: {output:?}");
    }
}

#[test]
fn a_stored_run_is_marked_by_its_steps_and_survives_an_edit() {
    let source = DOOR.replace("  on knock {", "  on knock if knocks > 3 { }\n  on knock {");
    let folder = Folder::with(&[("m.afsm", &source), ("other.afsm", "machine other\nfinal f")]);
    for input in ["send knock\nsend push(false)\n", "send push(true)\n"] {
        assert_eq!(folder.afsmc("run m.afsm --store s --clock virtual", input).status, 0);
    }
    let (marked, last, caption) = marks(&folder, "--store s");
    let knocks = ["[1?] on knock if knocks > 3", "[1?] on knock"];
    assert_eq!(marked, ["shut", knocks[0], knocks[1], "ajar", "[3] on push if push.hard", "[2] on push"]);
    assert_eq!((last, caption), (vec!["ajar".into()], "s: 4 steps\n".into()));

    folder.write("m.afsm", source.replace("on push -> shut", ""));
    assert!(marks(&folder, "--store s").2.contains("not shown: 1 transition"));
    for (arguments, reason) in [("other.afsm --store s", "lacks"), ("m.afsm --store missing", "missing")] {
        let output = folder.afsmc(&format!("graph {arguments} --format svg"), "");
        assert!(output.status == 2 && output.err.contains(reason), "{output:?}");
    }
    assert!(!folder.0.path().join("missing").exists());
}

#[test]
fn the_loop_of_an_endless_counterexample_stands_out() {
    let source = "machine m\nevent go\nstate idle { on go -> ping }\nstate ping { after 1s -> pong }
        state pong { after 1s -> ping; on go -> idle }\nleadsto rests: in ping -> in idle";
    let folder = Folder::with(&[("m.afsm", source)]);
    let (marked, ..) = marks(&folder, "--counterexample rests");
    let with_loop = |text: &str| marked.iter().filter(|own| own.contains('↻') && own.ends_with(text)).count();
    assert_eq!((with_loop("after 1s"), with_loop("on go")), (2, 0), "{marked:?}");
    for (format, dashes, lines) in [("svg", "stroke-dasharray=", 4), ("dot", "style=dashed", 2)] {
        let picture = folder.afsmc(&format!("graph m.afsm --format {format} --counterexample"), "").out;
        assert_eq!(picture.matches(dashes).count(), lines, "{format}");
    }
}
