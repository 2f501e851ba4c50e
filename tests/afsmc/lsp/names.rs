//! Definitions, references, hovers and renames.

use super::editor::{Editor, bytes, edited};
use crate::support::{read, table};
use serde_json::{Value as Json, json};

const DESK: &str = r#"machine desk
use "lib/shared.afsm"
use std
/// The last message.
/// Empty at first.
var last = ""
param most: 1..=9 = 3
state waiting {
  on message -> asking { let note = "😀 {message.body} {last}"; last = note; do emit(text: note) }
  on error { last = error.reason }
  /// It has been told.
  allow unreachable-state "for show"
  state inner
}
state asking {
  decide topic(last, high) { refund if most > 1 -> waiting; else -> waiting }
}
test "t" { set most = 2; send message(body: "x"); answer topic refund 0.9; expect last != "" }
"#;
const SHARED: &str = r#"enum Level { low, high }
/// From a customer.
event message(body: text)
probe topic(body: text, level: Level) {
  ask "What?"
  /// Money.
  choice refund "money back"
  choice other "else"
  examples "rows.jsonl"
  examples "rows.csv"
}
"#;
const JSON_ROWS: &str = "{\"body\": \"refund 😀\", \"level\": \"high\", \"label\": \"Refund\"}\r\n{\"label\": null, \"level\": \"low\", \"body\" : \"body\"}\n";
const CSV_ROWS: &str =
    "A title\n\nlevel;Body;label\nhigh;\"a 5\"\" refund;\nrefund\";\"refund\"\nlow;5\" body; refund \nlow;high;other\n";
const OTHER: &str = "machine other\nuse \"../lib/shared.afsm\"\nevent letter\non message, letter { }\n";

fn workspace() -> Editor {
    let library = [("lib/shared.afsm", SHARED), ("lib/rows.jsonl", JSON_ROWS), ("lib/rows.csv", CSV_ROWS)];
    Editor::with(&[&[("desk.afsm", DESK), ("far/other.afsm", OTHER)], &library[..]].concat())
}

#[test]
fn a_name_leads_to_its_declaration() {
    let mut editor = workspace();
    for (place, declared) in [
        ("-> ask|ing", "desk.afsm:15 asking"),
        ("{last|}", "desk.afsm:6 last"),
        ("= |note", "desk.afsm:9 note"),
        ("set |most", "desk.afsm:7 most"),
        ("{|message", "lib/shared.afsm:3 message"),
        ("message.|body", "lib/shared.afsm:3 body"),
        ("(|body: \"x", "lib/shared.afsm:3 body"),
        ("high", "lib/shared.afsm:1 high"),
        ("lib/|shared", "lib/shared.afsm:1 "),
        ("topic |refund", "lib/shared.afsm:7 refund"),
    ] {
        let found = editor.ask("definition", "desk.afsm", place, json!({})).unwrap();
        assert_eq!(editor.shown(&found), declared, "{place}");
    }
    for nowhere in ["emit", "error", "de|cide"] {
        assert_eq!(editor.ask("definition", "desk.afsm", nowhere, json!({})), Ok(json!(null)), "{nowhere}");
    }
}

#[test]
fn references_reach_every_machine_that_shares_the_name() {
    let mut editor = workspace();
    editor.open("lib/shared.afsm");
    let mut references = |name, place, with_declaration: bool| {
        let found = editor.ask("references", name, place, json!({"context": {"includeDeclaration": with_declaration}}));
        found.unwrap().as_array().unwrap().iter().map(|location| editor.shown(location)).collect::<Vec<_>>()
    };
    let uses = ["desk.afsm:9 message", "desk.afsm:9 message", "desk.afsm:18 message", "far/other.afsm:4 message"];
    assert_eq!(references("desk.afsm", "on |message", false), uses);
    assert_eq!(
        references("lib/shared.afsm", "event |message", true),
        [&uses[..], &["lib/shared.afsm:3 message"]].concat()
    );
    assert_eq!(
        editor.ask("documentHighlight", "desk.afsm", "on |message", json!({})).unwrap().as_array().unwrap().len(),
        3
    );
}

#[test]
fn a_hover_has_the_type_and_the_doc_comment() {
    let mut editor = workspace();
    for (place, detail, rest) in [
        ("{|last}", "var last: text = \"\"", "\n\nThe last message.\nEmpty at first."),
        ("if |most", "param most: 1..=9 = 3", ""),
        ("= |note", "let note: text", ""),
        ("on |message", "event message(body: text)", "\n\nFrom a customer."),
        ("message.|body", "body: text", "\n\nIn `message`."),
        ("inner", "state inner", "\n\nIt has been told.\n\nIn `waiting`."),
        ("refund", "choice refund \"money back\"", "\n\nMoney.\n\nIn `topic`."),
        ("high", "Level.high", ""),
        ("error", "internal event error(reason: text)", "\n\nBuilt in."),
        ("emit", "op emit(text: text)", "\n\nShows the text to the user."),
    ] {
        let hover = editor.ask("hover", "desk.afsm", place, json!({})).unwrap();
        assert_eq!(hover["contents"]["value"], format!("```afsm\n{detail}\n```{rest}"));
    }
}

#[test]
fn a_rename_reaches_texts_tests_other_machines_and_example_files() {
    let mut editor = workspace();
    let file = |name: &str, text: String| (name.to_owned(), text);
    let mut renamed = |place, new_name| editor.renamed("desk.afsm", place, new_name).unwrap();
    let desk = DESK.replace("last", "précédent").replace("The précédent", "The last");
    assert_eq!(renamed("var |last", "précédent"), [file("desk.afsm", desk)]);
    let files = [
        file("desk.afsm", DESK.replace("message", "mail").replace("last mail", "last message")),
        file("far/other.afsm", OTHER.replace("message", "mail")),
        file("lib/shared.afsm", SHARED.replace("message", "mail")),
    ];
    assert_eq!(renamed("on |message", "mail"), files);
    let files = [
        file("desk.afsm", DESK.replace("refund", "2nd")),
        file("lib/rows.csv", CSV_ROWS.replace("\"refund\"", "\"2nd\"").replace(" refund \n", " 2nd \n")),
        file("lib/rows.jsonl", JSON_ROWS.replace("Refund", "2nd")),
        file("lib/shared.afsm", SHARED.replace("refund", "2nd")),
    ];
    assert_eq!(renamed("refund", "2nd"), files);
    let rows = [
        file("lib/rows.csv", CSV_ROWS.replace("\nhigh", "\ntop")),
        file("lib/rows.jsonl", JSON_ROWS.replace("high", "top")),
    ];
    assert_eq!(renamed("high", "top")[1..3], rows);

    editor.open("lib/shared.afsm");
    let files = [
        file("lib/rows.csv", CSV_ROWS.replace("Body", "words")),
        file("lib/rows.jsonl", JSON_ROWS.replace("\"body\":", "\"words\":").replace("\"body\" :", "\"words\" :")),
        file("lib/shared.afsm", SHARED.replace("topic(body", "topic(words")),
    ];
    assert_eq!(editor.renamed("lib/shared.afsm", "topic(|body", "words").unwrap(), files);
}

#[test]
fn a_rename_that_would_change_the_meaning_is_refused() {
    let mut editor = workspace();
    for (place, new_name, cause) in [
        ("-> |asking", "inner", "the state `inner` is declared twice"),
        ("on |message", "letter", "the event `letter` is declared twice (other.afsm:3)"),
        ("on |message", "user", "declared twice"),
        ("let |note", "last", "cannot be assigned"),
        ("param |most", "confidence", "would change its meaning"),
        ("var |last", "not", "cannot be called `not`"),
        ("refund", "else", "cannot be called `else`"),
        ("var |last", "two words", "is not a name"),
        ("var |last", "", "is not a name"),
        ("var |last", "1st", "is not a name"),
        ("emit", "show", "comes from `use std`"),
        ("(|text:", "words", "comes from `use std`"),
        ("error", "oops", "is built in"),
    ] {
        let refusal = editor.renamed("desk.afsm", place, new_name).unwrap_err();
        assert!(refusal.contains(cause), "{place}: {refusal}");
    }
    editor.write("far/other.afsm", &format!("{OTHER}on message ->"));
    assert!(editor.renamed("desk.afsm", "on |message", "mail").unwrap_err().contains("(other.afsm:5)"));
    editor.change("desk.afsm", &format!("{DESK}invariant i: last =="));
    assert!(editor.ask("prepareRename", "desk.afsm", "var |last", json!({})).is_err());
}

/// A use that is missed would be an unknown name afterwards.
#[test]
fn everything_in_our_machines_can_be_renamed() {
    fn declarations(nodes: &Json) -> Vec<Json> {
        let nodes = nodes.as_array().into_iter().flatten();
        nodes
            .flat_map(|node| [vec![node["selectionRange"].clone()], declarations(&node["children"])].concat())
            .collect()
    }
    for path in ["tests/tables/v2-everything.afsm", "tests/machines/values.afsm", "tests/machines/keywords.afsm"] {
        let source = read(path);
        let mut editor = Editor::with(&[("m.afsm", &source)]);
        let declared = declarations(&editor.ask_at("documentSymbol", "m.afsm", 0, json!({})).unwrap());
        assert!(declared.len() > 15, "{path}");
        for name in
            declared.iter().map(|range| bytes(&source, range)).filter(|name| !source[name.clone()].starts_with('"'))
        {
            let edit = editor.ask_at("rename", "m.afsm", name.start, json!({"newName": "fresh"})).unwrap();
            let renamed = edited(&source, &edit["changes"][editor.uri("m.afsm")]);
            assert_eq!(renamed.replace("fresh", &source[name]), source);
            table(&renamed);
        }
    }
}

#[test]
fn a_state_is_renamed_in_the_texts_that_active_is_compared_with() {
    let source = "machine m\nstate idle\npub let mode = active(m)\npub let a = mode == \"idle\" or active(m) in [\"idle\"]\npub let b = \"idle\"";
    let mut editor = Editor::with(&[("m.afsm", source)]);
    editor.open("m.afsm");
    let edit = editor.ask_at("rename", "m.afsm", source.find("idle").unwrap(), json!({"newName": "rest"})).unwrap();
    let edits = edit["changes"].as_object().unwrap().values().next().unwrap();
    assert_eq!(edited(source, edits), source.replacen("idle", "rest", 3));
}
