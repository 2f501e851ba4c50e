//! Work that must be neither lost nor misdirected when a run ends, is edited, or goes on with other options.

use super::{Live, STORED, fields, machine, story, succeed};
use crate::support::{Folder, column, read};
use afsmc_host::{Definition, Models, Response, Session, Setup, Store};
use afsmc_runtime::MAX_BACKLOG;
use serde_json::{Value as Json, json};
use std::io::Write;

const PAY: &str = "machine m\nparam limit = 1000\nevent pay(x: 0..=1000)\nop send(x: int)
    on pay if pay.x <= limit { do send(pay.x) }";

/// Each op with its time.
fn ops(records: &[Json]) -> String {
    let ops = records.iter().flat_map(|record| record["ops"].as_array().unwrap().iter().map(move |op| (op, record)));
    Vec::from_iter(
        ops.map(|(op, record)| format!("{}@{}", op["op"].as_str().unwrap(), record["time"].as_f64().unwrap())),
    )
    .join(" ")
}

fn stderr(run: &mut Live) -> String {
    std::io::read_to_string(run.child.stderr.take().unwrap()).unwrap()
}

#[test]
fn no_deadline_passes_to_another_handler() {
    let source = |afters: &str| format!("machine m\nop remind, wipe, log\nstate a {{ {afters} }}");
    for (afters, at_1s, at_10s) in [
        ("after 2h { do wipe }", Some("wipe@3600"), Some("wipe@3600")),
        ("after 1h { do remind }; after 5s { do wipe }", Some("remind@5 wipe@3600"), Some("wipe@3600")),
        ("after 5s { do log }; after 1h { do wipe }", Some("log@5 wipe@3600"), Some("wipe@3600")),
        (
            "after 9s { do log }; after 5s { do remind }; after 2h { do wipe }",
            Some("remind@5 log@10 wipe@3600"),
            Some("log@19 wipe@3600"),
        ),
        ("after 2h { do wipe; do log }", None, None),
        ("after 5s { do wipe; do log }", None, None),
        ("after 6s { do log }; after 1h { do wipe }", None, None),
    ] {
        for (stop, expected) in [("wait 1s", at_1s), ("wait 10s", at_10s)] {
            let folder = machine(&source("after 5s { do remind }; after 1h { do wipe }"));
            succeed(&folder, STORED, stop);
            folder.write("m.afsm", source(afters));
            let output = folder.afsmc(STORED, "wait 3h");
            assert_eq!((output.status == 0).then(|| ops(&output.json())).as_deref(), expected, "{afters}, {stop}");
            if expected.is_none() {
                assert!(output.status == 2 && output.err.contains("timers of `a`"), "{output:?}");
                succeed(&folder, &format!("{STORED} --forget a"), "wait 3h");
            }
            assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0, "{afters}, {stop}");
        }
    }
}

#[test]
fn unfinished_commands_stay_for_a_run_that_has_them() {
    let folder = machine("machine m\nevent go, on_it\nop work()\non go { do work(); do work() }\non on_it { }");
    let bound = |command: &str| Live::start(&folder, &format!("{STORED} --op"), &[&format!("work={command}")]);
    let mut run = bound("echo send on_it; sleep 60");
    run.send("send go");
    run.take(3);
    run.signal("TERM");
    run.end();
    for _ in 0..2 {
        let unbound = folder.afsmc(STORED, "send go");
        assert!(unbound.status == 0 && unbound.err.contains("2 unfinished ops of `work`"), "{unbound:?}");
    }
    assert!(folder.shell("cp s other").status.success());
    assert_eq!(bound("cut -d '\"' -f 4 >> ran").close().1, Some(0));
    assert_eq!(read(folder.0.path().join("ran")), "1.0\n1.1\n");

    let other = STORED.replace("--store s", "--store other");
    succeed(&folder, &format!("{other} --forget work"), "");
    assert_eq!(succeed(&folder, &other, "")[0]["ops"], json!([]));
}

#[test]
fn what_was_set_stands_until_it_is_set_again() {
    let folder = machine(PAY);
    let pays =
        |options: &str| succeed(&folder, &format!("{STORED}{options}"), "send pay(500)")[1]["outcome"] == "handled";
    let options = [" --set limit=10", "", " --set limit=600", "", " --set limit=10", " --forget limit", ""];
    assert_eq!(options.map(pays), [false, false, true, true, false, true, true]);
    assert_eq!([pays(" --set limit=10"), folder.afsmc("replay m.afsm --store s", "").status == 0], [false, true]);

    assert_eq!(folder.afsmc("build m.afsm -o m.table", "").status, 0);
    folder.write("renamed.afsm", PAY.replace("limit", "most"));
    for (file, flaw) in [("m.table", "built table has 1000"), ("renamed.afsm", "`limit` was set, and is gone")] {
        let output = folder.afsmc(&STORED.replace("m.afsm", file), "send pay(500)");
        assert!(output.status == 2 && output.err.replace("\n  │", "").contains(flaw), "{output:?}");
    }

    let definition = Definition::compile(PAY, &[]).unwrap();
    let store = Some(Store::open(folder.0.path().join("s"), &definition).unwrap());
    let mut session = Session::open(&definition, Models::default(), Setup { store, ..Setup::default() }, ()).unwrap();
    assert!(matches!(session.send("pay", &[&500]).unwrap(), Response::Refused(_)));
}

#[test]
fn every_line_that_was_read_from_a_pipe_is_stored() {
    for (input, signal) in [("--input fifo", "TERM"), ("--input fifo", "KILL"), ("--input -", "INT")] {
        let folder = machine("machine m\nevent job(n: int), on_it\nop work()\non job { do work() }\non on_it { }");
        let lines = String::from_iter((0..200).map(|n| format!("send job({n})\n")));
        assert!(folder.shell("mkfifo fifo").status.success());
        let mut run = Live::start(&folder, &format!("{STORED} {input} --op"), &["work=echo send on_it; sleep 5"]);
        let mut fifo = input.contains("fifo").then(|| std::fs::File::create(folder.0.path().join("fifo")).unwrap());
        match &mut fifo {
            Some(fifo) => fifo.write_all(lines.as_bytes()).unwrap(),
            None => run.child.stdin.as_ref().unwrap().write_all(lines.as_bytes()).unwrap(),
        }
        assert_eq!(story(&run.take(3)), "start job on_it");
        run.signal(signal);
        run.end();
        assert!(signal == "KILL" || stderr(&mut run).contains("keeps 199 unread lines"));
        succeed(&folder, STORED, "send job(200)");
        assert_eq!(fields(&succeed(&folder, "log s --format json", ""), "job", "n"), Vec::from_iter(0..=200));
        assert_eq!(story(&succeed(&folder, STORED, "")), "resumed");
    }
}

#[test]
fn a_run_with_commands_waits_for_its_timers_and_any_other_names_them() {
    let folder = machine(
        "machine m\nevent job, ok\nop send()\nstate idle { on job -> sending }
        state sending { entry { do send() }; on ok -> idle; on error -> pause }\nstate pause { after 200ms -> sending }",
    );
    let mut run = Live::start(
        &folder,
        "run m.afsm --format json --op",
        &["send=mkdir tried 2> /dev/null && exit 1; echo send ok"],
    );
    run.send("send job");
    let (records, status) = run.close();
    assert_eq!((story(&records).as_str(), status), ("start job error timer ok", Some(0)));

    let waiting = machine("machine m\nop o()\nstate s { after 1h { do o() } }");
    let mut run = Live::start(&waiting, "run m.afsm --format json --op o=true", &[]);
    run.child.stdin = None;
    let mut notice = String::new();
    std::io::BufRead::read_line(&mut std::io::BufReader::new(run.child.stderr.take().unwrap()), &mut notice).unwrap();
    assert!(notice.contains("goes on while a timer is pending"), "{notice}");
    assert!(waiting.afsmc("run m.afsm --clock virtual", "wait 15m").err.contains("`after 1h` in `s`, due in 45m"));
}

#[test]
fn the_reader_waits_while_a_timer_can_make_room() {
    let source = "machine m\nevent x, full\nstate filling { defer x; on full -> busy }
        state idle { on x -> busy }\nstate busy { defer x; after 1ms -> idle }";
    let lines = |more: usize| {
        ["{\"event\": \"x\"}\n".repeat(MAX_BACKLOG - 1), "send full\n".into(), "{\"event\": \"x\"}\n".repeat(more)]
            .concat()
    };
    let paced = machine(source).afsmc("run m.afsm --format chat", &lines(500));
    assert!(paced.status == 0 && !paced.err.contains("fault"), "{}", paced.err);
    let hopeless = machine(&source.replace("1ms -> idle", "1ms -> busy")).afsmc("run m.afsm --format chat", &lines(3));
    assert!(hopeless.status == 1 && hopeless.err.contains("2 faults"), "{}", hopeless.err);
}

#[test]
fn what_is_left_unread_is_named_and_a_finished_store_refuses_input() {
    let folder = machine("machine m\nevent go\nstate s { on go -> f }\nfinal f");
    folder.write("in", "send go\n\nsend go\nsend go");
    for (arguments, input) in [("run m.afsm --input in", ""), (STORED, "send go\n\nsend go\n")] {
        let output = folder.afsmc(arguments, input);
        assert!(output.status == 0 && output.err.contains("left unread from line 3 on"), "{output:?}");
    }
    let late = folder.afsmc(&format!("{STORED} --input in"), "");
    assert_eq!(
        (column(&late.json(), "outcome"), late.status),
        (json!(["resumed", "refused", "refused", "refused"]), 1)
    );
    assert!(late.err.contains("refused 3 lines"), "{late:?}");
    assert_eq!(folder.shell(&format!("echo send go > one; cat one | afsmc {STORED}")).status.code(), Some(1));
    assert_eq!(story(&succeed(&folder, STORED, "")), "resumed");
}

#[test]
fn an_events_pipe_that_is_left_after_a_pause_is_named() {
    let folder = machine("machine m\nevent a\non a { }");
    assert!(folder.shell("mkfifo fifo").status.success());
    let mut run = Live::start(&folder, "run m.afsm --events fifo --format json", &[]);
    let _writer = std::fs::File::create(folder.0.path().join("fifo")).unwrap();
    assert_eq!(run.close().1, Some(0));
    assert!(stderr(&mut run).contains("`--events` was still being written"));
}

#[test]
fn a_store_has_one_name() {
    let folder = machine(PAY);
    let is_refused = |name: &str| {
        let output = folder.afsmc(&STORED.replace("--store s", &format!("--store {name}")), "send pay(1)");
        output.status == 2 && output.out.is_empty() && output.err.contains("another name")
    };
    let mut run = Live::start(&folder, STORED, &[]);
    run.send("send pay(1)");
    let printed = run.take(2);
    assert!(folder.shell("ln s link").status.success() && is_refused("link"));
    drop(run);
    assert!(folder.shell("rm link; mv s moved").status.success() && is_refused("moved"), "its log was left behind");
    assert!(folder.shell("mv s-wal moved-wal").status.success());
    assert_eq!(succeed(&folder, "log moved --format json", ""), printed);
    assert!(!is_refused("moved"));
}

#[test]
fn a_held_up_run_fires_each_timer_at_its_own_deadline() {
    let folder: Folder = machine(
        "machine m\nstate p { after 300ms -> bad; state a { after 100ms -> b }; state b { after 100ms -> ok } }
        final ok\nfinal bad",
    );
    let mut run = Live::start(&folder, "run m.afsm --format json", &[]);
    let mut records = run.take(1);
    run.signal("STOP");
    std::thread::sleep(std::time::Duration::from_millis(400));
    run.signal("CONT");
    records.extend(run.end().0);
    assert_eq!((column(&records, "time"), &records[2]["states"]), (json!([0.0, 0.1, 0.2]), &json!(["ok"])));
}

#[test]
fn a_timer_whose_step_faults_ends_the_run_and_stays_due_for_a_mended_machine() {
    let source = read("tests/faults/watchdog.afsm");
    let folder = machine(&source);
    folder.write("in", "wait 4s\nsend fix\nwait 1h");
    let run = format!("{STORED} --input in");
    for (arguments, expected) in
        [("run m.afsm --input in --format json", "start timer wait"), (&run, "start timer"), (&run, "resumed")]
    {
        let output = folder.afsmc(arguments, "");
        assert_eq!((story(&output.json()).as_str(), output.status), (expected, 1));
        assert!(
            output.err.contains("`after 3s` in `ok` stays due") && output.err.contains("from line 2 on"),
            "{output:?}"
        );
    }
    folder.write("m.afsm", source.replace("invariant", "// invariant"));
    let records = succeed(&folder, &run, "");
    assert_eq!(
        (story(&records).as_str(), column(&records, "time")),
        ("resumed timer wait fix wait", json!([3.0, 3.0, 4.0, 4.0, 3604.0]))
    );
    assert_eq!(
        (&records[4]["states"], folder.afsmc("replay m.afsm --store s", "").status),
        (&json!(["lost", "fixed"]), 0)
    );
}

#[test]
fn after_an_edit_the_properties_are_proved_from_where_the_run_stands() {
    let (before, after) = (read("tests/faults/bound-before.afsm"), read("tests/faults/bound-after.afsm"));
    let with_param = before.replace("5", "most").replace("pub var", "param most = 5\npub var");
    let faulty = after.replace("recoverable back: in a", "var small: 0..=2 = 0\nevent copy\non copy { small = n }");
    for (old, new, options, flaw) in [
        (&before, &after, "", "`recoverable back` is refuted"),
        (&with_param, &with_param, " --set most=2", "`recoverable back` is refuted"),
        (&before, &faulty, "", "stays in its range is refuted"),
    ] {
        for (adds, status) in [(4, 2), (2, 0)] {
            let folder = machine(old);
            succeed(&folder, STORED, &"send add\n".repeat(adds));
            folder.write("m.afsm", new);
            assert_eq!(folder.afsmc(&format!("check m.afsm{options}"), "").status, 0);
            let output = folder.afsmc(&format!("{STORED}{options}"), "send go");
            assert!(
                output.status == status && output.err.replace("\n  │", "").contains(flaw) == (status == 2),
                "{output:?}"
            );
            assert!(!output.err.contains("unproved"), "{output:?}");
        }
    }
}

#[test]
fn what_is_not_proved_from_there_is_said() {
    let source = "machine m\nevent go(a: 1..=100000, b: 1..=100000)\nvar n: 0..=1 = 0\non go { }";
    let folder = machine(source);
    succeed(&folder, STORED, "");
    folder.write("m.afsm", format!("{source}\ninvariant root: got go implies go.a * go.a != 2 * go.b * go.b"));
    let output = folder.afsmc(STORED, "send go(1, 1)");
    assert!(
        output.status == 0 && output.err.contains("unproved: from where the run stands, `invariant root`"),
        "{output:?}"
    );
}

#[test]
fn a_built_table_is_proved_too() {
    let folder = Folder::with(&[]);
    for (limit, is_proved) in [(1_000, true), (10, false)] {
        let definition =
            Definition::compile(&format!("{PAY}\ninvariant small: got pay implies pay.x <= {limit}"), &[]).unwrap();
        folder.write("m.table", definition.table().to_built().unwrap());
        let proof = Definition::open(folder.0.path().join("m.table"), &[]).unwrap().prove();
        assert_eq!(
            proof.err().map(|flaw| flaw.to_string().contains("`invariant small` is refuted")),
            (!is_proved).then_some(true)
        );
    }
}
