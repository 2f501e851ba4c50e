//! A stored run whose source has been edited.

use super::{STORED, depot, machine, story, succeed};
use crate::support::{Folder, column, read};
use serde_json::json;

/// It ends in `closed`, with `wrapping` in its history and an order deferred.
const BEFORE: &str =
    "send tick\nsend order(\"a\", large)\nanswer fragile yes 1\nsend order(\"b\", large)\nsend close\nwait 10m";

fn edit(folder: &Folder, changes: &[(&str, &str)]) {
    let edited = changes.iter().fold(read("tests/stores/v1.afsm"), |source, (old, new)| {
        assert!(source.contains(old), "{old}");
        source.replace(old, new)
    });
    folder.write("m.afsm", edited);
}

#[test]
fn the_run_goes_on_by_names() {
    let folder = depot();
    succeed(&folder, STORED, BEFORE);
    edit(
        &folder,
        &[
            ("{ small, large }", "{ tiny, large, small }"),
            ("pub var ticks = 0", "pub var fresh = 7\npub var ticks: 0..=5 = 0"),
            ("ticks + 1", "min(5, ticks + 1)"),
            ("state trading {", "state before { }\nstate trading {\n  state first { }"),
            ("item: text, size: Size = small", "item: text, size: Size = small, gift: bool = true"),
            ("after 1h", "after 5m { }\n  after 1h"),
            ("on error { }", "on error { }\ninvariant few: ticks < 6 and (in closed implies was closed or got close)"),
        ],
    );
    let records = succeed(&folder, STORED, "wait 2h");
    assert_eq!(records[0]["values"], json!({"fresh": 7, "ticks": 1, "parcels": [], "found": ""}));
    assert_eq!(story(&records), "resumed timer timer timer order wait");
    assert_eq!(
        column(&records[1..4], "time"),
        json!([900.0, 3600.0, 3601.5]),
        "a new timer starts now, an old one stands"
    );
    assert_eq!((&records[3]["ops"][0]["args"]["size"], &records[4]["input"]["gift"]), (&json!("large"), &json!(true)));
}

#[test]
fn what_does_not_fit_is_named_and_nothing_is_touched() {
    let folder = depot();
    succeed(&folder, STORED, BEFORE);
    let stored = || (std::fs::read(folder.0.path().join("s")).unwrap(), folder.shell("ls").stdout);
    let untouched = stored();
    for (changes, flaw) in [
        (&[("closed", "shut")][..], "the state `closed`, which is gone"),
        (&[("machine depot", "machine shop")], "a run of `depot`"),
        (&[("wrapping", "packing")], "history `where_it_was` remembers `wrapping`"),
        (&[("state closed {", "state closed { state inner")], "none of the states that are now inside it"),
        (&[("ticks", "beats")], "the var `ticks` is gone"),
        (&[("ticks = 0", "ticks: 5..=9 = 5")], "`ticks` must be a whole number in 5..=9"),
        (
            &[("patience = 1.5s", "patience = \"\""), ("after patience", "after 1s")],
            "`patience` was of type `duration`",
        ),
        (&[("large", "huge")], "`size` must be one of"),
        (&[("size: Size = small)", "size: Size = small, by: text)")], "`order` is deferred, and its new field `by`"),
        (&[("on error { }", "invariant none: ticks == 0")], "the invariant `none` does not hold"),
    ] {
        edit(&folder, changes);
        let output = folder.afsmc(STORED, "send tick");
        assert!(output.status == 2 && output.out.is_empty() && output.err.contains(flaw), "{output:?}");
        assert!(stored() == untouched, "{flaw}");
    }
}

#[test]
fn what_the_user_gives_up_is_forgotten_for_good() {
    let folder = depot();
    succeed(&folder, STORED, BEFORE);
    edit(&folder, &[("ticks", "beats"), ("order", "purchase"), ("wrapping", "packing")]);
    succeed(&folder, &format!("{STORED} --forget ticks --forget order --forget where_it_was"), "");
    let records = succeed(&folder, STORED, "send open");
    assert_eq!(
        (story(&records).as_str(), &records[1]["states"], &records[1]["values"]["beats"]),
        ("resumed open", &json!(["idle"]), &json!(0))
    );
}

#[test]
fn a_new_question_is_asked_a_freed_input_is_offered_and_a_spent_timer_stays_spent() {
    let folder = machine("machine m\nevent a\nstate s { defer a; after 1s { } }");
    succeed(&folder, STORED, "send a\nwait 2s");
    let probe = "probe p() { ask \"?\"; choice x \"\"; choice y \"\" }";
    folder.write(
        "m.afsm",
        format!("machine m\nevent a\n{probe}\nstate s {{ on a {{ }}; after 3s {{ }}; decide p() {{ else {{ }} }} }}"),
    );
    let records = succeed(&folder, STORED, "answer p x 1\nwait 9s");
    assert_eq!((story(&records).as_str(), &records[2]["outcome"]), ("resumed a answer wait", &json!("handled")));
}

#[test]
fn a_run_that_is_over_stays_so_until_an_edit_cures_it() {
    let source = "machine m\nevent a\nvar n: 0..=0 = 0\non a { }\non error { n = n + 1 }";
    let folder = machine(source);
    assert_eq!(story(&folder.afsmc(STORED, "{\nsend a").json()), "start unreadable error");
    let again = folder.afsmc(STORED, "send a");
    assert_eq!((story(&again.json()).as_str(), again.status), ("resumed", 1));
    folder.write("m.afsm", source.replace("0..=0", "int"));
    assert_eq!(story(&succeed(&folder, STORED, "send a")), "resumed a");
}

#[test]
fn what_is_renamed_goes_on_under_its_new_name() {
    let folder = depot();
    succeed(&folder, STORED, BEFORE);
    let names = [
        ("closed", "shut"),
        ("wrapping", "packing"),
        ("where_it_was", "back"),
        ("ticks", "beats"),
        ("order", "purchase"),
        ("patience", "delay"),
    ];
    let lines = String::from_iter(names.map(|(old, new)| format!("renamed {old} -> {new}\n")));
    edit(&folder, &[&names[..], &[("on error { }", &format!("on error {{ }}\n{lines}"))]].concat());
    let records = succeed(&folder, STORED, "wait 2h");
    assert_eq!(
        json!([records[0]["states"], records[0]["values"]["beats"], records[1]["states"]]),
        json!([["shut"], 1, ["packing"]])
    );
    assert_eq!((story(&records).as_str(), &records[1]["time"]), ("resumed timer timer purchase wait", &json!(3600.0)));
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
}

#[test]
fn an_instance_is_renamed_with_its_vars_its_timers_and_its_open_call() {
    let source = "machine m\nrecord Place { x: int }\nop drive(to: Place)
        component Dock() { pub var at = Place(x: 1)\nstate going { call drive(at) retry 1 { ok { }; else { } }; after 30s { at.x = 2 } } }
        state dock = Dock()";
    let folder = machine(source);
    succeed(&folder, STORED, "wait 10s");
    folder.write(
        "m.afsm",
        source.replace("dock", "berth").replace("drive", "go") + "\nrenamed dock -> berth\nrenamed drive -> go",
    );
    let records = succeed(&folder, STORED, "wait 55s");
    assert_eq!(column(&records, "time"), json!([10.0, 30.0, 60.0, 61.0, 65.0]));
    assert_eq!(
        json!([records[3]["ops"], records[3]["values"]]),
        json!([[{"id": "0.0", "op": "go", "attempt": 2, "args": {"to": {"x": 1}}}], {"berth.at": {"x": 2}}])
    );

    let merged = machine("machine m\npub var a = 1\npub var b = 2");
    succeed(&merged, STORED, "");
    merged.write("m.afsm", "machine m\npub var b = 2\nrenamed a -> b");
    assert!(merged.afsmc(STORED, "").err.contains("would both be `b`"));
}
