//! The conversation's ops, with a stand-in for the model, and the examples that use them across a restart.

use super::{fields, machine, story, succeed};
use crate::support::{Folder, read};
use afsmc_host::{
    Answering, Clock, Content, Definition, HostError, Memory, Model, ModelFailure, Models, Piece, Question, Record,
    Run, Session, Setup, Sink, Speaker, Speech, Spoken, Stop, Store, Turn,
};
use serde_json::json;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

const TALKER: &str = r#"machine talker
    use std
    probe p() { ask "?"; in conversation; choice yes "yes"; choice no "no" }
    state idle { on user -> weighing { do reflect(user.text); do emit("after"); do resume(false) } }
    state weighing { decide p() { yes -> idle; else -> idle }; defer user; after 1ms { } }
    on paused, finished, error { }"#;

/// Everything that the model and the sink have seen, in order.
#[derive(Clone, Default)]
struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    fn add(&self, entry: impl ToString) {
        self.0.lock().unwrap().push(entry.to_string());
    }

    fn take(&self) -> String {
        std::mem::take(&mut *self.0.lock().unwrap()).join(", ")
    }
}

impl Sink for Diary {
    fn record(&mut self, record: &Record<'_>) -> std::io::Result<()> {
        let input = &serde_json::to_value(record)?["input"];
        input["event"].as_str().or(input["timer"].as_str()).into_iter().for_each(|name| self.add(name));
        Ok(())
    }

    fn say(&mut self, speech: Speech<'_>) -> std::io::Result<()> {
        if speech != Speech::End {
            self.add(format!("{speech:?}"));
        }
        Ok(())
    }
}

/// Thinks its prompt, and responds with all the prompts that it has had.
#[derive(Default)]
struct Parrot {
    prompts: Vec<String>,
    stored: usize,
    /// It waits with a thought until this has the timer's record.
    awaits_timer: Option<Diary>,
    stops: Option<Stop>,
}

impl Model for Parrot {
    fn answer(&mut self, question: &Question<'_>) -> Result<Content, ModelFailure> {
        assert!(!self.prompts.is_empty(), "the probe came before the ops of its step");
        Ok(question.choose("yes", 1.0))
    }

    fn speaker(&mut self) -> Option<&mut dyn Speaker> {
        Some(self)
    }
}

impl Speaker for Parrot {
    fn converse(
        &mut self,
        turn: &Turn,
        hear: &mut dyn FnMut(Piece<'_>) -> ControlFlow<()>,
    ) -> Result<Option<Spoken>, ModelFailure> {
        while self.awaits_timer.as_ref().is_some_and(|diary| !diary.0.lock().unwrap().contains(&"weighing".into())) {
            std::thread::yield_now();
        }
        self.stops.iter().for_each(Stop::request);
        let (thinking, text) = match turn {
            Turn::Reflect { prompt, .. } if prompt == "too long" => return Err(ModelFailure::Question(prompt.clone())),
            Turn::Reflect { prompt, .. } => (true, self.prompts.push_mut(prompt.clone()).clone()),
            _ => (false, self.prompts.join("+")),
        };
        let is_heard = hear(Piece { thinking, text: &text }).is_continue();
        Ok(is_heard.then_some(if thinking { Spoken::Paused { thinking, text } } else { Spoken::Finished { text } }))
    }

    fn take_memory(&mut self) -> Result<Option<Memory>, HostError> {
        let is_new = std::mem::replace(&mut self.stored, self.prompts.len()) < self.stored;
        Ok(is_new.then(|| match self.stored {
            2 => Memory::Checkpoint(self.prompts.join("&").into()),
            count => Memory::Journal(self.prompts[count - 1].clone().into()),
        }))
    }

    fn recover(&mut self, parts: &[Memory]) -> Result<(), HostError> {
        for Memory::Journal(bytes) | Memory::Checkpoint(bytes) in parts {
            self.prompts.extend(str::from_utf8(bytes).unwrap().split('&').map(String::from));
        }
        self.stored = self.prompts.len();
        Ok(())
    }
}

const TURN: &str = r#"Thought("a"), paused, Emitted("after"), Response("a"), finished"#;

#[test]
fn ops_are_done_in_order_and_a_failing_one_gives_error() {
    let (definition, diary) = (Definition::compile(TALKER, &[]).unwrap(), Diary::default());
    for answering in [Answering::AtOnce, Answering::InBackground] {
        let models = Models::one(definition.table(), Parrot::default());
        let mut session = Session::start_with(&definition, models, answering, diary.clone()).unwrap();
        let failed = r#"error, Emitted("after"), Response("a"), finished"#;
        for (prompt, expected) in [("a", TURN), ("too long", failed)] {
            session.send("user", &[&prompt]).and_then(|_| session.await_answers()).unwrap();
            assert_eq!((diary.take(), session.is_in("idle").unwrap()), (format!("user, {expected}"), true));
        }
    }
}

#[test]
fn on_the_real_clock_timers_go_on_while_the_model_speaks() {
    let (definition, mut diary) = (Definition::compile(TALKER, &[]).unwrap(), Diary::default());
    let models = Models::one(definition.table(), Parrot { awaits_timer: Some(diary.clone()), ..Parrot::default() });
    Run::new(&definition, Clock::Real, Some("user")).unwrap().execute(models, &b"a"[..], &mut diary).1.unwrap();
    assert_eq!(diary.take(), format!("user, weighing, {TURN}"));
}

#[test]
fn without_a_model_input_lines_give_the_replies() {
    let input = "send user(\"a\")\nsend finished(\"b\")";
    let records = succeed(&machine(TALKER), "run m.afsm --model none --clock virtual --format json", input);
    assert_eq!((story(&records).as_str(), &records[1]["ops"][0]["op"]), ("start user finished", &json!("reflect")));
}

#[test]
fn the_conversation_survives_restarts_and_an_aborted_turn_is_taken_again() {
    let (definition, folder, mut diary) =
        (Definition::compile(TALKER, &[]).unwrap(), Folder::with(&[]), Diary::default());
    let store = || Store::open(folder.0.path().join("s"), &definition).unwrap();
    for prompt in ["a", "b", "c"] {
        let (models, setup) =
            (Models::one(definition.table(), Parrot::default()), Setup { store: Some(store()), ..Setup::default() });
        let mut session = Session::open(&definition, models, setup, ()).unwrap();
        session.send("user", &[&prompt]).unwrap();
        assert_eq!(session.take_ops().len(), 1);
        session.close().unwrap();
    }
    for (input, is_stopped, expected) in [
        ("d", true, r#"user, Thought("d")"#),
        ("", false, r#"Thought("d"), paused, Emitted("after"), Response("a+b+c+d"), finished"#),
    ] {
        let mut run = Run::new(&definition, Clock::Virtual, Some("user")).unwrap();
        run.set_store(store());
        let models =
            Models::one(definition.table(), Parrot { stops: is_stopped.then(|| run.stop()), ..Parrot::default() });
        let (summary, outcome) = run.execute(models, input.as_bytes(), &mut diary);
        assert_eq!(
            (diary.take().as_str(), summary.unfinished_ops, outcome.is_ok()),
            (expected, if is_stopped { 3 } else { 0 }, true)
        );
    }
}

#[test]
fn the_chat_s_tasks_and_notes_survive_a_restart() {
    let source = read("examples/chat.afsm");
    let folder = machine(&source);
    succeed(&folder, super::STORED, "send notice(\"mail\", \"a newsletter\")\nanswer focus stay 0.9");
    let edited = format!("{source}\nevent look\non look {{ do recall(\"newsletter\") }}\non recalled {{ }}");
    folder.write("m.afsm", edited);
    let records = succeed(&folder, super::STORED, "send look\nwait 20s");
    assert_eq!(records[0]["values"]["tasks"], json!(["mail: a newsletter"]));
    assert_eq!(fields(&records, "recalled", "text"), ["mail: a newsletter"]);
    assert_eq!(records[3]["ops"][0]["args"]["text"], "From the task list: mail: a newsletter");
}

#[test]
fn the_reader_s_cursor_survives_a_restart() {
    let folder = machine(&read("examples/reader.afsm"));
    folder.write("story", "It rained all day.\n\nBlue won the race.\n\nAll went home.");
    let run = format!("{} --root . --set piece_bytes=24", super::STORED);
    let noted = "answer check_in no 0.9\n";
    succeed(&folder, &run, &format!("send user(\"story\")\nsend user(\"Who won?\")\n{noted}"));
    let records = succeed(&folder, &run, &noted.repeat(2));
    assert_eq!(records[0]["values"]["cursor"], 40);
    assert_eq!(fields(&records, "chunk", "text"), ["All went home."]);
    assert_eq!(fields(&records, "recalled", "text"), ["Blue won the race.\n\n"]);
}
