//! What `afsmc probe` cannot show, behind its lines: `cargo bench --bench engine -- ring|batch|gpu MODEL THREADS`.
//!
//! `ring` asks on top of a conversation that has wrapped. `batch` and `gpu` take many `prompts` in a line, and run them in
//! turn and together. `gpu` also counts what they ask of the device.

use std::error::Error;
use std::io::stdin;
use std::ops::ControlFlow;
use std::time::Instant;

use afsmc_engine::{Device, LoadOptions, Model};
use serde::Deserialize;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RING: u64 = 4096;

#[derive(Deserialize)]
struct Request {
    #[serde(default)]
    prompt: String,
    #[serde(default)]
    prompts: Vec<String>,
    candidates: Vec<String>,
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let [kind, model, threads] = &args[..] else { return Err("`bench/run` starts this".into()) };
    let device = if kind == "gpu" { Device::Gpu } else { Device::Cpu };
    let options = LoadOptions { device, threads: Some(threads.parse()?), ..LoadOptions::default() };
    let model = Model::load(model, &options, |_| {})?;
    if kind == "ring" { on_ring(&model) } else { in_batches(&model) }
}

fn on_ring(model: &Model) -> Result<()> {
    let mut talk = model.conversation(0)?;
    while talk.clock() <= RING + RING / 4 {
        let _ =
            talk.say(&"The river runs past the old market. ".repeat(40), false, &mut |_, _| ControlFlow::Continue(()))?;
        talk.end_turn();
    }
    serve(|Request { prompt, candidates, .. }| {
        talk.score(prompt, candidates)?;
        Ok(json!({"slots": talk.slots()}))
    })
}

fn in_batches(model: &Model) -> Result<()> {
    let (mut alone, mut together) = (model.new_sequence(), model.new_sequence());
    serve(|Request { prompts, candidates, .. }| {
        let tokens = |texts: &[String]| {
            texts.iter().map(|text| model.tokenizer().prompt(text)).collect::<afsmc_engine::Result<Vec<_>>>()
        };
        let (prompts, trie) = (tokens(prompts)?, model.trie(&tokens(candidates)?)?);
        let started = Instant::now();
        let each = prompts.iter().map(|prompt| alone.score(prompt, &trie)).collect::<afsmc_engine::Result<Vec<_>>>()?;
        let (in_turn, before, started) = (started.elapsed(), model.gpu_work().unwrap_or_default(), Instant::now());
        let all = together.score_all(&prompts, &trie)?;
        let (at_once, after) = (started.elapsed(), model.gpu_work().unwrap_or_default());
        if all != each {
            return Err("a batch changed a logit".into());
        }
        Ok(json!({
            "device": model.device(),
            "in_turn": in_turn.as_secs_f64() * 1000.0,
            "together": at_once.as_secs_f64() * 1000.0,
            "submits": after.submits - before.submits,
            "dispatches": after.dispatches - before.dispatches,
            "sent": after.sent - before.sent,
            "received": after.received - before.received,
            "weights": after.weights - before.weights,
        }))
    })
}

fn serve(mut answer: impl FnMut(&Request) -> Result<Value>) -> Result<()> {
    for line in stdin().lines() {
        let (line, started) = (line?, Instant::now());
        let mut reply = answer(&serde_json::from_str(&line)?)?;
        reply["ms"] = json!(started.elapsed().as_secs_f64() * 1000.0);
        println!("{reply}");
    }
    Ok(())
}
