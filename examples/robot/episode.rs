//! A supervised move to one target and then another.

use crate::motor_agent::MotorAgent;
use crate::options::Options;
use crate::plant::{Plant, STEP, within};
use crate::sub_agents::Telemetry;
use crate::supervisor::Supervisor;
use crate::vocabulary::Mode;
use afsmc_host::{Answering, HostError};
use std::ops::Range;
use std::time::{Duration, Instant};

pub(crate) struct Episode {
    /// How far from its last target the robot really ended.
    pub(crate) error: f64,
    pub(crate) success: bool,
    pub(crate) trace: Vec<Moment>,
    pub(crate) supervisor: Supervisor,
}

/// How things stood after a step.
pub(crate) struct Moment {
    pub(crate) time: Duration,
    pub(crate) position: f64,
    pub(crate) estimate: f64,
    pub(crate) target: f64,
    pub(crate) mode: Mode,
    pub(crate) scale: f64,
}

/// The reference controller: a command from the position's error and the velocity.
pub(crate) fn reference(error: f64, velocity: f64) -> f64 {
    (3.0 * error - velocity).clamp(-1.0, 1.0)
}

impl Episode {
    pub(crate) fn run(options: &Options, controller: impl Fn(f64, f64) -> f64) -> Result<Self, HostError> {
        let mut supervisor = Supervisor::new(&options.brain, !options.no_heal)?;
        let mut random = fastrand::Rng::with_seed(options.seed);
        let targets = [within(0.9, &mut random), within(0.9, &mut random)];
        let mut plant = Plant::new(&options.faults, random);
        let mut agent = MotorAgent::new(!options.no_heal, plant.read_encoder().unwrap_or_default());
        let (mut trace, mut error, started) = (Vec::new(), f64::INFINITY, Instant::now());
        let mut resets = options.reset_at.clone();

        for step in 0..options.steps {
            let (target, time) = (targets[usize::from(step >= options.switch_at)], STEP * (step + 1));
            let is_now = |span: &Option<Range<Duration>>| span.as_ref().is_some_and(|span| span.contains(&time));
            // A model in the background works in real time, so the simulation must too.
            if options.brain.answering() == Answering::InBackground {
                std::thread::sleep(time.saturating_sub(started.elapsed()));
            }

            let wanted = agent.compensate(controller(target - agent.position(), agent.velocity()));
            let command = if options.unlimited { wanted } else { supervisor.limit(wanted) };
            let measured = plant.step(command);
            let fresh = !is_now(&options.drop_telemetry);
            if fresh {
                agent.update(command, &measured);
            }
            supervisor.observe(&Telemetry {
                time,
                fresh,
                finding: agent.finding(),
                encoder_trusted: agent.trusts_encoder(),
                bias: agent.bias(),
                quantum_sample: measured.quantum.is_some(),
                ambiguous: is_now(&options.ambiguous),
            })?;
            for _ in resets.extract_if(.., |at| *at <= time) {
                supervisor.human_reset()?;
            }

            let (mode, scale) = (supervisor.logs().mode, supervisor.limit(1.0));
            trace.push(Moment { time, position: plant.position, estimate: agent.position(), target, mode, scale });
            error = (plant.position - target).abs();
        }
        Ok(Self { error, success: error <= options.tolerance, trace, supervisor })
    }

    /// The trace, cut wherever the mode changes.
    pub(crate) fn stretches(&self) -> impl Iterator<Item = &[Moment]> {
        self.trace.chunk_by(|one, next| one.mode == next.mode)
    }
}
