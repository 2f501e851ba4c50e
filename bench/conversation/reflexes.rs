//! The chat example on model-written messages, each in a fresh conversation, with and without its reflexes.

use afsmc_host::{Answering, DEFAULT_MODEL, Definition, HostError, Record, Session, Sink, Speech};
use std::io;
use std::time::Instant;

const MESSAGES: &str = include_str!("messages.jsonl");

#[derive(serde::Deserialize)]
struct Message {
    text: String,
    /// A word problem has one.
    answer: Option<u32>,
}

#[derive(Default)]
struct Heard {
    tokens: usize,
    response: String,
}

impl Sink for Heard {
    fn record(&mut self, _: &Record<'_>) -> io::Result<()> {
        Ok(())
    }

    fn say(&mut self, speech: Speech<'_>) -> io::Result<()> {
        self.tokens += usize::from(matches!(speech, Speech::Thought(_) | Speech::Response(_)));
        if let Speech::Response(text) = speech {
            self.response += text;
        }
        Ok(())
    }
}

pub(crate) fn print() -> Result<(), HostError> {
    let messages = MESSAGES.lines().map(|line| serde_json::from_str::<Message>(line).expect("a message"));
    let (problems, small_talk): (Vec<_>, Vec<_>) = messages.partition(|message| message.answer.is_some());
    println!("| Reflexes | Small talk | Word problems | Right answers |\n|---|---|---|---|");
    for (name, gate, depth) in [
        ("none", "false", "false"),
        ("gate", "true", "false"),
        ("depth", "false", "true"),
        ("gate and depth", "true", "true"),
    ] {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/chat.afsm");
        let chat = Definition::open(path, &[("use_gate", gate), ("use_depth", depth)])?;
        let ((talk, _), (sums, right)) = (measure(&chat, &small_talk)?, measure(&chat, &problems)?);
        println!("| {name} | {talk} | {sums} | {right} of {} |", problems.len());
    }
    println!();
    Ok(())
}

/// What the replies cost together, and how many of them hold the right number.
fn measure(chat: &Definition, messages: &[Message]) -> Result<(String, usize), HostError> {
    let (mut tokens, mut seconds, mut right) = (0, 0.0, 0);
    for Message { text, answer } in messages {
        let mut session =
            Session::start_with(chat, chat.load_model(DEFAULT_MODEL)?, Answering::AtOnce, Heard::default())?;
        let started = Instant::now();
        session.send("user", &[text])?;
        seconds += started.elapsed().as_secs_f64();
        tokens += session.sink().tokens;
        let mut numbers = session.sink().response.split(|character: char| !character.is_ascii_digit());
        right += usize::from(answer.is_some() && numbers.any(|number| number.parse().ok() == *answer));
    }
    Ok((format!("{tokens} tokens, {seconds:.1} s"), right))
}
