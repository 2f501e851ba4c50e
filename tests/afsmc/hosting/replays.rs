//! `afsmc replay` and `afsmc log`.

use super::{STORED, depot, machine, succeed};
use crate::support::read;
use afsmc_host::{Answering, Definition, Models, Session, Setup, Store, StoreReader};
use serde_json::json;

const INPUT: &str = "send order(\"vase\")\nsend order(\"cup\")\nanswer fragile yes 0.85\nwait 2s\nsend lookup(\"vase\")
    {\"event\": \"reset\"}\nexpect ticks == 1\nanswer fragile error\nanswer fragile no 1\nsend tick";

#[test]
fn replay_shows_the_first_step_that_differs_and_does_nothing() {
    let (folder, source) = (depot(), read("tests/stores/v1.afsm"));
    folder.afsmc(&format!("{STORED} --op ship=false"), INPUT);
    let stored = std::fs::read(folder.0.path().join("s")).unwrap();
    for (old, new, step, field) in [
        ("pub var ticks", "event unused\npub var more = 0\npub var ticks", 17, None),
        ("yes ->", "yes >= 0.9 ->", 3, Some("fallback")),
        ("1.5s", "1s", 4, Some("time")),
        ("1.5s", "9s", 4, None),
        ("\"order of", "\"an order of", 1, Some("ops")),
        ("hurry\n", "hurry, reset\n", 10, Some("outcome")),
        ("ticks + 1", "ticks + 2", 16, Some("values")),
    ] {
        folder.write("m.afsm", source.replacen(old, new, 1));
        let output = folder.afsmc("replay m.afsm --store s --format json", "");
        let replay = &output.json()[0];
        assert_eq!((&replay["same_steps"], &replay["difference"]["fields"][0]), (&json!(step), &json!(field)), "{new}");
        assert_eq!(output.status, i32::from(step < 17));
    }
    folder.write("m.afsm", source.replace("yes ->", "yes >= 0.9 ->"));
    insta::assert_snapshot!(folder.afsmc("replay m.afsm --store s", "").out);
    assert!(std::fs::read(folder.0.path().join("s")).unwrap() == stored);
}

#[test]
fn log_draws_every_kind_of_step() {
    let folder = depot();
    folder.afsmc(&format!("{STORED} --op ship=false"), INPUT);
    insta::assert_snapshot!(folder.afsmc("log s", "").out);
    assert_eq!(succeed(&folder, "log s --from 99 --format json", "").len(), 0);
}

#[test]
fn a_stale_answer_replays_as_stale() {
    let source = "machine m\nevent again\nprobe p() { ask \"?\"; choice x \"\"; choice y \"\" }
        state s { decide p() { else -> f }; on again -> s }\nfinal f";
    let (folder, definition) = (machine(source), Definition::compile(source, &[]).unwrap());
    let (path, (gate, opened)) = (folder.0.path().join("s"), std::sync::mpsc::channel::<()>());
    let models = Models::from_fn(definition.table(), move |question| {
        Ok(opened.recv().map_or_else(|_| question.choose("x", 1.0), |()| unreachable!()))
    });
    let setup =
        Setup { answering: Answering::InBackground, root: None, store: Some(Store::open(&path, &definition).unwrap()) };
    let mut session = Session::open(&definition, models, setup, ()).unwrap();
    session.send("again", &[]).unwrap();
    drop(gate);
    session.await_answers().unwrap();

    drop(session);
    let reader = StoreReader::open(&path).unwrap();
    assert_eq!(Vec::from_iter(reader.steps(2).map(|step| step.unwrap().outcome)), ["refused", "handled"]);
    let replay = reader.replay(&definition).unwrap();
    assert!(replay.same_steps == 4 && replay.difference.is_none(), "{replay:?}");
}
