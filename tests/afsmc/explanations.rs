//! `afsmc explain`, and the reference that is made of the same texts. `docs.rs` runs their examples.

use crate::support::{Folder, assert_fresh, read};
use afsmc_compiler::Code;

#[test]
fn each_bad_example_shows_its_own_code_and_no_other() {
    for code in Code::ALL {
        let blocks: Vec<&str> = code.explanation().split("```").skip(1).step_by(2).collect();
        let languages: Vec<_> = blocks.iter().flat_map(|block| block.lines().next()).collect();
        assert_eq!(languages, ["afsm", "console", "afsm"], "{code:?}");
        let shown = Code::ALL.iter().filter(|other| blocks[1].contains(&format!("[{}]:", other.name())));
        assert_eq!(shown.collect::<Vec<_>>(), [code], "{}", blocks[1]);
        assert!(code.summary().ends_with('.'), "{code:?}");
    }
}

#[test]
fn the_reference_is_fresh() {
    let page = read("docs/findings.md");
    let mut fresh =
        format!("{}-->\n\n| Code | Severity | Meaning |\n|---|---|---|\n", page.split_once("-->").unwrap().0);
    for code in Code::ALL {
        fresh += &format!("| [`{0}`](#{0}) | {1} | {2} |\n", code.name(), code.severity().name(), code.summary());
    }
    for code in Code::ALL {
        fresh += &format!("\n## `{}`\n\n{}", code.name(), code.explanation());
    }
    assert_fresh("docs/findings.md", &fresh);
}

#[test]
fn a_finding_points_to_its_explanation() {
    let folder = Folder::with(&[("m.afsm", "machine m\nop o\nstate a { always -> a }")]);
    let check = folder.afsmc("check m.afsm", "").out;
    let arguments = check.split_once("run `afsmc ").unwrap().1.split_once('`').unwrap().0;
    let page = folder.afsmc(arguments, "");
    assert!(page.out.starts_with("error[endless-step]\n\nSome step never settles"), "{page:?}");
    assert!(page.out.contains("\n    machine blinker\n") && !page.out.contains("```"), "{page:?}");
    assert!(folder.afsmc("graph m.afsm", "").err.contains("`afsmc explain unused`"));
}

#[test]
fn no_code_lists_them_all_and_a_slip_gets_a_suggestion() {
    let folder = Folder::with(&[]);
    assert_eq!(folder.afsmc("explain", "").out.lines().count(), Code::ALL.len());
    for (slip, meant) in [("dead_end", "dead-end"), ("invariant", "invariant-violated"), ("unproven", "unproved")] {
        let output = folder.afsmc(&format!("explain {slip}"), "");
        assert!(output.status == 2 && output.err.contains(&format!("exists: '{meant}'")), "{output:?}");
    }
}
