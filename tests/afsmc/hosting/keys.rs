//! `run --key`, and the commands on a store of many runs.

use super::{Live, STORED, depot, machine, story, succeed};
use crate::support::{Folder, column, read};
use afsmc_host::{
    Cancel, Clock, Completion, Definition, Models, OpRequest, Record, Run, Sink, Source, Store, StoreReader,
};
use serde_json::{Value as Json, json};

const KEYED: &str = "run m.afsm --key who --model none --clock virtual --format json --store s";
pub(super) const DESK: &str = r#"machine desk
    use std
    event say(text: text), find(text: text), bye
    op remind(after: int)
    pub var said = 0
    state open {
      on say -> open { said = said + 1; do note(say.text); do edit_cell("last", say.text) }
      on find { do recall(find.text) }
      on recalled { }
      on bye -> closed
      after 1h -> quiet { do remind(said) }
    }
    state quiet { on say -> open { said = said + 1 } }
    final closed"#;

fn say(who: &str, text: &str) -> String {
    json!({"event": "say", "who": who, "text": text}).to_string() + "\n"
}

struct Records(Vec<Json>);

impl Sink for Records {
    fn record(&mut self, record: &Record<'_>) -> std::io::Result<()> {
        self.0.push(serde_json::to_value(record)?);
        Ok(())
    }
}

/// Runs the depot with a model and a `ship` that fails for some items.
fn run_depot(definition: &Definition, input: Source, prepare: impl FnOnce(&mut Run<'_>)) -> Vec<Json> {
    let models = Models::from_fn(definition.table(), |question| {
        Ok(question.choose(if question.args[0].len() % 2 == 0 { "yes" } else { "no" }, 0.9))
    });
    let mut run = Run::new(definition, Clock::Virtual, None).unwrap();
    let ship = |request: OpRequest, completion: Completion| {
        let fails = request.op.args.get("item").unwrap().as_str().unwrap().ends_with('7');
        std::thread::spawn(move || completion.finish(if fails { Err("lost".into()) } else { Ok(Json::Null) }));
        Cancel::default()
    };
    run.bind_executor("ship", ship).unwrap();
    prepare(&mut run);
    let mut records = Records(Vec::new());
    run.execute_on(models, input, &mut records).1.unwrap();
    records.0
}

/// Without what a wait's own record changes in a lone run, and without timings.
fn comparable(records: impl Iterator<Item = Json>) -> Vec<Json> {
    let tidy = |mut record: Json| {
        record["ops"].as_array_mut().unwrap().iter_mut().for_each(|op| op["id"] = Json::Null);
        record["input"]
            .as_object_mut()
            .into_iter()
            .for_each(|input| input.retain(|name, _| !["ms", "unreadable"].contains(&name.as_str())));
        record.as_object_mut().unwrap().retain(|name, _| !["key", "step", "reply_to"].contains(&name.as_str()));
        record
    };
    records.filter(|record| record["input"].get("wait").is_none()).map(tidy).collect()
}

#[test]
fn keyed_runs_give_the_same_records_as_lone_ones_across_evictions_and_restarts() {
    const KEYS: usize = 7;
    let definition = Definition::compile(&read("tests/stores/v1.afsm"), &[]).unwrap();
    for seed in 0..6 {
        let (mut random, folder) = (fastrand::Rng::with_seed(seed), Folder::with(&[]));
        let line = |number: usize| {
            let line = match random.usize(..12) {
                0..=3 => json!({"event": "order", "item": format!("thing{number}")}),
                4 => json!({"event": "lookup", "item": format!("order thing{}", random.usize(..=number))}),
                5 => json!({"event": "order", "item": 5}),
                6 | 7 => {
                    return (None, json!({"wait": format!("{}ms", random.choice([400, 1_500, 1_300_000]).unwrap())}));
                }
                _ => json!({"event": random.choice(["tick", "close", "open", "open", "hurry"])}),
            };
            (Some(random.usize(..KEYS)), line)
        };
        let lines = Vec::from_iter((0..300).map(line));
        let keyed_line = |(key, line): &(Option<usize>, Json)| {
            let mut line = line.clone();
            key.iter().for_each(|&key| line["who"] = key.into());
            format!("{line}\n")
        };
        let (mut keyed, path) = (Vec::new(), folder.0.path().join("s"));
        for end in [37, 38, 150, 151, 260, 300] {
            folder.write("in", String::from_iter(lines[..end].iter().map(keyed_line)));
            keyed.extend(run_depot(&definition, Source::input(folder.0.path().join("in")).unwrap(), |run| {
                run.set_key_field("who").unwrap();
                run.set_resident_runs(seed as usize % 3);
                run.set_store(Store::open(&path, &definition).unwrap());
            }));
        }
        for key in 0..KEYS {
            let first = lines.iter().position(|(own, _)| *own == Some(key)).unwrap();
            let is_own = |number: usize, own: &Option<usize>| number >= first && own.is_none_or(|own| own == key);
            let alone = lines
                .iter()
                .enumerate()
                .map(|(number, (own, line))| if is_own(number, own) { format!("{line}\n") } else { "\n".into() });
            let alone = run_depot(&definition, Source::reader(std::io::Cursor::new(String::from_iter(alone))), |_| {});
            let own = Vec::from_iter(keyed.iter().filter(|record| record["key"] == format!("{key}").as_str()).cloned());
            assert_eq!(column(&own, "step"), Json::from_iter(0..own.len()));
            let (own, alone) = (comparable(own.into_iter()), comparable(alone.into_iter()));
            own.iter().zip(&alone).for_each(|(own, alone)| assert_eq!(own, alone, "seed {seed}, key {key}"));
            assert!(own.len() == alone.len() && own.len() > 30);
        }
        let replay = StoreReader::open(&path).unwrap().replay(&definition).unwrap();
        assert_eq!((replay.same_runs, replay.same_steps), (Some(KEYS as u64), keyed.len() as u64), "{replay:?}");
    }
}

#[test]
fn timers_fire_in_the_order_of_their_deadlines_in_runs_on_disk_too() {
    let folder = machine(
        "machine m\nevent set(d: duration)\nvar d = 1s\nstate a { on set -> b { d = set.d } }\nstate b { after d -> a }",
    );
    let mut random = fastrand::Rng::with_seed(1);
    let mut seconds = Vec::from_iter((0..3_000).map(|key| (1 + random.usize(..40), key)));
    let set = |&(seconds, key): &(usize, usize)| {
        format!("{}\n", json!({"event": "set", "d": format!("{seconds}s"), "who": key}))
    };
    succeed(&folder, KEYED, &String::from_iter(seconds.iter().map(set)));
    let records = [succeed(&folder, KEYED, "wait 20s"), succeed(&folder, KEYED, r#"{"wait": "1m"}"#)].concat();
    seconds.sort();
    let fired = records
        .iter()
        .filter(|record| record["input"].get("timer").is_some())
        .map(|record| json!([record["time"], record["key"]]));
    assert_eq!(
        Vec::from_iter(fired),
        Vec::from_iter(seconds.iter().map(|(seconds, key)| json!([*seconds as f64, key.to_string()])))
    );
    assert_eq!(records.len(), 3_002);
}

#[test]
fn every_line_has_a_record_and_only_an_event_with_a_key_starts_a_run() {
    let folder = machine("machine m\nevent go, named(who: text)\nstate s { on named { }; on go -> f }\nfinal f");
    let lines = r#"{"event": "go"}
        {"event": "go", "who": 1.5}
        {"event": "go", "who": ""}
        send go
        {"answer": "p", "who": "new"}
        {"event": "named", "who": "a'; DROP TABLE runs; --"}
        {"event": "go", "who": 42}
        wait 2s
        {"event": "go", "who": "42"}
        {"event": "gone", "who": 42}"#;
    let output = folder.afsmc(KEYED, lines);
    let brief = output
        .json()
        .into_iter()
        .map(|record| format!("{} {} {}", record["line"], record["key"], record["outcome"].as_str().unwrap()));
    let expected = r#"1 null invalid, 2 null invalid, 3 null invalid, 4 null invalid, 5 null invalid, 0 "a'; DROP TABLE runs; --" handled, 6 "a'; DROP TABLE runs; --" handled, 0 "42" handled, 7 "42" handled, 8 null handled, 9 "42" refused, 10 "42" invalid"#;
    assert_eq!((Vec::from_iter(brief).join(", ").as_str(), output.status), (expected, 1));
    assert_eq!(folder.afsmc("log s --format json", "").out, output.out);
    insta::assert_snapshot!(
        folder.afsmc("run m.afsm --key who --clock virtual", lines).out + &folder.afsmc("runs s", "").out
    );
}

#[test]
fn a_slow_command_holds_up_no_other_key_and_its_own_lines_survive_a_kill() {
    let folder = machine("machine m\nevent go, done_it\nop work()\non go { do work() }\non done_it { }");
    let work = r#"work=read -r op; case $op in '{"key":"slow"'*) until [ -e go ]; do sleep 0.01; done; esac; echo send done_it"#;
    folder.write(
        "in",
        String::from_iter(
            ["slow", "slow", "quick", "quick"].map(|who| format!("{}\n", json!({"event": "go", "who": who}))),
        ),
    );
    let start = || Live::start(&folder, &format!("{KEYED} --input in --op"), &[work]);
    let records = start().take(7);
    assert_eq!((story(&records[2..]).as_str(), &records[6]["key"]), ("start go done_it go done_it", &json!("quick")));
    folder.write("go", "");
    assert_eq!(start().close().1, Some(0));
    assert_eq!(story(&succeed(&folder, "log s --key slow --format json", "")), "start go done_it go done_it");
}

#[test]
fn runs_are_listed_by_state_and_by_idleness() {
    let folder = machine(DESK);
    succeed(
        &folder,
        KEYED,
        &[
            say("b", "one"),
            "wait 2h\n".into(),
            say("a", "two"),
            say("c", "three"),
            "wait 10m\n".into(),
            say("c", "four"),
        ]
        .concat(),
    );
    let keys = |options: &str| column(&succeed(&folder, &format!("runs s --format json{options}"), ""), "key");
    assert_eq!(
        [keys(""), keys(" --in open"), keys(" --idle 5m"), keys(" --idle 5m --in open")],
        [json!(["a", "b", "c"]), json!(["a", "c"]), json!(["a", "b"]), json!(["a"])]
    );
    let a = &succeed(&folder, "runs s --format json", "")[0];
    assert_eq!(
        json!([a["states"], a["values"], a["next_deadline"], a["time"], a["last_moved"]]),
        json!([["open"], {"said": 1}, 3600.0, 600.0, 0.0])
    );
    assert!(folder.afsmc("runs s --in opne", "").err.contains("no state `opne`"));

    let lone = depot();
    succeed(&lone, STORED, "send order(\"vase\")");
    let run = &succeed(&lone, "runs s --format json", "")[0];
    assert_eq!(json!([run["key"], run["questions"]]), json!([null, [{"probe": "fragile", "args": {"item": "vase"}}]]));
    lone.write("s", std::fs::read(crate::support::root().join("tests/stores/v1.store")).unwrap());
    assert_eq!(succeed(&lone, "runs s --format json --in trading", "")[0]["states"], json!(["weighing"]));
    for (folder, arguments, flaw) in [
        (&lone, KEYED, "a lone run"),
        (&lone, "erase s --key a", "a lone run"),
        (&folder, STORED, "many runs"),
        (&folder, "log s --key d", "no run"),
    ] {
        let output = folder.afsmc(arguments, "");
        assert!(output.status == 2 && output.err.contains(flaw), "{output:?}");
    }
}

#[test]
fn each_run_has_its_own_notes_and_erasing_it_leaves_none_of_its_texts() {
    let folder = machine(DESK);
    let others = String::from_iter((0..300).map(|key| say(&format!("other{}", key % 60), "a plain word")));
    let bye = format!("{}\n", json!({"event": "bye", "who": "old"}));
    let input = [
        say("zebedee", "xylophone one"),
        others.clone(),
        say("zebedee", "xylophone two"),
        say("old", "quagga"),
        bye,
        others,
    ]
    .concat();
    succeed(&folder, KEYED, &input);
    let finds = |who: &str| {
        let records = succeed(&folder, KEYED, &json!({"event": "find", "who": who, "text": "one two"}).to_string());
        records.last().unwrap()["input"]["text"].as_str().unwrap().lines().count()
    };
    assert_eq!([finds("zebedee"), finds("other1")], [3, 0]);
    let has = |word: &str| folder.shell(&format!("cat s* | grep -aqi {word}")).status.success();
    assert!(has("xylophon") && has("zebedee"));
    assert_eq!(folder.afsmc("erase s --key zebedee", "").out, "erased 1 run\n");
    assert!(!has("xylophon") && !has("ylophon") && !has("zebedee") && has("quagga"));
    assert_eq!((finds("zebedee"), folder.afsmc("erase s --key nobody", "").status), (0, 2));

    assert_eq!(succeed(&folder, KEYED, &say("old", "again"))[0]["outcome"], "refused");
    assert_eq!(folder.afsmc("erase s --finished-before 1d", "").out, "erased 0 runs\n");
    succeed(&folder, KEYED, "wait 2d");
    assert_eq!(folder.afsmc("erase s --finished-before 1d", "").out, "erased 1 run\n");
    assert_eq!((has("quagga"), story(&succeed(&folder, KEYED, &say("old", "anew"))).as_str()), (false, "start say"));
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").status, 0);
}

#[test]
fn every_run_moves_to_an_edited_machine_or_none_and_the_history_replays_across_it() {
    let folder = machine(DESK);
    succeed(&folder, KEYED, &[say("a", "1"), say("b", "1"), "wait 2h\n".into(), say("c", "1"), say("b", "2")].concat());
    let stored = || std::fs::read(folder.0.path().join("s")).unwrap();
    let before = stored();
    folder.write("m.afsm", DESK.replace("quiet", "silent"));
    for (arguments, status) in [("migrate m.afsm --store s", 1), (KEYED, 2)] {
        let output = folder.afsmc(arguments, "");
        assert!(
            output.status == status
                && output.err.contains("`a`: it is in the state `quiet`")
                && !output.err.contains("`b`"),
            "{output:?}"
        );
    }
    folder.write(
        "m.afsm",
        DESK.replace("said + 1", "said + 10").replace("state quiet {", "state quiet { after 1d -> closed;"),
    );
    assert!(
        folder.afsmc("migrate m.afsm --store s --dry-run", "").out.starts_with("3 runs would be moved")
            && stored() == before
    );
    assert_eq!(folder.afsmc("migrate m.afsm --store s", "").out, "moved 3 runs\n");
    assert_eq!(folder.afsmc("migrate m.afsm --store typo", "").status, 2);

    let records = succeed(&folder, KEYED, &(say("b", "3") + "wait 1d"));
    let closed = records.iter().find(|record| record["states"] == json!(["closed"])).unwrap();
    assert_eq!(json!([records[0]["values"]["said"], closed["key"], closed["time"]]), json!([12, "a", 26.0 * 3600.0]));
    assert_eq!(folder.afsmc("replay m.afsm --store s", "").out, "13 steps of 3 runs replayed, all as stored\n");
    let log = folder.afsmc("log s --key b", "").out;
    assert!(
        log.split_once("the machine was edited: version 2")
            .is_some_and(|(old, new)| old.contains("said = 2") && new.contains("said = 12")),
        "{log}"
    );
    folder.write("m.afsm", read(folder.0.path().join("m.afsm")).replace("said + 10", "said + 20"));
    assert!(folder.afsmc("replay m.afsm --store s", "").out.starts_with("step 4 of `b` differs in its values"));
    assert_eq!(folder.afsmc("replay m.afsm --store s --key c", "").status, 0);
}
