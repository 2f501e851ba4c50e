//! `--op`: ops that run commands.

use super::{Live, fields, machine, story};
use crate::support::{Folder, read, root};
use serde_json::{Value as Json, json};

const WORKER: &str = r#"machine m
    event go(text: text = "")
    event reply(n: int = 0)
    op work(text: text)
    state s { on go -> t { do work(go.text) } }
    state t { after 10ms -> s; on go { do work(go.text) } }
    on reply, error { }"#;

fn start(folder: &Folder, options: &str, command: &str) -> Live {
    Live::start(folder, &format!("run m.afsm --format json {options} --op"), &[&format!("work={command}")])
}

fn run(folder: &Folder, options: &str, command: &str, input: &str) -> (Vec<Json>, Option<i32>) {
    folder.write("in", input);
    start(folder, &format!("--input in{options}"), command).close()
}

#[test]
fn a_command_gets_the_op_as_data_and_its_lines_come_before_the_next() {
    let (folder, text) = (machine(WORKER), "$(touch injected); `touch injected` '\"\n");
    let input = format!("{}\nsend go", json!({"event": "go", "text": text}));
    let (records, status) =
        run(&folder, "", r#"cat >> got; echo '{"event": "reply"}'; printf 'send reply(2)'"#, &input);
    assert_eq!((story(&records).as_str(), status), ("start go reply reply go reply reply", Some(0)));
    let got: Vec<Json> = read(folder.0.path().join("got")).lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(got, [json!({"id": "1.0", "op": "work", "args": {"text": text}}), records[4]["ops"][0].clone()]);
    assert_eq!((&records[6]["line"], &records[6]["reply_to"]), (&json!(2), &json!("4.0")));
    assert!(!folder.0.path().join("injected").exists());
}

#[test]
fn every_way_to_fail_gives_error_after_the_lines_that_came() {
    for (command, cause) in [
        ("exit 3", "exited with status 3"),
        ("no-such-program 2> /dev/null", "exited with status 127"),
        ("kill -9 $$", "was ended by signal 9"),
        ("sleep 60 & wait", "timed out after 1s"),
    ] {
        let (records, _) = run(&machine(WORKER), " --op-timeout 1", &format!("echo send reply; {command}"), "send go");
        assert_eq!(story(&records), "start go reply error");
        assert_eq!(fields(&records, "error", "reason"), [format!("`work` failed: its command {cause}")]);
    }
}

#[test]
fn a_command_may_leave_its_input_unread_print_junk_or_leave_a_process_behind() {
    let large = json!({"event": "go", "text": "x".repeat(300_000)}).to_string();
    let (records, status) =
        run(&machine(WORKER), "", "yes '{\"event\": \"reply\"}' | head -n 9000; echo '['; sleep 3 &", &large);
    assert_eq!((fields(&records, "reply", "n").len(), status), (9_000, Some(1)));
    assert_eq!(story(&records[9_002..]), "unreadable error");
}

#[test]
fn on_the_real_clock_timers_and_events_go_on_and_commands_run_one_at_a_time() {
    let folder = machine(WORKER);
    let mut run = start(
        &folder,
        "--clock real",
        "mkdir lock && until [ -e go ]; do sleep 0.01; done; rmdir lock; echo send reply",
    );
    run.send("send go");
    assert_eq!(story(&run.take(3)), "start go timer");
    run.send("send go");
    assert_eq!(story(&run.take(2)), "go timer");
    folder.write("go", "");
    let (records, status) = run.close();
    assert_eq!((crate::support::column(&records, "reply_to"), status), (json!(["1.0", "3.0"]), Some(0)));
}

#[test]
fn the_ops_of_a_final_state_are_carried_out() {
    for clock in ["real", "virtual"] {
        let folder = machine("machine m\nop work()\nfinal f { entry { do work(); do work() } }");
        assert_eq!(start(&folder, &format!("--clock {clock}"), "echo x >> ran").end().1, Some(0));
        assert_eq!(read(folder.0.path().join("ran")), "x\nx\n");
    }
}

#[test]
fn an_unfinished_op_runs_again_under_its_id_and_its_replies_count_once() {
    for signal in ["INT", "TERM"] {
        let folder = machine("machine m\nevent go, reply, last\nop work()\non go { do work() }\non reply, last { }");
        let command = "cat >> got; echo send reply; [ -e again ] || sleep 60; echo send last";
        let mut run = start(&folder, "--store s", command);
        run.send("send go");
        assert_eq!(story(&run.take(3)), "start go reply");
        run.signal(signal);
        assert_eq!(run.end(), (vec![], Some(0)));
        folder.write("again", "");
        let (records, _) = start(&folder, "--store s", command).close();
        assert_eq!((story(&records).as_str(), &records[0]["ops"][0]["id"]), ("resumed last", &json!("1.0")));
        assert_eq!(read(folder.0.path().join("got")), "{\"id\":\"1.0\",\"op\":\"work\",\"args\":{}}\n".repeat(2));
        assert_eq!(start(&folder, "--store s", command).close().0[0]["ops"], json!([]));
    }
}

#[test]
fn a_binding_must_name_an_op() {
    let output = machine(WORKER).afsmc("run m.afsm --op wrok=true --store s", "");
    assert!(output.status == 2 && output.err.contains("no op `wrok`") && output.err.contains("work"), "{output:?}");
}

#[test]
#[ignore = "needs jq and tar"]
fn the_backup_example_packs_a_folder_and_reports_one_that_is_missing() {
    let folder = machine(&read("examples/backup.afsm"));
    folder.write("docs/a", "text");
    folder.write("in", "send backup(\"docs\")\nsend backup(\"missing\")\nwait 1m");
    let binding = format!("pack='{}'", root().join("examples/backup.sh").display());
    let (records, _) = Live::start(&folder, "run m.afsm --input in --format json --op", &[&binding]).close();
    assert_eq!(story(&records), "start backup packed backup error timer error timer error wait");
    assert_eq!(records[8]["ops"][0]["op"], "alert");
    assert_eq!(folder.shell("ls backup-*; tar -tzf backup-1.0.tar.gz").stdout, b"backup-1.0.tar.gz\ndocs/\ndocs/a\n");
}
