//! Runs the robot's built table with `afsmc-runtime` alone: no parser, prover or model is linked.
//!
//! ```sh
//! afsmc build examples/robot.afsm -o robot.table
//! cargo run --release -p runtime-only --example runtime-only robot.table
//! ```

use afsmc_runtime::{Machine, Record, Table};
use std::error::Error;
use std::io::{Write, stdout};
use std::process::ExitCode;
use std::sync::Arc;

/// The motor's health, and for how many ticks it lasts.
const STORY: [(&str, u32); 4] = [("OK", 20), ("HEALING", 5), ("OK", 40), ("FAILED", 1)];

fn main() -> ExitCode {
    let Some(path) = std::env::args_os().nth(1) else {
        eprintln!("usage: runtime-only TABLE, where `afsmc build examples/robot.afsm -o TABLE` makes the table");
        return ExitCode::FAILURE;
    };
    // Firmware would take the bytes from `include_bytes!`.
    if let Err(error) = std::fs::read(&path).map_err(Box::from).and_then(|built| run(&built, &mut stdout())) {
        eprintln!("cannot run `{}`: {error}", path.display());
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// Sends the story's ticks, and writes where each part of it leaves the robot.
pub(crate) fn run(built: &[u8], out: &mut impl Write) -> Result<(), Box<dyn Error>> {
    let table = Arc::new(Table::from_built(built)?);
    let mut robot = Machine::start(table, &mut |_: &Record<'_>| {});
    let mut line = 0;
    for (motor, ticks) in STORY {
        let mut problem = None;
        for _ in 0..ticks {
            line += 1;
            // The listener hears of every step: its outcome, its transitions and its ops.
            let mut listener = |record: &Record<'_>| problem = problem.take().or_else(|| record.reason());
            robot.send_named(line, "tick", &[&motor, &"OK", &"OK", &"OK"], &mut listener);
        }
        if let Some(reason) = problem {
            return Err(reason.into());
        }
        let (mode, scale) = (robot.states().collect::<String>(), robot.get::<f64>("scale")?);
        writeln!(out, "tick {line}, motor {motor}: {mode} at scale {scale}")?;
    }
    Ok(())
}
