//! The motor agent. It estimates, diagnoses and heals from commands and measurements alone.

mod belief;
mod diagnosis;

use crate::plant::{DT, ENCODER_NOISE, MEMS_BIAS, MEMS_NOISE, MEMS_WALK, METRES, Measurement};
use crate::vocabulary::Finding;
use belief::Belief;
use diagnosis::{Diagnosis, Sample};

const READINGS_TO_LOSE: u32 = 2;
const READINGS_TO_JUMP: u32 = 3;
const READINGS_TO_TRUST: u32 = 10;
/// How near the estimate a reading must be to count towards trust.
const AGREEMENT: f64 = 0.04;
/// Healing divides by the fitted gain, but by no less than this.
const LEAST_GAIN: f64 = 1.5;
/// Beyond this position the rail's end may be stopping the motor, which says nothing of its health.
const NEAR_THE_END: f64 = 0.98;
/// The deviation of the acceleration that the motor model predicts.
const MODEL_NOISE: f64 = 0.5;

pub(crate) struct MotorAgent {
    heals: bool,
    /// The position, the velocity and the MEMS bias, all in units of position.
    filter: Belief<3>,
    diagnosis: Diagnosis,
    encoder_finding: Finding,
    /// How many readings in a row were missing, far off and near.
    missing: u32,
    far: u32,
    near: u32,
}

impl MotorAgent {
    /// Starts at rest, where the encoder says that it is.
    pub(crate) fn new(heals: bool, position: f64) -> Self {
        Self {
            heals,
            filter: Belief::new([position, 0.0, 0.0], [ENCODER_NOISE, 0.0, MEMS_BIAS / METRES]),
            diagnosis: Diagnosis::new(),
            encoder_finding: Finding::None,
            missing: 0,
            far: 0,
            near: 0,
        }
    }

    pub(crate) fn position(&self) -> f64 {
        self.filter.mean[0]
    }

    pub(crate) fn velocity(&self) -> f64 {
        self.filter.mean[1]
    }

    /// In m/s².
    pub(crate) fn bias(&self) -> f64 {
        self.filter.mean[2] * METRES
    }

    /// The gravest of its findings.
    pub(crate) fn finding(&self) -> Finding {
        self.diagnosis.finding.max(self.encoder_finding)
    }

    pub(crate) fn trusts_encoder(&self) -> bool {
        self.encoder_finding == Finding::None
    }

    /// The command that makes the motor as it is now do what the healthy one would have done.
    pub(crate) fn compensate(&self, command: f64) -> f64 {
        if self.diagnosis.finding == Finding::Unrecoverable {
            return 0.0;
        }
        let Some(faulty) = self.diagnosis.faulty.filter(|_| self.heals) else { return command };
        let wanted = self.diagnosis.healthy().acceleration(command, self.velocity());
        ((wanted - faulty.acceleration(0.0, self.velocity())) / faulty.gain.max(LEAST_GAIN)).clamp(-1.0, 1.0)
    }

    /// Takes the command that really reached the motor, and what was measured after it.
    pub(crate) fn update(&mut self, command: f64, measured: &Measurement) {
        if let Some(quantum) = measured.quantum {
            self.filter.observe([0.0, 0.0, 1.0], (measured.mems - quantum) / METRES, MEMS_NOISE / METRES);
        }
        let (velocity, acceleration) = (self.velocity(), (measured.mems - self.bias()) / METRES);
        let ignores_encoder = self.heals && !self.trusts_encoder();
        if ignores_encoder {
            let model = self.diagnosis.faulty.unwrap_or(self.diagnosis.healthy());
            self.predict(model.acceleration(command, velocity), 0.0, MODEL_NOISE);
            if self.position().abs() > 1.0 {
                (self.filter.mean[0], self.filter.mean[1]) = (self.position().signum(), 0.0);
            }
        } else {
            self.predict(measured.mems / METRES, 1.0, MEMS_NOISE / METRES);
        }

        self.judge_encoder(measured.encoder, acceleration);
        // A reading that is far off waits for the verdict. Without healing, the verdict changes nothing.
        let is_used = if self.trusts_encoder() { self.far == 0 } else { !self.heals };
        if let Some(reading) = measured.encoder.filter(|_| is_used) {
            self.filter.observe([1.0, 0.0, 0.0], reading, ENCODER_NOISE);
        }
        if self.trusts_encoder() && self.position().abs() < NEAR_THE_END {
            self.diagnosis.add(Sample { command, velocity, acceleration });
        }
    }

    /// Dead reckoning, from an acceleration that holds so much of the bias.
    fn predict(&mut self, acceleration: f64, biased: f64, deviation: f64) {
        let matrix = [[1.0, DT, -biased * DT * DT], [0.0, 1.0, -biased * DT], [0.0, 0.0, 1.0]];
        self.filter.advance(matrix, [acceleration * DT * DT, acceleration * DT, 0.0]);
        self.filter.blur([deviation * DT * DT, deviation * DT, MEMS_WALK / METRES * DT.sqrt()]);
        // The rail's end takes the velocity at once but not the way made in that step, and no accelerometer shows it.
        if self.position().abs() > 1.0 - DT * DT * acceleration.abs() {
            self.filter.blur([DT * DT * acceleration.abs(), 0.0, 0.0]);
        }
    }

    fn judge_encoder(&mut self, reading: Option<f64>, acceleration: f64) {
        let gap = reading.map(|reading| (reading - self.position()).abs());
        let count = |run: &mut u32, goes_on: bool| *run = if goes_on { run.saturating_add(1) } else { 0 };
        count(&mut self.missing, gap.is_none());
        count(&mut self.far, gap.is_some_and(|gap| gap > 0.035 + 0.004 * acceleration.abs()));
        count(&mut self.near, gap.is_some_and(|gap| gap <= AGREEMENT));
        if self.missing >= READINGS_TO_LOSE {
            self.encoder_finding = Finding::EncoderLost;
        } else if self.far >= READINGS_TO_JUMP {
            self.encoder_finding = Finding::EncoderJump;
        } else if self.heals && self.near >= READINGS_TO_TRUST {
            self.encoder_finding = Finding::None;
        }
    }
}
