//! One conversation of ten rings' length. After each ring it is asked about its system prompt and its recent past.

use afsmc_engine::{Conversation, DEFAULT_MODEL, EngineError, LoadOptions, Model, Stop};
use std::ops::ControlFlow::Continue;
use std::time::Instant;

const RING: u64 = 4096;
const FILLER: &str = concat!(include_str!("../../docs/proofs.md"), include_str!("../../docs/language.md"));
const PASSWORDS: [&str; 10] =
    ["walrus", "lantern", "pepper", "violin", "glacier", "cactus", "marble", "thunder", "saddle", "orchid"];

pub(crate) fn print() -> Result<(), EngineError> {
    let mut talk = Model::load(DEFAULT_MODEL, &LoadOptions::default(), |_| {})?.conversation(0)?;
    talk.sampling.max_tokens = 48;
    talk.set_system("You are a helpful assistant. The user's dog is called Biscuit.")?;
    let paragraphs: Vec<&str> = FILLER.split("\n\n").collect();
    let mut filler = paragraphs.chunks(4).map(|chunk| chunk.join("\n\n")).cycle();
    println!("| Tokens so far | Reading | Generating | Memory | The dog | The password |\n|---|---|---|---|---|---|");
    for (lap, password) in (1..).zip(PASSWORDS) {
        let (started, first) = (Instant::now(), talk.clock());
        let mut fill_to = |talk: &mut Conversation, clock| {
            while talk.clock() < clock {
                tell(talk, &filler.next().unwrap_or_default())?;
            }
            Ok::<_, EngineError>(())
        };
        fill_to(&mut talk, lap * RING - 600)?;
        tell(&mut talk, &format!("Remember this: the password is {password}."))?;
        fill_to(&mut talk, lap * RING)?;
        let reading = started.elapsed().as_secs_f64() * 1e3 / (talk.clock() - first) as f64;
        let (said, _) = ask(&mut talk, "What is the password?")?;
        // An earlier answer must not be in view, or it would stand in for the system prompt.
        let dog = if lap % 3 == 1 { ask(&mut talk, "What is my dog called?")?.0 } else { String::new() };
        let (_, generating) = ask(&mut talk, "Describe the sea.")?;
        let clock = talk.clock();
        println!("| {clock} | {reading:.2} ms | {generating:.1} ms | {} | {dog} | {said} |", memory());
    }
    Ok(())
}

fn tell(talk: &mut Conversation, text: &str) -> Result<(), EngineError> {
    talk.say(text, false, &mut |_, _| Continue(())).map(drop)
}

/// The reply, and the milliseconds for each of its tokens.
fn ask(talk: &mut Conversation, question: &str) -> Result<(String, f64), EngineError> {
    tell(talk, question)?;
    let (started, mut tokens) = (Instant::now(), 0);
    loop {
        let burst = talk.generate(&mut |_| Continue(()))?;
        tokens += burst.tokens;
        if burst.stop != Stop::Paused {
            return Ok((burst.text.replace('\n', " "), started.elapsed().as_secs_f64() * 1e3 / tokens as f64));
        }
    }
}

/// The resident memory, where Linux tells it.
fn memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
    kib.map_or("not measured".into(), |kib| format!("{} MiB", kib >> 10))
}
