//! The four sub-agents, which turn telemetry into health and a message. Each is a machine in this folder.

use crate::vocabulary::{Finding, Health};
use afsmc_host::{Definition, HostError, Models, Session, ToValue};
use std::sync::Arc;
use std::time::Duration;

/// Their names, in the order of `tick`'s fields.
pub(crate) const NAMES: [&str; 4] = ["motor", "sensors", "perception", "heartbeat"];

/// The MEMS bias, in m/s², beyond which the sensors warn.
const BIAS_LIMIT: f64 = 0.15;

pub(crate) struct SubAgents {
    motor: SubAgent,
    sensors: SubAgent,
    perception: SubAgent,
    heartbeat: SubAgent,
    last: Telemetry,
}

/// What the supervisor is told on each step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Telemetry {
    pub(crate) time: Duration,
    /// Whether it is new. Stale telemetry repeats the last values.
    pub(crate) fresh: bool,
    pub(crate) finding: Finding,
    pub(crate) encoder_trusted: bool,
    /// The estimated bias of the MEMS accelerometer, in m/s².
    pub(crate) bias: f64,
    pub(crate) quantum_sample: bool,
    pub(crate) ambiguous: bool,
}

/// One sub-agent's report.
#[derive(Clone, Debug)]
pub(crate) struct Status {
    pub(crate) health: Health,
    pub(crate) message: Arc<String>,
}

struct SubAgent {
    session: Session,
    status: Status,
}

impl Telemetry {
    /// A robot with nothing wrong, at the start.
    pub(crate) const HEALTHY: Self = Self {
        time: Duration::ZERO,
        fresh: true,
        finding: Finding::None,
        encoder_trusted: true,
        bias: 0.0,
        quantum_sample: false,
        ambiguous: false,
    };

    /// A bias that is not a number warns too.
    fn is_drifting(&self) -> bool {
        !(-BIAS_LIMIT..=BIAS_LIMIT).contains(&self.bias)
    }
}

impl SubAgents {
    pub(crate) fn new(heal: bool) -> Result<Self, HostError> {
        Ok(Self {
            motor: SubAgent::new(include_str!("motor.afsm"), &[("heal", &heal.to_string())])?,
            sensors: SubAgent::new(include_str!("sensors.afsm"), &[])?,
            perception: SubAgent::new(include_str!("perception.afsm"), &[])?,
            heartbeat: SubAgent::new(include_str!("heartbeat.afsm"), &[])?,
            last: Telemetry::HEALTHY,
        })
    }

    /// Brings every status up to date. A machine hears of a value only when it changes.
    pub(crate) fn poll(&mut self, telemetry: &Telemetry) -> Result<(), HostError> {
        let (last, time) = (std::mem::replace(&mut self.last, *telemetry), telemetry.time);
        if telemetry.finding != last.finding {
            self.motor.send(time, "found", &[&telemetry.finding.name()])?;
        }
        if (telemetry.encoder_trusted, telemetry.is_drifting()) != (last.encoder_trusted, last.is_drifting()) {
            self.sensors.send(time, "reading", &[&telemetry.encoder_trusted, &telemetry.is_drifting()])?;
        }
        if telemetry.fresh && telemetry.quantum_sample {
            self.sensors.send(time, "quantum_sample", &[])?;
        }
        if telemetry.ambiguous != last.ambiguous {
            self.perception.send(time, "instruction", &[&telemetry.ambiguous])?;
        }
        if telemetry.fresh {
            self.heartbeat.session.wait_until(time)?;
            self.heartbeat.session.send("beat", &[])?;
            // A beat can only make it better.
            if self.heartbeat.status.health != Health::Ok {
                self.heartbeat.refresh()?;
            }
        }
        self.sensors.fire_timers(time)?;
        self.heartbeat.fire_timers(time)
    }

    /// In the order of [`NAMES`].
    pub(crate) fn statuses(&self) -> [&Status; 4] {
        [&self.motor, &self.sensors, &self.perception, &self.heartbeat].map(|agent| &agent.status)
    }
}

impl SubAgent {
    fn new(source: &str, params: &[(&str, &str)]) -> Result<Self, HostError> {
        let session = Session::start(&Definition::compile(source, params)?, Models::default())?;
        Ok(Self { status: Status::of(&session)?, session })
    }

    fn send(&mut self, time: Duration, event: &str, fields: &[&dyn ToValue]) -> Result<(), HostError> {
        self.session.wait_until(time)?;
        self.session.send(event, fields)?;
        self.refresh()
    }

    fn fire_timers(&mut self, time: Duration) -> Result<(), HostError> {
        if self.session.next_deadline().is_some_and(|deadline| deadline <= time) {
            self.session.wait_until(time)?;
            self.refresh()?;
        }
        Ok(())
    }

    fn refresh(&mut self) -> Result<(), HostError> {
        self.status = Status::of(&self.session)?;
        Ok(())
    }
}

impl Status {
    fn of(session: &Session) -> Result<Self, HostError> {
        Ok(Self { health: session.get("health")?, message: session.get("message")? })
    }
}

/// What the sub-agents that are not OK have to say.
pub(crate) fn complaints(statuses: [&Status; 4]) -> String {
    let unwell = NAMES.iter().zip(statuses).filter(|(_, status)| status.health != Health::Ok);
    unwell.map(|(name, status)| format!("{name}: {}", status.message)).collect::<Vec<_>>().join("; ")
}
