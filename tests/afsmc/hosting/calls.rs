//! `call`, carried out by commands, servers, programs and input lines.

use super::http::{Server, mock};
use super::{Live, STORED, machine, story, succeed};
use crate::support::{Folder, column, read};
use afsmc_host::{Definition, Models, Response, Session, Setup, Store};
use serde_json::{Value as Json, json};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

const SHOP: &str = r#"machine m
    event go(item: text = "a"), stop
    op price(item: text) -> 0..=100
    op halt()
    pub var cents = 0
    pub var why = ""
    var item = ""
    state idle { on go -> asking { item = go.item } }
    state asking {
      call price(item) timeout 20s retry 2 backoff 10ms {
        ok(n) -> idle { cents = n }
        else -> idle { why = reason }
      }
      on stop -> idle { do halt() }
      defer go
    }"#;

fn start(folder: &Folder, options: &str, commands: &[&str]) -> Live {
    let more = Vec::from_iter(commands.iter().flat_map(|command| ["--op", command]));
    Live::start(folder, &format!("run m.afsm --format json {options}"), &more)
}

fn tries(records: &[Json]) -> Vec<String> {
    let ops = records.iter().flat_map(|record| record["ops"].as_array().unwrap());
    ops.map(|op| format!("{} {}", op["id"].as_str().unwrap(), op["attempt"])).collect()
}

#[test]
fn what_a_command_prints_is_the_value_and_anything_else_is_a_failed_try() {
    for clock in ["real", "virtual"] {
        let folder = machine(SHOP);
        let price =
            "price=cat >> got; case $(wc -l < got) in *1) exit 1;; *2) echo 101;; *3) echo ' 7';; *) echo seven;; esac";
        let mut run = start(&folder, &format!("--clock {clock}"), &[price]);
        run.send(if clock == "real" { "send go\nsend go" } else { "send go\nwait 1s\nsend go\nwait 1s" });
        let (records, status) = run.close();
        let values = &records.last().unwrap()["values"];
        assert!(
            values["cents"] == 7 && values["why"].as_str().unwrap().contains("not one JSON value") && status == Some(0),
            "{records:?}"
        );
        let got = Vec::from_iter(read(folder.0.path().join("got")).lines().map(|line| line.parse::<Json>().unwrap()));
        assert_eq!(
            (column(&got[..3], "id"), column(&got, "attempt")),
            (json!(["1.0", "1.0", "1.0"]), json!([1, 2, 3, 1, 2, 3]))
        );
    }
}

#[test]
fn leaving_the_state_ends_the_command_and_a_do_does_not_wait_for_it() {
    let folder = machine(SHOP);
    let price = "price=trap 'touch ended; exit' TERM; touch begun; sleep 60 & wait";
    let mut run = start(&folder, "--clock real", &[price, "halt=touch halted"]);
    let await_file = |name: &str| {
        while !folder.0.path().join(name).exists() {
            std::thread::sleep(Duration::from_millis(2));
        }
    };
    run.send("send go");
    await_file("begun");
    run.send("send stop");
    ["halted", "ended"].into_iter().for_each(await_file);
    let (records, status) = run.close();
    assert_eq!(
        (story(&records).as_str(), &records[2]["cancelled"], status),
        ("start go stop", &json!(["1.0"]), Some(0))
    );
}

#[test]
fn calls_run_side_by_side_and_on_the_virtual_clock_reply_in_their_order() {
    let region = |name: &str| format!("state {name} {{ call {name}_op() {{ ok {{ }}; else {{ }} }} }}");
    let folder = machine(&format!(
        "machine m\nop a_op(), b_op(), plain()\nparallel p {{ entry {{ do plain() }}; {}; {} }}",
        region("a"),
        region("b")
    ));
    let waits_for = |op: &str, file: &str| format!("{op}=until [ -e {file} ]; do sleep 0.01; done; touch {op}");
    let (records, status) = start(
        &folder,
        "--clock virtual",
        &[&waits_for("plain", "a_op"), &waits_for("a_op", "b_op"), "b_op=touch b_op"],
    )
    .close();
    let taken = Vec::from_iter(records[1..].iter().map(|record| &record["transitions"][0]["on"]));
    assert_eq!((json!(taken), status), (json!(["a_op.ok", "b_op.ok"]), Some(0)));
}

#[test]
fn a_try_that_has_timed_out_may_still_succeed() {
    let folder = machine(&SHOP.replace("20s retry 2 backoff 10ms", "30ms retry 1 backoff 1h"));
    let mut run = start(&folder, "--clock real", &["price=until [ -e go ]; do sleep 0.01; done; echo 5"]);
    run.send("send go");
    assert_eq!(story(&run.take(3)), "start go timer");
    folder.write("go", "");
    assert_eq!(run.close().0[0]["values"]["cents"], 5);

    let mut hung = start(&folder, "--clock virtual", &["price=sleep 60"]);
    hung.send("send go");
    assert!(hung.close().0[2]["failure"].as_str().unwrap().contains("timed out"));
}

#[test]
fn an_open_call_is_offered_again_to_whoever_carries_it_out() {
    let (folder, definition) = (machine(SHOP), Definition::compile(SHOP, &[]).unwrap());
    let first = folder.afsmc(STORED, "send go(\"vase\")\n{\"reply\": \"1.0\", \"error\": \"busy\"}\nwait 1s");
    assert!(first.err.contains("a reply to `price` (1.0)") && tries(&first.json()) == ["1.0 1", "1.0 2"], "{first:?}");
    assert_eq!(tries(&succeed(&folder, STORED, "")), ["1.0 2"]);
    assert_eq!(succeed(&folder, "runs s --format json", "")[0]["calls"][0]["args"], json!({"item": "vase"}));
    assert!(folder.shell("cp s other").status.success());
    assert_eq!(start(&folder, "--store other", &["price=echo 3"]).close().0[1]["values"]["cents"], 3);

    let open = || {
        let store = Some(Store::open(folder.0.path().join("s"), &definition).unwrap());
        Session::open(&definition, Models::default(), Setup { store, ..Setup::default() }, ()).unwrap()
    };
    let mut session = open();
    assert_eq!(session.take_ops().len(), 1);
    session.close().unwrap();
    let mut session = open();
    let call = session.take_ops().remove(0);
    assert_eq!((session.reply(&call, Ok(9)).unwrap(), session.get::<u8>("cents").unwrap()), (Response::Handled, 9));
    ["go", "stop"].iter().for_each(|event| drop(session.send(event, &[]).unwrap()));
    let call = session.take_ops().remove(0);
    assert!(
        session.take_cancelled() == [call.id()] && matches!(session.reply(&call, Ok(1)).unwrap(), Response::Refused(_))
    );
    drop(session);
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
}

#[test]
fn an_open_call_keeps_its_id_and_its_arguments_across_an_edit_or_is_refused() {
    let failed = "send go(\"vase\")\nreply price error";
    for (input, old, new, expected) in [
        (failed, "retry 2", "retry 5", Ok("1.0 1, 1.0 2, 1.0 3, 1.0 4, 1.0 5, 1.0 6")),
        (failed, "call price(item)", "after 1d -> idle\ncall price(\"other\")", Ok("1.0 1, 1.0 2, 1.0 3")),
        ("send go(\"vase\")", " retry 2 backoff 10ms", "", Ok("1.0 1")),
        (failed, " retry 2 backoff 10ms", "", Err("a try that it no longer has")),
        (failed, "price", "cost", Err("no longer calls it")),
        ("", "state idle {", "state idle { call halt() { ok { }; else { } }\n", Err("would never go out")),
    ] {
        let folder = machine(SHOP);
        succeed(&folder, STORED, input);
        folder.write("m.afsm", SHOP.replace(old, new));
        let output = folder.afsmc(STORED, "wait 1h");
        let Ok(expected) = expected else {
            assert!(
                output.status == 2 && output.err.replace("\n  │", "").contains(expected.unwrap_err()),
                "{output:?}"
            );
            continue;
        };
        assert_eq!(
            (tries(&output.json()).join(", ").as_str(), output.out.contains("other")),
            (expected, false),
            "{output:?}"
        );
        assert_eq!((output.status, folder.afsmc("replay m.afsm --store s", "").status), (0, 0));
    }
}

#[test]
fn among_many_runs_a_reply_names_its_run_and_a_server_s_body_is_the_value() {
    let folder = machine(SHOP);
    let server = Server::start(&folder, &[], None);
    ["a", "b"].iter().for_each(|key| drop(server.json(&format!("POST /runs/{key}"), r#"{"event": "go"}"#)));
    assert_eq!(server.json("POST /runs/b", r#"{"reply": "1.0", "value": 4}"#)["records"][0]["values"]["cents"], 4);
    assert_eq!(server.json("GET /runs/a", "")["calls"][0]["id"], "1.0");
    drop(server);
    let address = mock(|token, _| Some((200, if token == "a/1.0" { "8" } else { "0" }.into())));
    let records = succeed(
        &folder,
        &format!("run m.afsm --key who --store s --clock virtual --format json --op price={address}"),
        "",
    );
    assert_eq!(json!([column(&records, "key"), records[1]["values"]["cents"]]), json!([["a", "a"], 8]));
}

#[test]
fn each_call_takes_effect_once_under_its_id_however_the_run_is_killed_and_replies_are_lost() {
    const ORDERS: usize = 25;
    let folder = machine(
        r#"machine m
        event order(n: int)
        op pay(n: int) -> int
        pub var paid: list<int> = []
        var n = 0
        state idle { on order -> paying { n = order.n } }
        state paying {
          call pay(n) timeout 40ms retry 1000 backoff 0s { ok(receipt) -> idle { paid = paid + [receipt] }; else -> lost }
          defer order
        }
        final lost"#,
    );
    folder.write("in", String::from_iter((0..ORDERS).map(|n| format!("send order({n})\n"))));
    let (effects, random) =
        (Arc::new(Mutex::new(BTreeMap::<String, Json>::new())), Mutex::new(fastrand::Rng::with_seed(1)));
    let ledger = effects.clone();
    let address = mock(move |id, op| {
        let (fate, delay) = random.lock().map(|mut random| (random.usize(..6), random.u64(..70))).unwrap();
        let receipt = (fate > 0)
            .then(|| ledger.lock().unwrap().entry(id.into()).or_insert(op["args"]["n"].clone()).to_string())?;
        std::thread::sleep(Duration::from_millis(delay));
        (fate > 1).then_some((200, receipt))
    });
    let (mut random, mut kills) = (fastrand::Rng::with_seed(2), 0);
    loop {
        let mut run = start(&folder, "--store s --input in --clock real", &[&format!("pay={address}")]);
        run.next();
        std::thread::sleep(Duration::from_millis(random.u64(..100)));
        run.child.kill().unwrap();
        if run.end().1.is_some() {
            break;
        }
        kills += 1;
    }
    let all = Json::from_iter(0..ORDERS);
    assert_eq!(
        succeed(&folder, "runs s --format json", "")[0]["values"]["paid"],
        all,
        "a reply has reached another call"
    );
    let mut effects = Vec::from_iter(effects.lock().unwrap().values().cloned());
    effects.sort_by_key(Json::as_u64);
    assert!(json!(effects) == all && kills > 3, "{effects:?} after {kills} kills");
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
}
