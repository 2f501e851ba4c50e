//! The standard ops that need no model.

use super::{fields, machine, story, succeed};
use crate::support::Folder;
use afsmc_host::{Definition, HostError, Models, Root, Session, Setup};
use serde_json::{Value as Json, json};

const CLERK: &str = r#"machine clerk
    use std
    event keep(text: text)
    event cell(name: text, value: text)
    event find(query: text, limit: int = 5)
    event fetch(path: text, from: int = 0, bytes: int = 2048)
    event say(text: text)
    pub var text = ""
    pub var next = 0
    pub var last = false
    on keep { do note(keep.text) }
    on cell { do edit_cell(cell.name, cell.value) }
    on find { do recall(find.query, find.limit) }
    on fetch { do read(fetch.path, fetch.from, fetch.bytes) }
    on say { do emit(say.text); do ask_user("And now?") }
    on recalled { text = recalled.text }
    on chunk { text = chunk.text; next = chunk.next; last = chunk.last }"#;

const RUN: &str = "run m.afsm --clock virtual --format json";

fn clerk(root: Option<&std::path::Path>) -> Session {
    let setup = Setup { root: root.map(|root| Root::new(root).unwrap()), ..Setup::default() };
    Session::open(&Definition::compile(CLERK, &[]).unwrap(), Models::default(), setup, ()).unwrap()
}

fn recall(clerk: &mut Session, query: &str, limit: i64) -> String {
    clerk.send("find", &[&query, &limit]).unwrap();
    clerk.get("text").unwrap()
}

fn read(clerk: &mut Session, path: &str, from: i64, bytes: i64) -> Result<(String, i64, bool), HostError> {
    clerk.send("fetch", &[&path, &from, &bytes])?;
    Ok((clerk.get("text")?, clerk.get("next")?, clerk.get("last")?))
}

#[test]
fn recall_finds_the_best_notes_and_only_a_cell_s_last_value() {
    let mut clerk = clerk(None);
    for note in ["the meetings are on Tuesday", "the cat sleeps", "Café Zoë opens at nine", "会议在星期二"] {
        clerk.send("keep", &[&note]).unwrap();
    }
    clerk.send("cell", &[&"colour", &"crimson"]).unwrap();
    clerk.send("cell", &[&"colour", &"teal"]).unwrap();
    for (query, limit, found) in [
        ("When is the MEETING?", 1, "the meetings are on Tuesday"),
        ("the meeting", 5, "the meetings are on Tuesday\nthe cat sleeps"),
        ("cafe", 5, "Café Zoë opens at nine"),
        ("会议", 5, "会议在星期二"),
        ("colour", 5, "colour: teal"),
        ("crimson", 5, ""),
        ("cat", 0, ""),
        ("cat", -1, ""),
        ("cat", i64::MAX, "the cat sleeps"),
    ] {
        assert_eq!(recall(&mut clerk, query, limit), found, "{query}");
    }
}

/// Each note, with queries that find it and no other.
const NOTES: [(&str, &[&str]); 10] = [
    ("likes pizza🙂", &["pizza", "🍕PIZZA"]),
    ("flies to İstanbul", &["İstanbul", "istanbul", "ISTANBUL"]),
    ("고객이 환불을 원합니다", &["환불", "환불은", "\u{1112}\u{116a}\u{11ab}\u{1107}\u{116e}\u{11af}"]),
    ("환영합니", &["환영"]),
    ("ลูกค้าต้องการคืนเงินวันนี้", &["คืนเงิน", "ลูกค้า"]),
    ("แมวกินปลา", &["แมว"]),
    ("Ｗｉｄｅ Straße™", &["wide", "STRASSE"]),
    ("η οδός είναι κλειστή", &["ΟΔΟΣ"]),
    ("ग्राहक पैसे चाहता है", &["पैसे"]),
    ("iPhoneを買った", &["iphone", "買う"]),
];

#[test]
fn recall_finds_words_in_any_script() {
    let mut clerk = clerk(None);
    NOTES.iter().for_each(|(note, _)| drop(clerk.send("keep", &[note]).unwrap()));
    for (note, queries) in NOTES {
        queries.iter().for_each(|query| assert_eq!(recall(&mut clerk, query, 5), note, "{query}"));
    }
    assert_eq!(recall(&mut clerk, "पास \u{e000} 배송 สวัสดี", 5), "");
}

/// `tests/stores/v1-notes.store` has `NOTES` and a cell, in the index of the first release.
#[test]
fn recall_finds_them_in_an_old_store_too() {
    let folder = Folder::with(&[("m.afsm", CLERK)]);
    folder.write("s", std::fs::read(crate::support::root().join("tests/stores/v1-notes.store")).unwrap());
    let found = |input: &str| {
        let records = folder.afsmc(&format!("{RUN} --store s"), input).json();
        records.last().unwrap()["values"]["text"].clone()
    };
    for (note, queries) in NOTES {
        assert_eq!(found(&format!("send find(\"{}\")", queries[0])), note);
    }
    assert_eq!(found("send find(\"soup\")"), "lunch: soup🥣");
    assert_eq!(found("send cell(\"lunch\", \"rice\")\nsend find(\"soup lunch\")"), "lunch: rice");
}

#[test]
fn a_query_stays_text() {
    let mut clerk = clerk(None);
    clerk.send("keep", &[&"cats like milk"]).unwrap();
    for query in [
        "cats NOT milk",
        "\"cats",
        "text:cats",
        "NEAR(cats",
        "cats'); DROP TABLE notes; --",
        "-cats ^",
        "cats\0x",
        "ⓐ cats",
    ] {
        assert_eq!(recall(&mut clerk, query, 5), "cats like milk", "{query}");
    }
    for query in ["", "*", "mi*", "\"\"", "AND", "\u{345}"] {
        assert_eq!(recall(&mut clerk, query, 5), "", "{query}");
    }
}

#[test]
fn an_old_note_is_found_by_common_words_that_only_it_has_together() {
    let mut clerk = clerk(None);
    clerk.send("keep", &[&"the budget of alice is spent"]).unwrap();
    for number in 0..600 {
        let subject = ["alice", "budget", "weather"][number % 3];
        clerk.send("keep", &[&format!("the {subject} is number{number}").as_str()]).unwrap();
    }
    assert_eq!(recall(&mut clerk, "what is the budget for Alice", 1), "the budget of alice is spent");
    assert_eq!(recall(&mut clerk, "the number7 is", 2), "the budget is number7\nthe weather is number599");
    assert_eq!(recall(&mut clerk, "weather", 150).lines().count(), 150);
}

#[test]
fn a_piece_ends_at_the_best_place_that_it_can() {
    let folder = Folder::with(&[("f", "One two.\n\nThree four. Five six seven")]);
    let mut clerk = clerk(Some(folder.0.path()));
    for (from, bytes, text, next) in [
        (0, 30, "One two.\n\n", 10),
        (10, 20, "Three four. ", 22),
        (22, 11, "Five six ", 31),
        (31, 2, "se", 33),
        (31, 0, "s", 32),
        (31, -5, "s", 32),
        (31, i64::MAX, "seven", 36),
        (36, 9, "", 36),
        (i64::MAX, 9, "", 36),
    ] {
        assert_eq!(read(&mut clerk, "f", from, bytes).unwrap(), (text.into(), next, next == 36));
    }
    assert!(read(&mut clerk, "f", -1, 9).unwrap_err().to_string().contains("negative"));
}

#[test]
fn the_pieces_of_any_size_add_up_to_the_file() {
    let text = "Größe zählt. 日本語の文。\n\n🦀🦀 ok\nlast";
    let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let folder = Folder::with(&[("clean", text), ("saved", &saved), ("empty", "")]);
    let mut clerk = clerk(Some(folder.0.path()));
    for (path, bytes) in ["clean", "saved"].into_iter().flat_map(|path| (0..60).map(move |bytes| (path, bytes))) {
        let (mut whole, mut from, mut is_last) = (String::new(), 0, false);
        while !is_last {
            let (piece, next, last) = read(&mut clerk, path, from, bytes).unwrap();
            assert!(next > from && piece.len() as i64 <= bytes.max(4), "{piece:?} for {bytes}");
            (whole, from, is_last) = (whole + &piece, next, last);
        }
        assert_eq!(whole, text, "{path} by {bytes}");
    }
    assert_eq!(read(&mut clerk, "clean", 3, 3).unwrap().0, "ße", "an offset inside `ö` means the next character");
    assert_eq!(read(&mut clerk, "empty", 0, 9).unwrap(), (String::new(), 0, true));
}

#[test]
fn read_opens_only_regular_text_files_below_the_root() {
    let folder = Folder::with(&[("root/sub/f", "inside"), ("root-other/secret", "outside")]);
    folder.write("root/latin", b"caf\xe9 au lait");
    assert!(folder.shell("cd root; ln -s ../root-other out; ln -s sub/f in; mkfifo pipe").status.success());
    let root = folder.0.path().join("root");
    let (inside, outside) = (root.join("sub/f"), folder.0.path().join("root-other/secret"));
    let mut confined = clerk(Some(&root));
    for path in ["sub/f", "in", "sub/../sub/f", inside.to_str().unwrap()] {
        assert_eq!(read(&mut confined, path, 0, 99).unwrap().0, "inside");
    }
    let absent = "no such file below the root";
    for (path, cause) in [
        ("../root-other/secret", absent),
        ("out/secret", absent),
        (outside.to_str().unwrap(), absent),
        ("missing", absent),
        ("a\0b", absent),
        ("sub", "not a regular file"),
        ("pipe", "not a regular file"),
        ("latin", "at byte 3 it is not UTF-8"),
    ] {
        assert!(read(&mut confined, path, 0, 99).unwrap_err().to_string().contains(cause), "{path}");
    }
    assert!(read(&mut clerk(None), inside.to_str().unwrap(), 0, 99).unwrap_err().to_string().contains("`--root`"));
}

#[test]
fn a_failing_op_gives_error_and_fails_the_run_only_if_nothing_hears_it() {
    let input = "send fetch(\"s\")\nsend find(\"x\")";
    let unheard = machine(CLERK).afsmc(RUN, input);
    assert_eq!((unheard.status, story(&unheard.json()).as_str()), (1, "start fetch error find recalled"));
    let records = succeed(&machine(&format!("{CLERK}\non error {{ }}")), &format!("{RUN} --root . --store s"), input);
    assert_eq!(records[2]["input"]["reason"], "`read` failed: cannot read `s`: it is the run's store");
    assert_eq!((&records[2]["reply_to"], &records[2]["line"]), (&json!("1.0"), &json!(1)));
}

#[test]
fn a_timer_s_op_is_answered_at_the_timer_s_time() {
    let source = "machine m\nuse std\nstate s { after 1s -> s { do recall(\"x\") } }\non recalled { }";
    let records = succeed(&machine(source), RUN, "wait 2.5s");
    assert_eq!(story(&records), "start timer recalled timer recalled wait");
    assert_eq!([&records[2]["time"], &records[4]["time"]], [1.0, 2.0]);
}

#[test]
fn only_a_machine_that_uses_std_has_standard_ops_also_as_a_table() {
    let body = "event go\non go { do recall(\"x\") }\non recalled { }";
    let own = format!("machine m\nop recall(query: text, limit: int = 5)\nevent recalled(text: text)\n{body}");
    for (source, expected) in [(own, "start go"), (format!("machine m\nuse std\n{body}"), "start go recalled")] {
        let folder = machine(&source);
        assert_eq!(folder.afsmc("build m.afsm -o m.table", "").status, 0);
        for run in [RUN.into(), RUN.replace("afsm", "table")] {
            assert_eq!(story(&succeed(&folder, &run, "send go")), expected);
        }
    }
}

#[test]
fn a_witness_keeps_its_own_replies() {
    let source =
        "machine m\nuse std\nstate s { entry { do read(\"f\") }; on chunk if chunk.next == 7 -> bad; on error -> t }
        state t\nstate bad\ninvariant good: not in bad";
    let folder = machine(source);
    let findings = folder.afsmc("check m.afsm --format json", "").json();
    let witness = findings.iter().find(|finding| finding["code"] == "invariant-violated").unwrap()["witness"].clone();
    folder.write("w", Vec::from_iter(witness.as_array().unwrap().iter().map(Json::to_string)).join("\n"));
    let records = folder.afsmc("run m.afsm --model none --input w --format json", "").json();
    assert_eq!((fields(&records, "chunk", "next"), &records[2]["outcome"]), (vec![json!(7)], &json!("fault")));
    let picture = folder.afsmc("graph m.afsm --format mermaid --counterexample", "");
    assert!(picture.out.contains("#91;1#93; on chunk"), "{}", picture.out);
}

#[test]
fn what_is_emitted_is_shown_once_and_cannot_steer_the_terminal() {
    let input = r#"{"event": "say", "text": "one\u001b[2J\r\n\n  two\n"}"#;
    let shown = |format| machine(CLERK).afsmc(&format!("run m.afsm --clock virtual --format {format}"), input).out;
    assert_eq!(shown("chat"), "one\u{fffd}[2J\n\n  two\nAnd now?\n");
    assert!(
        shown("human").ends_with("│   two\n                   │ And now?\n") && !shown("human").contains("do emit")
    );

    let mut clerk = clerk(None);
    clerk.send("say", &[&"hello"]).unwrap();
    clerk.send("keep", &[&"a note"]).unwrap();
    assert_eq!(format!("{:?}", clerk.take_ops()), r#"[emit(text: "hello"), ask_user(question: "And now?")]"#);
}
