//! A stored run that is killed again and again must end as one that never was.

use super::{Live, depot, succeed};
use crate::support::{Folder, read};
use std::collections::BTreeSet;
use std::time::Duration;

const KILLS: usize = 200;
const RUN: &str = "run m.afsm --model none --format json --input in --events ev --store s --op";
/// Writes down its op, and replies with the op's id.
const SHIP: &str =
    r#"ship=read -r op; echo "$op" >> shipped; id=${op#*:}; echo "{\"event\": \"shipped\", \"id\": ${id%%,*}}""#;

fn prepared(seed: u64) -> Folder {
    let (folder, mut random) = (depot(), fastrand::Rng::with_seed(seed));
    let mut line = |number: usize| match random.usize(..14) {
        0..=2 => format!(r#"{{"event": "order", "item": "thing{number}", "size": "large"}}"#),
        3..=6 => format!("answer fragile {} 0.9", random.choice(["yes", "no", "no"]).unwrap()),
        7 => format!("wait {}ms", random.usize(..3_000)),
        8 => "repeat 3 {\n  send order(\"cup\"); send tick; expect do announce()\n  answer fragile no 1; wait 1s\n}"
            .into(),
        9 => format!("send {}", random.choice(["close", "open", "open", "hurry"]).unwrap()),
        10 => format!("send lookup(\"order thing{}\")", random.usize(..=number)),
        11 => "send tick\nexpect do announce()".into(),
        12 => "{not json".into(),
        _ => String::new(),
    };
    folder.write("in", Vec::from_iter((0..150).map(&mut line)).join("\r\n"));
    folder.write("ev", "{\"event\": \"tick\"}\n{\"wait\": \"0.7s\"}\n{\"event\": \"open\"}\n".repeat(40));
    folder
}

#[test]
fn no_printed_step_is_lost_and_none_is_applied_twice() {
    let (mut random, mut kills, mut seed) = (fastrand::Rng::with_seed(1), 0, 0);
    while kills < KILLS {
        seed += 1;
        let (whole, broken) = (prepared(seed), prepared(seed));
        let (unbroken, _) = Live::start(&whole, RUN, &[SHIP]).close();
        let (mut printed, mut announced) = (0, BTreeSet::new());
        loop {
            let mut run = Live::start(&broken, RUN, &[SHIP]);
            let (wanted, pause) = (random.usize(..12).saturating_sub(2), random.u64(..3_000));
            let mut records = Vec::from_iter((0..wanted).map_while(|_| run.next()));
            std::thread::sleep(Duration::from_micros(pause));
            run.child.kill().unwrap();
            let (rest, status) = run.end();
            records.extend(rest);
            for record in records {
                let step = record["step"].as_u64().unwrap() as usize;
                if record["outcome"] == "resumed" {
                    assert!(step + 1 >= printed, "step {printed} was printed, and is lost");
                    assert!(
                        ["states", "values", "time"].iter().all(|field| record[field] == unbroken[step][field]),
                        "{record}"
                    );
                } else {
                    assert_eq!((step, &record), (printed, &unbroken[step]));
                }
                printed = step + 1;
                announced.extend(record["ops"].as_array().unwrap().iter().map(ToString::to_string));
            }
            if status.is_some() {
                assert_ne!(status, Some(2), "{}", std::io::read_to_string(run.child.stderr.take().unwrap()).unwrap());
                break;
            }
            kills += 1;
        }
        assert_eq!(succeed(&broken, "log s --format json", ""), unbroken);
        let reported =
            unbroken.iter().flat_map(|record| record["ops"].as_array().unwrap()).filter(|op| op["op"] == "announce");
        assert!(reported.map(ToString::to_string).all(|op| announced.contains(&op)), "an op was never printed");
        // A command that a kill has left behind may get no op, or write late.
        let shipped = |folder: &Folder| {
            BTreeSet::from_iter(read(folder.0.path().join("shipped")).split_whitespace().map(String::from))
        };
        assert_eq!(shipped(&broken), shipped(&whole));
        assert_eq!(broken.afsmc("replay m.afsm --store s", "").status, 0);
    }
}
