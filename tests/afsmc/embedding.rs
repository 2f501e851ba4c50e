//! The library, as a Rust program calls it.

use afsmc_host::{Answering, Definition, Fallback, HostError, Models, Response, Session, TextModel};
use std::sync::mpsc;
use std::time::Duration;

const DESK: &str = r#"machine desk
    enum Size { small, large }
    param bar = 0.8
    event order(size: Size, count: 1..=9 = 1, notes: list<text> = [], within: duration = 1s), check(text: text), close
    op pack(size: Size, notes: list<text>)
    pub var total: 0..=10 = 0
    var within = 0s
    var text = ""
    let share = total / 10.0
    probe fine(text: text) { ask "Is it fine?"; choice yes "fine"; choice no "not fine" }
    state open {
      on order { total = total + order.count; within = order.within; do pack(order.size, order.notes) }
      on check -> checking { text = check.text }
    }
    state checking {
      decide fine(text) if text != "" { yes >= bar -> open; else -> open }
      defer order
      after within -> open
    }
    reachable half: share == 0.5"#;

fn desk() -> Definition {
    Definition::compile(DESK, &[("bar", "0")]).unwrap()
}

#[test]
fn rust_values_go_in_and_come_out() {
    let mut session = Session::start(&desk(), Models::default()).unwrap();
    assert_eq!(
        session.send("order", &[&"large", &4, &["a", "b"], &Duration::from_millis(20)]).unwrap(),
        Response::Handled
    );
    session.send("order", &[&"small"]).unwrap();
    let ops = session.take_ops();
    assert_eq!(format!("{ops:?}"), r#"[pack(size: large, notes: ["a", "b"]), pack(size: small, notes: [])]"#);
    assert_eq!(ops[0].get::<Vec<String>>("notes").unwrap(), ["a", "b"]);
    assert!(session.take_ops().is_empty());
    let values = (
        session.get::<u8>("total").unwrap(),
        session.get::<f64>("share").unwrap(),
        session.get::<Duration>("within").unwrap(),
    );
    assert_eq!(values, (5, 0.5, Duration::from_secs(1)));

    session.send("check", &[&"?"]).unwrap();
    assert_eq!(session.send("order", &[&"small"]).unwrap(), Response::Deferred);
    assert_eq!(session.send("close", &[]).unwrap(), Response::Refused("no handler for `close` in `checking`".into()));
    session.wait(Duration::from_secs(1)).unwrap();
    assert_eq!((session.take_ops().len(), session.machine().states().collect::<Vec<_>>()), (1, vec!["open"]));
}

#[test]
fn every_mistake_is_an_error_that_names_its_cause() {
    let mut session = Session::start(&desk(), Models::default()).unwrap();
    session.send("order", &[&"small", &9]).unwrap();
    let errors: [(HostError, &str); 9] = [
        (session.send("odrer", &[]).unwrap_err(), "invalid: there is no event `odrer`"),
        (session.send("order", &[&"huge"]).unwrap_err(), "`order.size` needs a value of type `Size`"),
        (session.send("order", &[&"small", &0]).unwrap_err(), "`1..=9`"),
        (session.send("order", &[&"small", &2]).unwrap_err(), "fault: `total` would be 11"),
        (session.get::<bool>("total").unwrap_err(), "`total` is 9, which cannot be read as `bool`"),
        (session.get::<bool>("totl").unwrap_err(), "there is no value `totl`"),
        (session.is_in("opne").unwrap_err(), "there is no state `opne`"),
        (Definition::compile(DESK, &[("bar", "2")]).unwrap_err(), "error[bad-threshold]"),
        (Definition::compile(DESK, &[]).unwrap().prove().unwrap_err(), "error[out-of-range]"),
    ];
    for (error, cause) in errors {
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(session.get::<i64>("total").unwrap(), 9);
}

#[test]
fn in_the_background_no_call_waits_for_the_model() {
    let (definition, (release, released)) = (desk(), mpsc::channel::<()>());
    let models = Models::from_fn(definition.table(), move |question| {
        released.recv().unwrap();
        Ok(question.choose("yes", 1.0))
    });
    let mut session = Session::start_with(&definition, models, Answering::InBackground, ()).unwrap();
    session.send("order", &[&"small"]).unwrap();
    session.send("check", &[&"?"]).unwrap();
    assert_eq!(session.send("order", &[&"small"]).unwrap(), Response::Deferred);
    release.send(()).unwrap();
    session.await_answers().unwrap();
    assert_eq!(session.get::<i64>("total").unwrap(), 2);

    // A model that panics takes `else`, and the call says so.
    drop(release);
    session.send("check", &[&"?"]).unwrap();
    assert!(matches!(session.await_answers(), Err(HostError::ModelStopped)) && session.is_in("open").unwrap());
}

#[test]
fn a_text_function_counts_only_at_threshold_zero_and_each_failure_has_its_cause() {
    let replies = [
        (Ok(r#"Sure! {"action": "yes", "reason": "looks fine"} Bye."#), "0", None),
        (Ok(r#"{"action": "yes"}"#), "0.01", Some(Fallback::Unsure)),
        (Ok(r#"{"action": "no"}"#), "0", Some(Fallback::Disallowed)),
        (Ok(r#"{"action": "Yes"}"#), "0", Some(Fallback::Invalid)),
        (Ok(r#"} yes {"#), "0", Some(Fallback::Invalid)),
        (Ok(" "), "0", Some(Fallback::Error)),
        (Err("refused to connect"), "0", Some(Fallback::Error)),
    ];
    for (reply, bar, cause) in replies {
        let definition = Definition::compile(DESK, &[("bar", bar)]).unwrap();
        let model = TextModel(move |prompt: &str| {
            assert!(
                prompt.starts_with("Is it fine?") && prompt.ends_with(r#""input":{"text":"a\"}\nb"}}"#),
                "{prompt}"
            );
            reply.map(String::from)
        });
        let mut session = Session::start(&definition, Models::one(definition.table(), model)).unwrap();
        session.send("order", &[&"small"]).unwrap();
        session.send("check", &[&"a\"}\nb"]).unwrap();
        let counts = session.summary().probes.first().unwrap().clone();
        assert_eq!(
            (counts.accepted, counts.fallbacks),
            (usize::from(cause.is_none()), Fallback::ALL.map(|other| usize::from(Some(other) == cause))),
            "{reply:?}"
        );
    }
}

#[test]
fn a_decide_whose_guard_fails_asks_nothing() {
    let mut session = Session::start(&desk(), Models::default()).unwrap();
    session.send("order", &[&"small"]).unwrap();
    session.send("check", &[&""]).unwrap();
    assert!(session.is_in("checking").unwrap() && session.summary().still_asking.is_empty());
}
