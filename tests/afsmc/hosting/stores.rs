//! `--store`: what a resumed run finds, and the file itself.

use super::{Live, STORED, depot, fields, machine, story, succeed};
use crate::support::{Folder, column, read, root};
use afsmc_host::{Definition, Models, Session, Setup, Store};
use serde_json::json;
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

#[test]
fn a_timer_s_deadline_stands() {
    let folder = depot();
    succeed(&folder, STORED, "send order(\"vase\")\nanswer fragile yes 1\nwait 1s");
    let records = succeed(&folder, STORED, "wait 9s");
    assert_eq!((story(&records).as_str(), column(&records, "time")), ("resumed timer wait", json!([1.0, 1.5, 10.0])));
    assert_eq!(column(&records, "step"), json!([3, 4, 5]));
}

#[test]
fn time_away_passes_as_a_wait_does() {
    let source = "machine m\nevent go\nstate idle { on go -> p }
        state p { after 900ms -> bad; state a { after 300ms -> b }; state b { after 300ms -> ok } }
        final ok\nstate bad\ninvariant i: not in bad";
    let folder = machine(source);
    let mut run = Live::start(&folder, "run m.afsm --format json --store s", &[]);
    run.send("send go");
    run.take(2);
    drop(run);
    std::thread::sleep(std::time::Duration::from_millis(1_000));
    assert_eq!(Live::start(&folder, "run m.afsm --format json --store s", &[]).close().1, Some(0));
    let records = succeed(&folder, "log s --format json", "");
    let since_go = |step: usize| records[step]["time"].as_f64().unwrap() - records[1]["time"].as_f64().unwrap();
    assert_eq!((story(&records).as_str(), &records[3]["states"]), ("start go timer timer", &json!(["ok"])));
    assert!((since_go(2) - 0.3).abs() < 1e-6 && (since_go(3) - 0.6).abs() < 1e-6, "{records:?}");
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
}

#[test]
fn history_deferred_inputs_and_open_questions_are_as_they_were() {
    let lines = [
        "send order(\"a\")",
        "send order(\"b\")",
        "send close",
        "send open",
        "answer fragile no 1",
        "answer fragile yes 1",
    ];
    let (whole, broken) = (depot(), depot());
    let unbroken = succeed(&whole, STORED, &lines.join("\n"));
    for (position, line) in lines.iter().enumerate() {
        succeed(&broken, STORED, &("\n".repeat(position) + line));
    }
    assert_eq!(succeed(&broken, "log s --format json", ""), unbroken);
    assert_eq!(unbroken.last().unwrap()["states"], json!(["wrapping"]));
}

#[test]
fn a_program_s_session_goes_on_with_its_questions_and_its_unfinished_ops() {
    let (folder, definition) = (Folder::with(&[]), Definition::open(root().join("tests/stores/v1.afsm"), &[]).unwrap());
    let open = |models| {
        let store = Some(Store::open(folder.0.path().join("s"), &definition).unwrap());
        Session::open(&definition, models, Setup { store, ..Setup::default() }, ()).unwrap()
    };
    let taken =
        |session: &mut Session| Vec::from_iter(session.take_ops().iter().map(|op| format!("{} {op:?}", op.id())));
    open(Models::default()).send("order", &[&"vase"]).unwrap();
    let mut session = open(Models::from_fn(definition.table(), |question| {
        Ok(question.choose(if question.args == ["vase"] { "no" } else { "yes" }, 1.0))
    }));
    assert_eq!(taken(&mut session), ["2.0 ship(item: \"vase\", size: small)"]);
    drop(session);

    let mut session = open(Models::default());
    assert_eq!(taken(&mut session), ["2.0 ship(item: \"vase\", size: small)"], "nothing said that it was done");
    session.send("lookup", &[&"vase"]).unwrap();
    assert_eq!(session.get::<String>("found").unwrap(), "last: vase\norder of vase", "a note is kept exactly once");
    drop(session);
    assert_eq!(taken(&mut open(Models::default())), [""; 0]);
}

#[test]
fn a_second_writer_is_refused_and_log_reads_meanwhile() {
    let folder = depot();
    let mut run = Live::start(&folder, STORED, &[]);
    run.send("send tick");
    let mut printed = run.take(2);
    assert!(folder.shell("ln -s s link").status.success());
    for arguments in [STORED.into(), STORED.replace("--store s", "--store link")] {
        let second = folder.afsmc(&arguments, "send tick");
        assert!(second.status == 2 && second.err.contains("in use") && second.out.is_empty(), "{second:?}");
    }
    assert_eq!(succeed(&folder, "log s --format json", ""), printed);
    for file in ["s", "s-wal", "s-shm"] {
        assert_eq!(folder.0.path().join(file).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    run.send("send tick");
    printed.extend(run.close().0);
    assert_eq!(succeed(&folder, "log s --format json --last 2", ""), printed[1..]);
    assert_eq!(folder.shell("echo s*").stdout, b"s\n", "at rest it is one file");
}

#[test]
fn a_run_waits_a_moment_for_the_lock_of_one_that_is_going() {
    let folder = depot();
    assert_eq!(folder.afsmc(STORED, "send tick").status, 0);
    let lock = std::fs::File::create(folder.0.path().join("s-wal")).unwrap();
    lock.lock().unwrap();
    let mut run = Live::start(&folder, STORED, &[]);
    std::thread::sleep(Duration::from_millis(100));
    lock.unlock().unwrap();
    assert_eq!(run.take(1)[0]["outcome"], "resumed");
}

#[test]
fn what_is_no_store_of_ours_is_refused_and_left_as_it_is() {
    let folder = depot();
    let sample = std::fs::read(root().join("tests/stores/v1.store")).unwrap();
    let patched = |at: usize, bytes: &[u8]| [&sample[..at], bytes, &sample[at + bytes.len()..]].concat();
    for (contents, cause) in [
        (b"x".to_vec(), "not an afsmc store"),
        (read("README.md").into(), "not an afsmc store"),
        (patched(68, b"else"), "not an afsmc store"),
        (patched(60, &[0, 0, 0, 9]), "newer format version 9"),
        (sample[..10_000].into(), "damaged"),
    ] {
        folder.write("s", &contents);
        for arguments in [STORED, "log s", "replay m.afsm --store s"] {
            let output = folder.afsmc(arguments, "send tick");
            assert!(output.status == 2 && output.err.contains(cause), "{output:?}");
        }
        assert!(std::fs::read(folder.0.path().join("s")).unwrap() == contents);
    }
    assert!(folder.afsmc("log missing", "").err.contains("cannot open") && !folder.0.path().join("missing").exists());
}

#[test]
fn a_full_disk_ends_the_run_and_loses_nothing() {
    let folder = depot();
    folder.write("in", "send order(\"a\")\nanswer fragile no 1\n".repeat(100));
    let full = folder.shell(&format!("ulimit -f 400; afsmc {STORED} --input in --op ship=true"));
    assert!(
        full.status.code() == Some(2) && String::from_utf8_lossy(&full.stderr).contains("disk is full"),
        "{full:?}"
    );
    let printed = String::from_utf8(full.stdout).unwrap();
    assert!((3..200).contains(&printed.lines().count()));
    assert_eq!(folder.afsmc("log s --format json", "").out, printed);
    assert_eq!(succeed(&folder, &format!("{STORED} --input in"), "").last().unwrap()["step"], 200);
}

#[test]
fn a_signal_ends_even_an_endless_wait_cleanly() {
    let folder = machine("machine m\nstate s { after 1ms -> s }");
    let mut run = Live::start(&folder, STORED, &[]);
    run.send("wait 100000h");
    let mut printed = run.take(5);
    run.signal("TERM");
    let (rest, status) = run.end();
    printed.extend(rest);
    assert_eq!((status, succeed(&folder, "log s --format json --last 1", "").last()), (Some(0), printed.last()));
    assert_eq!(story(&Live::start(&folder, STORED, &[]).take(2)), "resumed timer", "the wait goes on");
}

/// `tests/stores` holds a store of each format version. They are never written again.
/// This one was stopped in the middle of a `repeat`, a wait and a command.
#[test]
fn version_1_keeps_opening_whole() {
    let folder = depot();
    folder.write("s", std::fs::read(root().join("tests/stores/v1.store")).unwrap());
    folder.write("v1.input", read("tests/stores/v1.input"));
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
    let ship = r#"ship=echo 'send shipped("half")'; echo 'send shipped("whole")'"#;
    let (records, status) = Live::start(&folder, &format!("{STORED} --input v1.input --op"), &[ship]).close();
    assert_eq!(
        (&records[0]["states"], &records[0]["ops"][0]["args"]),
        (&json!(["weighing"]), &json!({"item": "vase", "size": "large"}))
    );
    assert_eq!(
        (story(&records).as_str(), status),
        ("resumed shipped wait tick answer order shipped shipped lookup recalled timer wait", Some(0))
    );
    assert_eq!(fields(&records, "order", "item"), ["lamp"]);
    assert_eq!(
        records.last().unwrap()["values"],
        json!({"ticks": 2, "parcels": ["whole", "half", "whole"], "found": "order of vase"})
    );
}

/// This one has two runs by key: one with an open call and a deferred input, and one with an open question.
#[test]
fn version_2_keeps_opening_whole() {
    let folder = machine(&read("tests/tables/v3.afsm"));
    folder.write("s", std::fs::read(root().join("tests/stores/v2.store")).unwrap());
    let lines = r#"{"reply": "2.0", "value": "R-1", "k": "paying"}
        {"answer": "tip", "value": 20, "confidence": 0.9, "k": "asking"}
        {"wait": "9s"}"#;
    succeed(&folder, "run m.afsm --key k --store s --model none --clock virtual --format json", lines);
    let runs = succeed(&folder, "runs s --format json", "");
    assert_eq!(column(&runs, "values"), json!([{"total": 100, "receipt": ""}, {"total": 350, "receipt": "r-1"}]));
    assert_eq!(column(&runs, "next_deadline"), json!([13.0, 20.0]));
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
}
