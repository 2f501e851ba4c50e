//! What a run and `check` say of parallel regions.

use crate::support::{Folder, codes, column, compiled, records, table};
use serde_json::json;

const DRONE: &str = "machine m
    event low, land, arm, wait
    parallel p {
      state battery { state ok { on low -> critical }; state critical }
      state flight { state flying; state landing }
    }
    state parked
";

#[test]
fn a_refusal_shows_the_guards_that_failed_and_only_their_states() {
    let source = format!(
        "machine m\nevent arm, hold, long\nvar n = 0\non arm if n > 5 {{ }}\non long if n in [{}] {{ }}
         parallel p {{
           state link {{ state lost {{ after 1s if n == 1 -> ok }}; state ok }}
           state vehicle {{ defer hold; state disarmed {{ on arm if in ok {{ }}; on arm if n < 0 {{ }} }} }}
         }}",
        "1, ".repeat(1_000)
    );
    let run = records(
        &table(&source),
        &[r#"{"event": "arm"}"#, r#"{"event": "hold"}"#, r#"{"wait": "1s"}"#, r#"{"event": "long"}"#],
    );
    let reasons = json!([
        "no guard held for `arm` in `m` (if n > 5), `disarmed` (if in ok; if n < 0)",
        "`hold` is deferred in `disarmed`",
        "no guard held for `after` in `lost` (if n == 1)",
    ]);
    assert_eq!(column(&run[1..4], "reason"), reasons);
    assert!(run[5]["reason"].as_str().is_some_and(|reason| reason.len() < 300 && reason.ends_with("…)")));
}

#[test]
fn an_unheard_done_is_no_refusal() {
    let source = "machine m\nevent go\ninternal event lost\nparallel p {
          on done -> f
          state a { state a1 { on go -> a2 }; final a2 }
          state b { state b1 { on go -> b2 }; final b2 }
        }\nfinal f";
    let summary = |source: &str| Folder::with(&[("m.afsm", source)]).afsmc("run m.afsm --format human", "send go");
    let output = summary(source);
    assert!(output.err.contains("2 steps, 0 refused") && !output.out.contains("refused"), "{output:?}");
    assert!(summary(&source.replace("-> a2", "-> a2 { raise lost }")).err.contains("2 steps, 1 refused"));
}

#[test]
fn an_arrow_that_restarts_other_regions_draws_a_warning() {
    let warns = |source: String| codes(&compiled(&source, &[]).diagnostics).contains(&"region-restart");
    let with = |state: &str, handler: &str| DRONE.replacen(state, &format!("{state} {handler};"), 1);
    assert!(warns(format!("{DRONE}on land -> landing")));
    assert!(warns(with("parallel p {", "on land -> .landing")));
    assert!(warns(with("state ok {", "on land -> landing")));
    assert!(!warns(with("state flight {", "on land -> landing")));
    assert!(!warns(format!("{DRONE}on land -> critical, landing\non arm -> p")));
    assert!(!warns(DRONE.replace("parked", "parked { on land -> landing }")));
    assert!(!warns(with("parallel p {", "deep history h") + "on land -> h"));
}

#[test]
fn the_trace_shows_a_region_that_starts_afresh() {
    let folder = Folder::with(&[("m.afsm", &format!("{DRONE}on land -> landing\non wait -> parked"))]);
    let restarts = |options: &str, input: &str| {
        let trace = folder.afsmc(&format!("run m.afsm --format human{options}"), input).out;
        trace.matches("the region battery starts afresh").count()
    };
    assert_eq!(restarts("", "send low\nsend land"), 1);
    assert_eq!(restarts("", "send wait\nsend land"), 0);
    assert_eq!([restarts(" --store s", "send low"), restarts(" --store s", "send land")], [0, 1]);
}
