//! Times the supervision step without an adviser: four sub-agents, the machine, the logs and `limit`.

use crate::brain::Brain;
use crate::plant::STEP;
use crate::sub_agents::Telemetry;
use crate::supervisor::Supervisor;
use crate::vocabulary::{Finding, Mode};
use afsmc_host::HostError;
use std::hint::black_box;
use std::time::Instant;

const ROUNDS: usize = 501;
const STEPS: u32 = 2_000;

/// The steps after which [`troubled`] repeats.
pub(crate) const CYCLE: u32 = 200;

fn healthy(step: u32) -> Telemetry {
    Telemetry { time: STEP * step, quantum_sample: step.is_multiple_of(20), ..Telemetry::HEALTHY }
}

/// A fault every two seconds, so that a counter moves on every tick.
fn recovering(step: u32) -> Telemetry {
    Telemetry { finding: if step % 40 == 39 { Finding::ExternalPush } else { Finding::None }, ..healthy(step) }
}

/// Telemetry that leads through every mode. It leaves the robot in SAFE_STOP.
pub(crate) fn troubled(step: u32) -> Telemetry {
    let healthy = healthy(step);
    match step % CYCLE {
        30..40 => Telemetry { bias: 0.2, ..healthy },
        40..50 => Telemetry { finding: Finding::ExternalPush, ..healthy },
        50..60 => Telemetry { finding: Finding::EncoderLost, encoder_trusted: false, ..healthy },
        120..140 => Telemetry { ambiguous: true, ..healthy },
        180.. => Telemetry { fresh: false, ..healthy },
        _ => healthy,
    }
}

/// Supervises these steps, with a reset after each cycle that has ended in a stop.
pub(crate) fn supervise(
    supervisor: &mut Supervisor,
    steps: std::ops::Range<u32>,
    telemetry: fn(u32) -> Telemetry,
) -> Result<(), HostError> {
    for step in steps {
        let mode = supervisor.observe(&black_box(telemetry(step)))?;
        black_box(supervisor.limit(1.0));
        if mode == Mode::SafeStop && step % CYCLE == CYCLE - 1 {
            supervisor.human_reset()?;
        }
    }
    Ok(())
}

pub(crate) fn bench() -> Result<String, HostError> {
    let mut text = format!("ns a supervision step, over {ROUNDS} rounds of {STEPS} steps\n");
    for (name, telemetry) in
        [("healthy", healthy as fn(u32) -> Telemetry), ("recovering", recovering), ("every mode", troubled)]
    {
        let mut times = [0.0; ROUNDS];
        for time in &mut times {
            let mut supervisor = Supervisor::new(&Brain::default(), true)?;
            let started = Instant::now();
            supervise(&mut supervisor, 0..STEPS, telemetry)?;
            *time = started.elapsed().as_nanos() as f64 / f64::from(STEPS);
        }
        times.sort_by(f64::total_cmp);
        let [low, median, high] = [1, 2, 3].map(|quarter| times[quarter * ROUNDS / 4]);
        text += &format!("  {name:<10}  median {median:.0}, quartiles {low:.0} and {high:.0}\n");
    }
    Ok(text)
}
