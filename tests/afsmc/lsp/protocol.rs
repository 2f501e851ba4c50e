//! The life of a session, and messages that are not as they should be.

use super::editor::Editor;
use crate::support::read;
use fastrand::Rng;
use serde_json::json;

const METHODS: [&str; 10] = [
    "completion",
    "definition",
    "documentHighlight",
    "documentSymbol",
    "formatting",
    "hover",
    "prepareRename",
    "references",
    "rename",
    "semanticTokens/full",
];

#[test]
fn a_session_begins_and_ends_as_the_protocol_says() {
    let mut editor = Editor::spawn(&[]);
    assert_eq!(editor.request("shutdown", json!(null)).unwrap_err()["code"], -32002);
    assert_eq!(editor.request("initialize", json!({})).unwrap()["serverInfo"]["name"], "afsmc");
    assert_eq!(editor.request("initialize", json!({})).unwrap_err()["code"], -32600);
    assert_eq!(editor.request("shutdown", json!(null)), Ok(json!(null)));
    assert_eq!(editor.request("textDocument/hover", json!({})).unwrap_err()["code"], -32600);
    editor.notify("exit", json!(null));
    assert_eq!(editor.exit_status(), Some(0));
    assert_eq!(Editor::with(&[("m.afsm", "")]).exit_status(), Some(1), "its input ended without a shutdown");
}

#[test]
fn bad_messages_get_errors_and_the_session_goes_on() {
    let mut editor = Editor::with(&[("m.afsm", "machine m\nstate idle")]);
    let deep = "[".repeat(100_000);
    let bad = [
        ("{not json", -32700),
        ("", -32700),
        (&deep, -32700),
        ("[1]", -32600),
        (r#"{"id": 1.5, "method": "x"}"#, -32600),
    ];
    for (body, code) in bad {
        editor.send(body);
        assert_eq!(editor.response()["error"]["code"], code, "{body:.20}");
    }
    editor.send_bytes(b"\xff junk\r\nContent-Length: many\r\n\r\nContent-Length: 99999999999999\r\n\r\n{}");
    assert!(editor.response()["error"]["message"].as_str().unwrap().contains("64 MiB"));
    assert_eq!(editor.request("no/such", json!({})).unwrap_err()["code"], -32601);
    for method in ["didOpen", "didChange", "didSave", "didClose"] {
        editor.notify(&format!("textDocument/{method}"), json!({"textDocument": 3}));
    }
    let document = json!({"uri": editor.uri("m.afsm"), "version": 1});
    for method in METHODS.map(|method| format!("textDocument/{method}")) {
        assert_eq!(editor.request(&method, json!([])).unwrap_err()["code"], -32602);
        let far = json!({"line": u32::MAX, "character": u32::MAX});
        let mut params =
            json!({"textDocument": document, "position": far, "newName": "x", "context": {"includeDeclaration": true}});
        assert!(editor.request(&method, params.clone()).is_ok(), "{method}");
        params["textDocument"]["uri"] = "file:///not/open.afsm".into();
        assert_eq!(editor.request(&method, params), Ok(json!(null)));
    }
    let range = json!({"start": {"line": 1, "character": 0}, "end": {"line": 1, "character": 5}});
    editor.notify(
        "textDocument/didChange",
        json!({"textDocument": document, "contentChanges": [{"range": range, "text": "final"}]}),
    );
    assert_eq!(
        editor.ask("hover", "m.afsm", "idle", json!({})).unwrap()["contents"]["value"],
        "```afsm\nfinal idle\n```"
    );
}

#[test]
fn a_buffer_that_is_no_file_is_served() {
    let mut editor = Editor::with(&[("m.afsm", "")]);
    let document = json!({"uri": "untitled:Untitled-1", "languageId": "afsm", "version": 1, "text": "machine m\nstate a\ninitial a"});
    editor.notify("textDocument/didOpen", json!({"textDocument": document}));
    let asked = json!({"textDocument": document, "position": {"line": 2, "character": 8}});
    let found = editor.request("textDocument/definition", asked).unwrap();
    assert_eq!((&found["uri"], &found["range"]["start"]["line"]), (&document["uri"], &json!(1)));
}

#[test]
fn every_request_is_answered_in_a_damaged_file() {
    let (source, random) = (read("tests/tables/v2-everything.afsm"), &mut Rng::with_seed(1));
    let mut editor = Editor::with(&[("m.afsm", "")]);
    for _ in 0..80 {
        let (mut text, mut at) = (source.clone(), 0);
        for _ in 0..random.usize(1..4) {
            at = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(at + random.choice([0, 1, 8, 60, 9_999]).unwrap());
            text.replace_range(
                at..end,
                random.choice(["", "{", "}", "(", "\"", "😀", "\n", ".", "\u{feff}", "//"]).unwrap(),
            );
        }
        editor.change("m.afsm", &text);
        for method in METHODS {
            let answer =
                editor.ask_at(method, "m.afsm", at, json!({"newName": "x", "context": {"includeDeclaration": true}}));
            assert!(answer.as_ref().err().is_none_or(|error| error["code"] == -32803), "{method}: {answer:?}\n{text}");
        }
    }
}
