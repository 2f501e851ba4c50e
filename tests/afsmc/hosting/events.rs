//! `--events`, the second stream.

use super::{Live, fields, machine, story, succeed};
use crate::support::{Folder, column};
use afsmc_runtime::MAX_BACKLOG;
use serde_json::json;
use std::io::Write;

const TWO: &str = "machine m\nevent a(n: int = 0)\nevent b(n: int = 0)\non a, b { }";

fn with_fifo(source: &str) -> Folder {
    let folder = machine(source);
    assert!(folder.shell("mkfifo fifo").status.success());
    folder
}

#[test]
fn on_the_virtual_clock_files_take_turns_and_each_waits_by_itself() {
    let folder = machine(TWO);
    folder.write("in", "send a(1)\nsend a(2)\nsend a(3)\nwait 2s\nsend a(4)");
    folder.write(
        "ev",
        "{\"event\": \"b\"}\n{\"wait\": \"1s\"}\n{\"event\": \"b\"}\n{\"wait\": \"2s\"}\n{\"event\": \"b\"}",
    );
    let records = succeed(&folder, "run m.afsm --input in --events ev --format json", "");
    assert_eq!(story(&records), "start a b a a wait b wait a wait b");
    assert_eq!(column(&records, "time"), json!([0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 2.0, 2.0, 3.0, 3.0]));
    assert_eq!(
        (&records[6]["stream"], &records[6]["line"], records[8].get("stream")),
        (&json!("events"), &json!(3), None)
    );
}

#[test]
fn a_fifo_blocks_nothing_and_its_writers_come_and_go() {
    for clock in ["real", "virtual"] {
        let folder = with_fifo(TWO);
        let mut run = Live::start(&folder, &format!("run m.afsm --events fifo --format json --clock {clock}"), &[]);
        run.send("send a");
        assert_eq!(story(&run.take(2)), "start a");
        for number in 0..3 {
            folder.write("fifo", format!(r#"{{"event": "b", "n": {number}}}"#));
            assert_eq!(fields(&run.take(1), "b", "n"), [number]);
        }
        let mut lingering = std::fs::File::create(folder.0.path().join("fifo")).unwrap();
        writeln!(lingering, r#"{{"event": "b"}}"#).unwrap();
        let (records, status) = run.close();
        assert_eq!((story(&records).as_str(), status), ("b", Some(0)));
    }
}

#[test]
fn a_flood_of_events_starves_neither_the_input_nor_a_timer() {
    let folder = with_fifo(&format!("{TWO}\nstate s {{ on a -> t }}\nstate t {{ after 5ms -> f }}\nfinal f"));
    let mut run = Live::start(&folder, "run m.afsm --events fifo --format json", &[]);
    let mut fifo = std::fs::File::create(folder.0.path().join("fifo")).unwrap();
    std::thread::spawn(move || while fifo.write_all("{\"event\": \"b\"}\n".repeat(200).as_bytes()).is_ok() {});
    run.take(100);
    run.send("send a");
    let (records, status) = run.end();
    assert_eq!((&records.last().unwrap()["states"], status), (&json!(["f"]), Some(0)));
}

#[test]
fn a_full_backlog_holds_back_only_its_own_stream_while_an_op_is_at_work() {
    let source = "machine m\nevent a, b, free\nop slow()\nstate s { entry { do slow() }; defer a; on b { }; on free -> t }\nstate t { on a { } }";
    let folder = with_fifo(source);
    folder.write("in", "{\"event\": \"a\"}\n".repeat(MAX_BACKLOG + 2));
    let script = r#"afsmc run m.afsm --input in --clock real --events fifo --format json \
            --op 'slow=until [ -e go ]; do sleep 0.01; done; echo send free' |
        { grep -m 1 -q '"step":100000,'; echo '{"event": "b"}' > fifo; grep -m 1 -c '"event":"b"'; touch go; tail -n 1; }"#;
    let output = folder.shell(script);
    let (out, err) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(out.starts_with("1\n{\"step\":200004,\"line\":100002") && !err.contains("fault"), "{out}{err}");
}
