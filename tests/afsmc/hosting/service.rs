//! `Host`, as a Rust program calls it, and a session that a program keeps itself.

use super::story;
use crate::support::Folder;
use afsmc_host::{
    Cancel, Completion, Content, Definition, Host, HostBuilder, HostError, Memory, Model, ModelFailure, Models,
    OpRequest, Piece, Question, Rejection, Response, Session, Speaker, Spoken, Store, Turn,
};
use serde_json::{Value as Json, json};
use std::ops::ControlFlow;
use std::sync::mpsc;

const ASKER: &str = r#"machine m
    event ask(body: text), poke, go
    op work()
    var body = ""
    pub var pokes = 0
    probe p(body: text) { ask "?"; choice yes "yes"; choice no "no" }
    state idle { on ask -> asking { body = ask.body } }
    state asking { decide p(body) { yes -> idle; else -> pause }; defer ask }
    state pause { after 20ms -> idle }
    on poke { pokes = pokes + 1 }
    on go { do work() }
    on error { }"#;

fn builder(folder: &Folder, definition: &Definition) -> HostBuilder {
    Host::builder(Store::open(folder.0.path().join("s"), definition).unwrap())
}

fn parsed(records: Result<Vec<String>, Rejection>) -> Vec<Json> {
    records.unwrap().iter().map(|record| record.parse().unwrap()).collect()
}

fn ask(body: &str) -> String {
    json!({"event": "ask", "body": body}).to_string()
}

fn await_state(host: &Host, key: &str, state: &str) {
    while host.get(key).unwrap().unwrap().states != [state] {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}

#[test]
fn a_sender_waits_for_its_own_probes_and_for_no_other_s() {
    let (folder, definition, (release, released)) =
        (Folder::with(&[]), Definition::compile(ASKER, &[]).unwrap(), mpsc::channel::<()>());
    let models = Models::from_fn(definition.table(), move |question| {
        let _ = released.recv();
        Ok(question.choose(&question.args[0], 1.0))
    });
    let host = builder(&folder, &definition).start(models).unwrap();
    let [first, second, again] = [Some("1"), None, Some("1")].map(|token| host.send("a", &ask("yes"), token));
    assert_eq!(story(&parsed(host.send("b", r#"{"event": "poke"}"#, None).wait())), "start poke");
    drop(release);
    let first = parsed(first.wait());
    assert_eq!([story(&first), story(&parsed(second.wait()))], ["start ask answer", "ask answer ask answer"]);
    assert_eq!([parsed(again.wait()), parsed(host.send("a", &ask("yes"), Some("1")).wait())], [first.clone(), first]);
    assert!(matches!(host.send("a", &ask("no"), Some("1")).wait(), Err(Rejection::Invalid { .. })));
    assert_eq!(host.get("a").unwrap().unwrap().step, 5);
}

#[test]
fn a_model_that_is_down_fails_its_questions_and_stops_nothing() {
    let (folder, definition) = (Folder::with(&[]), Definition::compile(ASKER, &[]).unwrap());
    let models = Models::from_fn(definition.table(), |question| match question.args[0].as_str() {
        "down" => Err(ModelFailure::Lasting(HostError::ModelStopped)),
        choice => Ok(question.choose(choice, 1.0)),
    });
    let host = builder(&folder, &definition).start(models).unwrap();
    let records = parsed(host.send("a", &ask("down"), None).wait());
    assert!(
        records[2]["fallback"] == "error" && records[2]["input"]["error"].as_str().unwrap().contains("model stopped")
    );
    await_state(&host, "a", "idle");
    assert_eq!(parsed(host.send("a", &ask("yes"), None).wait())[1]["transitions"][0]["on"], "p.yes");
    assert_eq!(host.metrics().model_failures, 1);
}

#[test]
fn an_op_at_work_is_cancelled_by_a_stop_or_an_erasure_and_begun_again_by_the_next_host() {
    let (folder, definition, (diary, entries)) =
        (Folder::with(&[]), Definition::compile(ASKER, &[]).unwrap(), mpsc::channel());
    let start = || {
        let (mut host, diary) = (builder(&folder, &definition), diary.clone());
        let work = move |request: OpRequest, completion: Completion| {
            let (diary, name) = (diary.clone(), format!("{} {}", request.key.unwrap(), request.op.id));
            diary.send(format!("begin {name}")).unwrap();
            Cancel::with(move || drop((diary.send(format!("cancel {name}")), completion)))
        };
        host.bind_executor("work", work).unwrap();
        host.start(Models::default()).unwrap()
    };
    let host = start();
    for key in ["a", "b"] {
        host.send(key, r#"{"event": "go"}"#, None).wait().unwrap();
    }
    assert_eq!([host.erase("a").wait(), host.erase("a").wait()], [Ok(()), Err(Rejection::UnknownKey)]);
    assert_eq!(host.stop().unwrap().unfinished_ops, 1);
    assert_eq!(host.send("b", r#"{"event": "go"}"#, None).wait(), Err(Rejection::Stopped));
    let _host = start();
    assert_eq!(
        Vec::from_iter(entries.iter().take(5)),
        ["begin a 1.0", "begin b 1.0", "cancel a 1.0", "cancel b 1.0", "begin b 1.0"]
    );
}

#[test]
fn a_flood_on_one_key_takes_turns_with_the_others() {
    let (folder, definition) = (Folder::with(&[]), Definition::compile(ASKER, &[]).unwrap());
    let (mut host, (begun, has_begun), (release, released)) =
        (builder(&folder, &definition), mpsc::channel(), mpsc::channel::<()>());
    // It keeps the host's thread, so that the flood is all there before any of it is taken.
    let hold = move |_, _| {
        begun.send(()).unwrap();
        let _ = released.recv();
        Cancel::default()
    };
    host.bind_executor("work", hold).unwrap();
    let (host, (order, answered)) = (host.start(Models::default()).unwrap(), mpsc::channel());
    let _held = host.send("holder", r#"{"event": "go"}"#, None);
    has_begun.recv().unwrap();
    for key in std::iter::repeat_n("flood", 10_002).chain(["other"]) {
        let order = order.clone();
        host.send_then(key, r#"{"event": "poke"}"#, None, move |result| order.send((key, result.err())).unwrap());
    }
    drop(release);
    let answers = Vec::from_iter(answered.iter().take(10_003));
    assert!(matches!(answers[0], ("flood", Some(Rejection::Busy(_)))) && answers[2] == ("other", None));
    assert_eq!(host.get("flood").unwrap().unwrap().values.get("pokes"), Some(&json!(10_001)));
}

/// Responds with all the prompts of its conversation.
#[derive(Default)]
struct Echo(Vec<u8>);

impl Model for Echo {
    fn answer(&mut self, _: &Question<'_>) -> Result<Content, ModelFailure> {
        unreachable!()
    }

    fn speaker(&mut self) -> Option<&mut dyn Speaker> {
        Some(self)
    }
}

impl Speaker for Echo {
    fn converse(
        &mut self,
        turn: &Turn,
        _: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> Result<Option<Spoken>, ModelFailure> {
        let Turn::Reflect { prompt, .. } = turn else { return Ok(None) };
        self.0.extend(prompt.bytes());
        Ok(Some(Spoken::Finished { text: String::from_utf8(self.0.clone()).unwrap() }))
    }

    fn take_memory(&mut self) -> Result<Option<Memory>, HostError> {
        Ok(Some(Memory::Checkpoint(self.0.clone())))
    }

    fn recover(&mut self, parts: &[Memory]) -> Result<(), HostError> {
        self.0 = parts.iter().flat_map(|(Memory::Journal(bytes) | Memory::Checkpoint(bytes))| bytes.clone()).collect();
        Ok(())
    }
}

#[test]
fn each_run_has_a_conversation_of_its_own() {
    let definition =
        Definition::compile("machine m\nuse std\non user { do reflect(user.text) }\non finished { }", &[]).unwrap();
    let (folder, mut responses) = (Folder::with(&[]), Vec::new());
    for turns in [&[("a", "1"), ("b", "x"), ("b", "y"), ("a", "2")][..], &[("b", "z"), ("c", "!")]] {
        let host = builder(&folder, &definition).start(Models::one(definition.table(), Echo::default())).unwrap();
        let sent = Vec::from_iter(
            turns.iter().map(|(key, text)| host.send(key, &json!({"event": "user", "text": text}).to_string(), None)),
        );
        responses.extend(sent.into_iter().map(|sent| parsed(sent.wait()).pop().unwrap()["input"]["text"].clone()));
    }
    assert_eq!(responses, ["1", "x", "xy", "12", "xyz", "!"]);
}

#[test]
fn a_suspended_session_goes_on_with_its_questions_deferred_inputs_and_ops() {
    let definition = Definition::compile(ASKER, &[]).unwrap();
    let mut session = Session::start(&definition, Models::default()).unwrap();
    ["first", "second"].iter().for_each(|body| drop(session.send("ask", &[body]).unwrap()));
    session.send("go", &[]).unwrap();
    for source in [ASKER.into(), ASKER.replace("poke, go", "go, poke")] {
        let edited = Definition::compile(&source, &[]).unwrap();
        let mut resumed = Session::resume(&edited, Models::default(), &session.suspend(), ()).unwrap();
        let question = resumed.questions().next().unwrap().clone();
        let yes = Content::choice(&edited.table().probes[question.probe], "yes", 1.0).into();
        assert_eq!((resumed.answer(&question, &yes).unwrap(), resumed.take_ops().len()), (Response::Handled, 1));
        assert_eq!(resumed.questions().next().unwrap().args, ["second".into()]);
    }
    let misfit = Definition::compile(&ASKER.replace("asking", "weighing"), &[]).unwrap();
    assert!(matches!(Session::resume(&misfit, Models::default(), &session.suspend(), ()), Err(HostError::Snapshot(_))));
}
