//! Prints the nanoseconds of some library calls. `bench/run` sets the peers' beside them.

use afsmc_host::{Definition, HostError, Models, Record, Session};
use afsmc_runtime::Machine;
use std::hint::black_box;
use std::time::Instant;

const EVENTS: u32 = 5_000_000;
const COMPILES: u32 = 300;

fn nanoseconds(count: u32, mut call: impl FnMut(u32) -> Result<(), HostError>) -> Result<f64, HostError> {
    let started = Instant::now();
    (0..count).try_for_each(&mut call)?;
    Ok(started.elapsed().as_nanos() as f64 / f64::from(count))
}

fn main() -> Result<(), HostError> {
    let definition = Definition::compile(include_str!("nested.afsm"), &[])?;

    let mut session = Session::start(&definition, Models::default())?;
    let by_name = nanoseconds(EVENTS, |size| session.send("tick", &[&(size % 7)]).map(drop))?;

    let mut listener = |record: &Record<'_>| _ = black_box(record);
    let mut machine = Machine::start(definition.table().clone(), &mut listener);
    let tick = definition.table().event_named("tick").expect("the machine has this event");
    let by_id = nanoseconds(EVENTS, |size| {
        machine.send(0, tick, &[i64::from(size % 7).into()], &mut listener);
        Ok(())
    })?;
    let total = session.get::<u32>("total")?;
    assert!(total > EVENTS && machine.get::<u32>("total")? == total);

    let robot = include_str!("../../examples/robot.afsm");
    let compile = nanoseconds(COMPILES, |_| Definition::compile(black_box(robot), &[]).map(drop))?;
    println!("{}", serde_json::json!({ "session": by_name, "machine": by_id, "compile": compile }));
    Ok(())
}
