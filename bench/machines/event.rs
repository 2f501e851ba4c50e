//! Prints the nanoseconds of one event through the library. `bench/run` sets XState's beside it.

use afsmc_host::{Definition, HostError, Models, Session};
use std::time::Instant;

const EVENTS: u32 = 2_000_000;

fn main() -> Result<(), HostError> {
    let definition = Definition::compile(include_str!("nested.afsm"), &[])?;
    let mut session = Session::start(&definition, Models::default())?;
    let started = Instant::now();
    for size in 0..EVENTS {
        session.send("tick", &[&(size % 7)])?;
    }
    println!("{}", started.elapsed().as_nanos() as f64 / f64::from(EVENTS));
    assert!(session.get::<u32>("total")? > EVENTS);
    Ok(())
}
