//! A machine's conversation on real models: the chat, the reader, and a restart in the middle of a talk.

use crate::support::{Folder, Output, read};
use serde_json::{Value as Json, json};

const SMALL: &str = "--model HuggingFaceTB/SmolLM2-135M-Instruct";
const ECHO: &str = r#"machine echo
use std
probe pet() {
  ask "Which pet do I have?"
  in conversation
  choice dog ""
  choice cat ""
}
state listening {
  on user { do reflect(user.text, think: false) }
  on paused { do resume() }
  on finished -> guessing
}
state guessing {
  decide pet() { else -> listening }
}"#;

/// The inputs of a run that must have succeeded, without their times.
fn inputs(output: &Output) -> Vec<Json> {
    assert_eq!(output.status, 0, "{}", output.err);
    let mut inputs: Vec<Json> = output.json().into_iter().skip(1).map(|record| record["input"].clone()).collect();
    inputs.iter_mut().for_each(|input| drop(input.as_object_mut().unwrap().remove("ms")));
    inputs
}

fn args_of(output: &Output, op: &str) -> Vec<Json> {
    let ops = output.json().into_iter().flat_map(|record| record["ops"].as_array().cloned().unwrap_or_default());
    ops.filter(|call| call["op"] == op).map(|call| call["args"].clone()).collect()
}

#[test]
fn a_probe_in_the_conversation_sees_it_and_a_restart_changes_no_word() {
    let folder = Folder::with(&[("m.afsm", ECHO)]);
    let run = format!("run m.afsm --text user --clock virtual --format json {SMALL} --max-tokens 12 --temperature 1");
    let lines = ["I have a cat.\n", "Sorry, I have no cat. I have a dog.\n", "Tell me about my dog.\n"];
    let unbroken = inputs(&folder.afsmc(&run, &lines.concat()));
    let guesses: Vec<&Json> = unbroken.iter().filter_map(|input| input.get("choice")).collect();
    assert_eq!([guesses[0], guesses[2]], ["cat", "dog"]);
    let restarted = lines.map(|line| inputs(&folder.afsmc(&format!("{run} --store s"), line)));
    assert_eq!(restarted.concat(), unbroken);
    assert_ne!(inputs(&folder.afsmc(&format!("{run} --seed 1"), &lines.concat())), unbroken);
}

#[test]
fn a_prompt_longer_than_the_ring_is_an_error_and_never_cut() {
    let folder = Folder::with(&[("m.afsm", ECHO)]);
    let run = format!("run m.afsm --text user --clock virtual --format json {SMALL} --max-tokens 2");
    let output = folder.afsmc(&run, &format!("{}\nHello", "far too long ".repeat(2000)));
    let events: Vec<Json> = output.json().iter().map(|record| record["input"]["event"].clone()).collect();
    assert_eq!((output.status, &events[1..5]), (1, &["user", "error", "user", "finished"].map(Json::from)[..]));
}

#[test]
fn a_model_that_cannot_see_the_conversation_is_refused() {
    let folder = Folder::with(&[("m.afsm", &ECHO.replace("in conversation", "in conversation\n  model other"))]);
    let output = folder.afsmc(&format!("run m.afsm {SMALL} --model other=some/other"), "");
    assert!(output.status == 2 && output.err.contains("`pet` is asked in the conversation"), "{output:?}");
}

#[test]
#[ignore = "needs the default model"]
fn the_chat_greets_directly_thinks_about_a_problem_and_loses_no_notice() {
    let notices = [("mail", "your order has shipped"), ("monitor", "the payment server has crashed")]
        .map(|(channel, text)| json!({"event": "notice", "channel": channel, "text": text}).to_string());
    let folder = Folder::with(&[("m.afsm", &read("examples/chat.afsm")), ("notices", &notices.join("\n"))]);
    let lines = "Hello!\nTom has 3 boxes with 4 apples in each. He eats 2 apples. How many apples are left?";
    let output = folder.afsmc("run m.afsm --text user --events notices --clock virtual --format json", lines);
    let thinks: Vec<Json> = args_of(&output, "reflect").iter().map(|args| args["think"].clone()).collect();
    // The two streams take turns, so both notices come before the second message.
    assert_eq!(thinks, [false, false, true]);
    let replies: Vec<Json> = inputs(&output).into_iter().filter(|input| input["event"] == "finished").collect();
    assert!(replies[2]["text"].as_str().unwrap().contains("10"), "{replies:?}");
    let shown =
        ["From the task list: mail: your order has shipped", "Just in: monitor: the payment server has crashed"];
    assert_eq!(args_of(&output, "emit"), shown.map(|text| json!({"text": text})));
}

#[test]
#[ignore = "needs the default model"]
fn the_reader_answers_from_the_start_of_a_file() {
    let day =
        |day| format!("On day {day} the weather was mild, and the workers repaired another part of the wall.\n\n");
    let story = format!("The spare key is under the blue flowerpot.\n\n{}", String::from_iter((1..20).map(day)));
    let folder = Folder::with(&[("m.afsm", &read("examples/reader.afsm")), ("story.txt", &story)]);
    let output =
        folder.afsmc("run m.afsm --text user --root . --clock virtual --format json", "story.txt\nWhere is the key?");
    assert_eq!(args_of(&output, "note").len(), 3);
    assert_eq!(output.answers().iter().filter(|record| record["input"]["answer"] == "gist").count(), 1);
    assert!(args_of(&output, "emit")[0]["text"].as_str().unwrap().contains("flowerpot"), "{}", output.out);
}
