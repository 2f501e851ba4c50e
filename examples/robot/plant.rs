//! The simulated hardware: one motor on a rail, its three sensors, and the faults that can strike it.

use fastrand::Rng;
use std::f64::consts::TAU;
use std::fmt;
use std::time::Duration;

pub(crate) const STEP: Duration = Duration::from_millis(50);
pub(crate) const DT: f64 = STEP.as_secs_f64();
/// The metres in one unit of position. The rail runs from -1 to 1.
pub(crate) const METRES: f64 = 0.2;

// The sensors' data sheets, as standard deviations: in units, m/s², m/s², m/s² per √s and m/s².
pub(crate) const ENCODER_NOISE: f64 = 0.005;
pub(crate) const MEMS_NOISE: f64 = 0.0044;
pub(crate) const MEMS_BIAS: f64 = 0.02;
pub(crate) const MEMS_WALK: f64 = 0.0002;
const QUANTUM_NOISE: f64 = 1e-6;
const STEPS_PER_QUANTUM_SAMPLE: u32 = 20;

pub(crate) struct Plant {
    pub(crate) position: f64,
    velocity: f64,
    dynamics: Dynamics,
    /// A dead encoder has none.
    encoder_offset: Option<f64>,
    bias: f64,
    faults_to_come: Vec<Fault>,
    steps: u32,
    random: Rng,
}

/// How a command becomes an acceleration.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dynamics {
    pub(crate) gain: f64,
    pub(crate) damping: f64,
    pub(crate) friction: f64,
    pub(crate) push: f64,
}

/// All that the robot can know of one step. Accelerations are in m/s².
#[derive(Clone, Copy, Debug)]
pub(crate) struct Measurement {
    pub(crate) encoder: Option<f64>,
    pub(crate) mems: f64,
    pub(crate) quantum: Option<f64>,
}

/// It strikes on the first step that starts at or after its time, and stays.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    pub(crate) time: Duration,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum FaultKind {
    EncoderDropout,
    EncoderOffset(f64),
    GainLoss(f64),
    Friction(f64),
    Push(f64),
}

impl Dynamics {
    /// The data sheet's. A real motor's gain and damping are within a fifth of these.
    pub(crate) const NOMINAL: Self = Self { gain: 8.0, damping: 2.0, friction: 0.3, push: 0.0 };

    pub(crate) fn acceleration(&self, command: f64, velocity: f64) -> f64 {
        self.gain * command - self.damping * velocity - self.friction * sliding(velocity) + self.push
    }
}

/// How much of the dry friction acts, with the velocity's sign.
pub(crate) fn sliding(velocity: f64) -> f64 {
    (velocity / 0.02).tanh()
}

/// A uniform draw from `-limit` to `limit`.
pub(crate) fn within(limit: f64, random: &mut Rng) -> f64 {
    limit * (2.0 * random.f64() - 1.0)
}

fn noise(deviation: f64, random: &mut Rng) -> f64 {
    deviation * (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}

impl Plant {
    pub(crate) fn new(faults: &[Fault], mut random: Rng) -> Self {
        let mut dynamics = Dynamics::NOMINAL;
        dynamics.gain *= 1.0 + within(0.2, &mut random);
        dynamics.damping *= 1.0 + within(0.2, &mut random);
        Self {
            position: within(1.0, &mut random),
            velocity: 0.0,
            dynamics,
            encoder_offset: Some(0.0),
            bias: noise(MEMS_BIAS, &mut random),
            faults_to_come: faults.into(),
            steps: 0,
            random,
        }
    }

    pub(crate) fn step(&mut self, command: f64) -> Measurement {
        self.strike();
        self.steps += 1;
        let before = self.velocity;
        self.velocity += DT * self.dynamics.acceleration(command.clamp(-1.0, 1.0), before);
        self.position += DT * self.velocity;
        if self.position.abs() > 1.0 {
            (self.position, self.velocity) = (self.position.signum(), 0.0);
        }
        let acceleration = METRES * (self.velocity - before) / DT;
        self.bias += noise(MEMS_WALK * DT.sqrt(), &mut self.random);
        let quantum = acceleration + noise(QUANTUM_NOISE, &mut self.random);
        Measurement {
            encoder: self.read_encoder(),
            mems: acceleration + self.bias + noise(MEMS_NOISE, &mut self.random),
            quantum: self.steps.is_multiple_of(STEPS_PER_QUANTUM_SAMPLE).then_some(quantum),
        }
    }

    pub(crate) fn read_encoder(&mut self) -> Option<f64> {
        let reading = self.position + noise(ENCODER_NOISE, &mut self.random);
        Some(reading + self.encoder_offset?)
    }

    fn strike(&mut self) {
        let now = STEP * self.steps;
        for fault in self.faults_to_come.extract_if(.., |fault| fault.time <= now) {
            match fault.kind {
                FaultKind::EncoderDropout => self.encoder_offset = None,
                FaultKind::EncoderOffset(shift) => self.encoder_offset = self.encoder_offset.map(|old| old + shift),
                FaultKind::GainLoss(factor) => self.dynamics.gain *= factor,
                FaultKind::Friction(factor) => self.dynamics.friction *= factor,
                FaultKind::Push(force) => self.dynamics.push += force,
            }
        }
    }
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::EncoderDropout => write!(f, "encoder dropout"),
            Self::EncoderOffset(shift) => write!(f, "encoder offset {shift}"),
            Self::GainLoss(factor) => write!(f, "gain × {factor}"),
            Self::Friction(factor) => write!(f, "friction × {factor}"),
            Self::Push(force) => write!(f, "push {force}"),
        }
    }
}
