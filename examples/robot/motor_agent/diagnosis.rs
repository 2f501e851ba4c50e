//! Learns the healthy motor, and finds which one of its parameters has changed.

use super::belief::Belief;
use crate::plant::{Dynamics, sliding};
use crate::vocabulary::Finding;
use std::collections::VecDeque;

const WINDOW: usize = 16;
const LEAST_SAMPLES: usize = 8;
const LEAST_SPEED: f64 = 0.1;
const FORGETTING: f64 = 0.995;
/// The deviation of the gain and the damping before any sample, in units of a sample's own.
const PRIOR: f64 = 10.0;
/// The least sum of squares of what a parameter multiplies, for its fit to mean anything.
const LEAST_EXCITATION: f64 = 2.0;
const MOST_MEAN_RESIDUAL: f64 = 0.05;
/// Fits whose residuals are within this factor are rivals.
const RIVALRY: f64 = 1.3;
const STEPS_TO_CONFIRM: u32 = 3;
const DEAD_GAIN: f64 = 1.2;
const STEPS_TO_GIVE_UP: u32 = 25;

/// What a change of the gain, the friction or the push would mean.
const SUSPECTS: [Finding; 3] = [Finding::WeakActuator, Finding::MoreFriction, Finding::ExternalPush];
const GAIN: usize = 0;

pub(super) struct Diagnosis {
    /// The latest finding. Another may replace it, but it is never cleared.
    pub(super) finding: Finding,
    /// The motor as it is now, once something has been found.
    pub(super) faulty: Option<Dynamics>,
    gain_and_damping: Belief<2>,
    window: VecDeque<Sample>,
    /// The last step's best fit, and for how many steps in a row it has been that.
    streak: (Finding, u32),
    steps_dead: u32,
}

/// One step, as estimated.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) command: f64,
    pub(super) velocity: f64,
    pub(super) acceleration: f64,
}

/// The healthy motor with one parameter changed.
#[derive(Clone, Copy)]
struct Fit {
    suspect: usize,
    dynamics: Dynamics,
    excitation: f64,
    residual: f64,
    /// Whether the change is large enough to be one.
    is_fault: bool,
}

impl Sample {
    /// What each of the [`SUSPECTS`] multiplies.
    fn levers(&self) -> [f64; 3] {
        [self.command, -sliding(self.velocity), 1.0]
    }

    fn unexplained_by(&self, dynamics: &Dynamics) -> f64 {
        self.acceleration - dynamics.acceleration(self.command, self.velocity)
    }
}

impl Diagnosis {
    pub(super) fn new() -> Self {
        Self {
            finding: Finding::None,
            faulty: None,
            gain_and_damping: Belief::new([Dynamics::NOMINAL.gain, Dynamics::NOMINAL.damping], [PRIOR; 2]),
            window: VecDeque::with_capacity(WINDOW),
            streak: (Finding::None, 0),
            steps_dead: 0,
        }
    }

    pub(super) fn healthy(&self) -> Dynamics {
        let [gain, damping] = self.gain_and_damping.mean;
        Dynamics { gain, damping, ..Dynamics::NOMINAL }
    }

    pub(super) fn add(&mut self, sample: Sample) {
        if self.finding == Finding::Unrecoverable {
            return;
        }
        if self.window.len() == WINDOW {
            self.window.pop_front();
        }
        self.window.push_back(sample);
        // Near rest a load would pass for a change of gain, so only a moving motor teaches anything.
        if self.finding == Finding::None && sample.velocity.abs() > LEAST_SPEED {
            let driven = sample.acceleration + Dynamics::NOMINAL.friction * sliding(sample.velocity);
            self.gain_and_damping.forget(FORGETTING, PRIOR);
            self.gain_and_damping.observe([sample.command, -sample.velocity], driven, 1.0);
        }

        let fit = self.best_fit().filter(|fit| fit.is_fault);
        let found = fit.map_or(Finding::None, |fit| SUSPECTS[fit.suspect]);
        self.streak = (found, if found == self.streak.0 { self.streak.1.saturating_add(1) } else { 1 });
        let confirmed = fit.filter(|_| self.streak.1 >= STEPS_TO_CONFIRM).map(|fit| fit.dynamics);
        if confirmed.is_some() {
            (self.finding, self.faulty) = (found, confirmed);
        }

        let is_dead = self.finding == Finding::WeakActuator
            && self.fit(GAIN, &self.healthy()).is_some_and(|fit| fit.dynamics.gain < DEAD_GAIN);
        self.steps_dead = if is_dead { self.steps_dead + 1 } else { 0 };
        if self.steps_dead >= STEPS_TO_GIVE_UP {
            self.finding = Finding::Unrecoverable;
        }
    }

    fn sum(&self, term: impl Fn(&Sample) -> f64) -> f64 {
        self.window.iter().map(term).sum()
    }

    /// The one change that explains the window, if there is one.
    fn best_fit(&self) -> Option<Fit> {
        if self.window.len() < LEAST_SAMPLES {
            return None;
        }
        let healthy = self.healthy();
        let unexplained = self.sum(|sample| sample.unexplained_by(&healthy).powi(2));
        let most_residual = f64::min(unexplained / 2.0, MOST_MEAN_RESIDUAL * self.window.len() as f64);
        let fits = (0..SUSPECTS.len()).filter_map(|suspect| self.fit(suspect, &healthy));
        let fits: Vec<Fit> = fits.filter(|fit| fit.residual <= most_residual).collect();
        // At rest a push looks like a dead actuator, so a finding stands for as long as it explains the window.
        if let Some(&standing) = fits.iter().find(|fit| SUSPECTS[fit.suspect] == self.finding) {
            return Some(standing);
        }

        // Of rivals, take the one that explains most when all the parameters may change together.
        let least = fits.iter().map(|fit| fit.residual).reduce(f64::min)?;
        let mut joint = Belief::new([0.0; 3], [PRIOR; 3]);
        self.window.iter().for_each(|sample| joint.observe(sample.levers(), sample.unexplained_by(&healthy), 0.1));
        let share = |fit: &Fit| joint.mean[fit.suspect].powi(2) * fit.excitation;
        let rivals = fits.into_iter().filter(|fit| fit.residual <= RIVALRY * least);
        rivals.max_by(|one, other| share(one).total_cmp(&share(other)))
    }

    /// The least-squares change of one parameter, if the window says enough about it.
    fn fit(&self, suspect: usize, healthy: &Dynamics) -> Option<Fit> {
        let excitation = self.sum(|sample| sample.levers()[suspect].powi(2));
        if excitation <= LEAST_EXCITATION {
            return None;
        }
        let change = self.sum(|sample| sample.levers()[suspect] * sample.unexplained_by(healthy)) / excitation;
        let mut dynamics = *healthy;
        *[&mut dynamics.gain, &mut dynamics.friction, &mut dynamics.push][suspect] += change;
        let is_fault = [dynamics.gain < 0.65 * healthy.gain, dynamics.friction > 1.0, dynamics.push.abs() > 1.5];
        let residual = self.sum(|sample| sample.unexplained_by(&dynamics).powi(2));
        Some(Fit { suspect, dynamics, excitation, residual, is_fault: is_fault[suspect] })
    }
}
