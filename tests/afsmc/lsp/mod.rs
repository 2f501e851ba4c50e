//! `afsmc lsp`, by its protocol. Every workspace has a space and an accent in its path.

mod completion;
mod editor;
mod names;
mod protocol;

use editor::{Editor, edited};
use serde_json::json;

const COUNTER: &str =
    "machine m\nevent up\npub var n: 0..=3 = 0\non up if n < 3 { n = n + 1 }\non up { }\ninvariant small: n <= 3\n";

#[test]
fn diagnostics_follow_typing_and_are_placed_after_accents_and_emoji() {
    let mut editor = Editor::with(&[("m.afsm", COUNTER)]);
    assert_eq!(editor.findings("m.afsm"), [""; 0]);
    let source = "machine mé; pub let a = \"😀é{wrong}\"\n// 😀\npub let 名 = \"𝒳\" + missing\nstate s { on }\n";
    for text in [source.into(), source.replace('\n', "\r\n"), format!("\u{feff}{source}")] {
        editor.change("m.afsm", &text);
        assert_eq!(editor.findings("m.afsm"), ["unknown-name wrong", "unknown-name missing", "syntax "]);
    }
    editor.change("m.afsm", "machine m\nevent e, e");
    let twice = &editor.diagnostics("m.afsm")[0];
    assert_eq!(twice["message"], "the event `e` is declared twice\nhelp: rename one of them");
    assert_eq!(editor.shown(&twice["relatedInformation"][0]["location"]), "m.afsm:2 e");
    editor.change("m.afsm", "machine m\nstate a {\n  on go -> b\nstate b\n");
    assert_eq!(editor.findings("m.afsm"), ["syntax {"]);
    editor.notify("textDocument/didClose", json!({"textDocument": {"uri": editor.uri("m.afsm")}}));
    assert_eq!(editor.findings("m.afsm"), [""; 0]);
}

#[test]
fn a_proof_comes_on_save_and_goes_with_the_next_edit() {
    let mut editor = Editor::with(&[("m.afsm", COUNTER)]);
    assert!(editor.verdicts()[0].starts_with("proved over"));
    editor.change("m.afsm", &COUNTER.replace("n <= 3", "n <= 2"));
    assert_eq!((editor.verdicts(), editor.findings("m.afsm")), (vec![], vec![]));
    editor.save("m.afsm");
    assert_eq!(editor.verdicts(), ["1 error"]);
    let found = &editor.diagnostics("m.afsm")[0];
    assert!(found["code"] == "invariant-violated" && found["message"].as_str().unwrap().contains("up"), "{found}");
    editor.change("m.afsm", COUNTER);
    assert_eq!(editor.findings("m.afsm"), [""; 0]);
}

#[test]
fn a_long_proof_holds_nothing_up_and_is_cancelled_when_stale() {
    let toggles = (0..40).map(|n| format!("event e{n}; var v{n} = false; on e{n} {{ v{n} = not v{n} }}\n"));
    let all: Vec<_> = (0..40).map(|n| format!("v{n}")).collect();
    let endless = format!("machine m\n{}reachable all: {}", toggles.collect::<String>(), all.join(" and "));
    let mut editor = Editor::with(&[("m.afsm", &endless)]);
    assert!(editor.ask("hover", "m.afsm", "v7", json!({})).unwrap().is_object());
    editor.change("m.afsm", COUNTER);
    editor.save("m.afsm");
    let verdicts = editor.verdicts();
    assert!(verdicts.len() == 2 && verdicts[0] == "stopped" && verdicts[1].starts_with("proved"), "{verdicts:?}");
    assert_eq!(editor.findings("m.afsm"), [""; 0]);
}

#[test]
fn a_machine_follows_the_files_that_it_reads() {
    let machine = "machine m\nuse \"lib/shared.afsm\"\nparam most = 3\non go { }\n";
    let mut editor = Editor::with(&[("m.afsm", machine)]);
    assert_eq!(editor.findings("m.afsm"), ["unknown-name \"lib/shared.afsm\""]);
    editor.write("lib/shared.afsm", "event go(n: Missing)\nop spare(n: 0..=most)");
    let pointer = &editor.diagnostics("m.afsm")[0]["message"];
    assert!(pointer.as_str().unwrap().starts_with("in shared.afsm:1: there is no type `Missing`"), "{pointer}");
    assert_eq!(editor.findings("lib/shared.afsm"), ["unknown-name Missing"]);

    // Open, it is seen through its machine, whose `most` it reads.
    editor.open("lib/shared.afsm");
    assert_eq!(editor.findings("lib/shared.afsm"), ["unknown-name Missing"]);
    editor.change("lib/shared.afsm", "event went\nop spare(n: 0..=most)");
    assert_eq!(editor.findings("lib/shared.afsm"), [""; 0]);
    assert_eq!(editor.findings("m.afsm"), ["unknown-name go"]);
}

#[test]
fn a_library_that_nothing_uses_has_no_findings() {
    assert_eq!(Editor::with(&[("shared.afsm", "enum E { a }\nevent go")]).findings("shared.afsm"), [""; 0]);
}

#[test]
fn it_formats_all_but_a_file_with_mistakes() {
    let mut editor = Editor::with(&[("m.afsm", "machine  m // 😀\r\nstate   a // 😀")]);
    let mut format = |text: Option<&str>| {
        text.into_iter().for_each(|text| editor.change("m.afsm", text));
        (editor.text("m.afsm"), editor.ask_at("formatting", "m.afsm", 0, json!({})).unwrap())
    };
    let (text, edits) = format(None);
    assert_eq!(edited(&text, &edits), "machine m // 😀\n\nstate a // 😀\n");
    assert_eq!(format(Some("machine m\r\n")).1, json!([]));
    assert_eq!(format(Some("machine   m\nstate {")).1, json!(null));
}

#[test]
fn the_outline_nests_and_covers_whole_declarations() {
    let source = "machine m\nuse std\nstate a {\n  state b\n  on e { let x = 1 }\n}\nevent e(n: int)\ntest \"\" { }\nstate c {\n";
    let mut editor = Editor::with(&[("m.afsm", source)]);
    let outline = editor.ask_at("documentSymbol", "m.afsm", 0, json!({})).unwrap();
    let nodes = outline.as_array().unwrap();
    let covered = |node: &serde_json::Value| &source[editor::bytes(source, &node["range"])];
    assert_eq!(crate::support::column(nodes, "name"), json!(["m", "a", "e", "test \"\"", "c"]));
    assert_eq!(covered(&nodes[1]), "state a {\n  state b\n  on e { let x = 1 }\n}");
    assert_eq!([&nodes[1], &nodes[2]].map(|node| covered(&node["children"][0])), ["state b", "n"]);
}

#[test]
fn a_word_is_coloured_as_a_keyword_only_where_it_is_one() {
    let mut editor = Editor::with(&[("m.afsm", "state state // 😀\nlet x = \"😀{x}\\\n\" + 1")]);
    let tokens = editor.ask_at("semanticTokens/full", "m.afsm", 0, json!({})).unwrap();
    let (keyword, number, text, comment, state, value) = (0, 1, 2, 3, 4, 7);
    let first_line = [[0, 0, 5, keyword, 0], [0, 6, 5, state, 0], [0, 6, 5, comment, 0]];
    let declaration = [[1, 0, 3, keyword, 0], [0, 4, 1, value, 0], [0, 4, 1, text, 0], [0, 1, 2, text, 0]];
    let rest = [[0, 3, 1, value, 0], [0, 2, 1, text, 0], [1, 0, 1, text, 0], [0, 4, 1, number, 0]];
    assert_eq!(tokens["data"], json!([&first_line[..], &declaration, &rest].concat().concat()));
}
