//! What `afsmc probe` cannot show, behind its lines: `cargo bench --bench engine -- ring|gpu MODEL THREADS`.
//!
//! `ring` asks on top of a conversation that has wrapped. `gpu` also counts what each probe asks of the device.

use std::error::Error;
use std::io::stdin;
use std::ops::ControlFlow;
use std::time::Instant;

use afsmc_engine::{BareProbe, Device, LoadOptions, Model};
use serde::Deserialize;
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const RING: u64 = 4096;

#[derive(Deserialize)]
struct Request {
    prompt: String,
    candidates: Vec<String>,
}

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let [kind, model, threads] = &args[..] else { return Err("`bench/run` starts this".into()) };
    let device = if kind == "gpu" { Device::Gpu } else { Device::Cpu };
    let options = LoadOptions { device, threads: Some(threads.parse()?), ..LoadOptions::default() };
    let model = Model::load(model, &options, |_| {})?;
    if device == Device::Gpu { on_gpu(&model) } else { on_ring(&model) }
}

fn on_ring(model: &Model) -> Result<()> {
    let mut talk = model.conversation(0)?;
    while talk.clock() <= RING + RING / 4 {
        let _ =
            talk.say(&"The river runs past the old market. ".repeat(40), false, &mut |_, _| ControlFlow::Continue(()))?;
        talk.end_turn();
    }
    serve(|Request { prompt, candidates }| {
        talk.score(prompt, candidates)?;
        Ok(json!({"slots": talk.slots()}))
    })
}

fn on_gpu(model: &Model) -> Result<()> {
    let mut probe = BareProbe::new(model);
    serve(|Request { prompt, candidates }| {
        let before = model.gpu_work().unwrap_or_default();
        let new_tokens = probe.choose(prompt, candidates, 1.0)?.new_tokens;
        let after = model.gpu_work().unwrap_or_default();
        Ok(json!({
            "device": model.device(),
            "new_tokens": new_tokens,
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
