//! Times the default encoder's bare pass, for `bench/run`: `cargo bench --bench encoder -- FOLDER THREADS`.
//!
//! Each line is a JSON list of texts, and gets a list of their times in milliseconds. Tokenising is not timed.

use std::error::Error;
use std::io::stdin;
use std::sync::Arc;
use std::time::Instant;

use afsmc_engine::{Device, LoadOptions};
use afsmc_inference::{CpuPool, Encoder};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let [folder, threads] = &args[..] else { return Err("`bench/run` starts this".into()) };
    let pool = Arc::new(CpuPool::new(Some(threads.parse()?), None)?);
    let encoder =
        Encoder::load(folder.as_ref(), &LoadOptions::default().cache_folder(), Device::Cpu, &pool, &mut |_| {})?;
    for line in stdin().lines() {
        let mut times = Vec::new();
        for text in serde_json::from_str::<Vec<String>>(&line?)? {
            let (tokens, started) = (encoder.tokenize(&text)?, Instant::now());
            encoder.encode(&[&tokens], usize::MAX)?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        println!("{times:?}");
    }
    Ok(())
}
