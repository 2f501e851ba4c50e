//! Completion, in files that are half typed.

use super::editor::{Editor, bytes, edited};
use crate::support::read;
use serde_json::{Value as Json, json};

const DECLARATIONS: &str = "
enum Health { ok, bad }
enum Size { small, large }
param most = 3
var health = ok
let twice = most * 2
event tick(motor: Health, n: int), stop
internal event settle
op say(line: text, loud: bool = false)
probe topic(message: text) { ask \"?\"; choice yes \"y\"; choice no \"n\" }
state outer { state inner }
";

fn labels(items: &Json) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["label"].as_str().unwrap()).collect()
}

/// What is offered at `|`, with the declarations after the half-typed text.
fn offered(editor: &mut Editor, typed: &str) -> Json {
    let text = format!("machine m\n{typed}{DECLARATIONS}");
    editor.change("m.afsm", &text.replace('|', ""));
    editor.ask_at("completion", "m.afsm", text.find('|').unwrap(), json!({})).unwrap()
}

#[test]
fn only_what_fits_the_place_is_offered() {
    let mut editor = Editor::with(&[("m.afsm", "")]);
    for (typed, expected) in [
        ("state a {\n  on tick -> |", "a outer inner"),
        ("state a {\n  on tick\n    -> ou|\n}", "a outer inner"),
        ("state a { state b; on tick -> .| }", "b"),
        ("state a { state b; initial |", "b"),
        ("on stop, |", "tick stop settle error done"),
        ("on tick { do |", "say"),
        ("on tick if tick.| -> outer", "motor n"),
        ("on tick { do say(\"😀 {tick.|", "motor n"),
        ("on error { do say(error.|) }", "reason"),
        ("let x = Size.|", "small large"),
        ("on tick { |", "health let if raise do"),
        ("on tick { if true { } |", "health let if raise do else"),
        ("on tick |", "if"),
        ("on tick if true |", "and or implies in"),
        ("var x: |", "Health Size bool int float duration text list"),
        ("event e(a: int, b: list<|", "Health Size bool int float duration text list"),
        ("state a { decide |", "topic"),
        ("state a { decide topic(\"\") {\n  |", "yes no else entropy text value"),
        ("test \"t\" { send |", "tick stop"),
        ("test \"t\" { set |", "most"),
        ("test \"t\" { repeat 2 { answer topic |", "yes no error"),
        ("test \"t\" {\n  |", "send wait answer reply repeat set expect"),
        ("internal |", "event"),
        ("state |", ""),
        ("// on |", ""),
        ("let x = \"on |\"", ""),
    ] {
        assert_eq!(labels(&offered(&mut editor, typed)).join(" "), expected, "{typed}");
    }
}

#[test]
fn values_are_those_in_scope_and_the_likeliest_come_first() {
    let mut editor = Editor::with(&[("m.afsm", "")]);
    for (typed, first, present, absent) in [
        ("on tick if health == |", "ok bad tick", "most in not len", "small was confidence"),
        (
            "on stop { if true { let gone = 1 }\n let here = 2\n do say(\n  \"\",\n  |",
            "here",
            "loud: twice",
            "gone tick",
        ),
        ("on tick { health = max(|", "tick", "ok", "stop"),
        ("state a { decide topic(\"\") { yes if |", "most", "confidence entropy", "got"),
        ("invariant i: got tick implies |", "tick", "was got", "confidence"),
        ("test \"t\" { expect |", "most", "refused do no", "send"),
        ("state a {\n  ent|\n}", "state", "entry on decide", "event var"),
        ("|", "machine", "event on", "do"),
    ] {
        let items = offered(&mut editor, typed);
        let labels = labels(&items);
        assert!(labels.join(" ").starts_with(first), "{typed}: {labels:?}");
        assert!(present.split(' ').all(|label| labels.contains(&label)), "{typed}: {labels:?}");
        assert!(!absent.split(' ').any(|label| labels.contains(&label)), "{typed}: {labels:?}");
    }
}

#[test]
fn an_item_replaces_the_word_being_typed() {
    let mut editor = Editor::with(&[("m.afsm", "")]);
    for (typed, label, expected) in [
        ("let é = \"😀\" + twi|", "twice", "let é = \"😀\" + twice\n"),
        ("allow dead-tr|", "dead-transition", "allow dead-transition\n"),
        ("entry { do say(lo|) }", "loud:", "entry { do say(loud: ) }\n"),
    ] {
        let items = offered(&mut editor, typed);
        let item = items.as_array().unwrap().iter().find(|item| item["label"] == label).expect(typed);
        assert!(edited(&editor.text("m.afsm"), &json!([item["textEdit"]])).contains(expected), "{item}");
    }
}

#[test]
fn every_use_in_a_machine_is_offered_while_its_line_is_typed() {
    let source = read("tests/tables/v2-everything.afsm");
    let mut editor = Editor::with(&[("whole.afsm", &source), ("m.afsm", "")]);
    editor.open("m.afsm");
    let is_in_word = |character: char| character.is_alphanumeric() || character == '_';
    let mut uses = 0;
    for start in
        (1..source.len()).filter(|&at| source[at..].starts_with(is_in_word) && !source[..at].ends_with(is_in_word))
    {
        let declaration = editor.ask_at("definition", "whole.afsm", start, json!({})).unwrap();
        let Some(name) = declaration.get("range").map(|range| bytes(&source, range)).filter(|name| name.start != start)
        else {
            continue;
        };
        let line_end = start + source[start..].find('\n').unwrap();
        for rest in [&source[start + name.len()..], &source[line_end..]] {
            editor.change("m.afsm", &format!("{}{rest}", &source[..start]));
            let items = editor.ask_at("completion", "m.afsm", start, json!({})).unwrap();
            assert!(labels(&items).contains(&&source[name.clone()]), "{}|{rest:.20}", &source[start - 40..start]);
        }
        uses += 1;
    }
    assert!(uses > 80, "{uses}");
}
