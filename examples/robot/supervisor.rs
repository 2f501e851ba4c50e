//! The supervisor: `robot.afsm` in a session, fed by the sub-agents. Start here to see how afsmc is embedded.

use crate::brain::Brain;
use crate::logs::Logs;
use crate::sub_agents::{SubAgents, Telemetry, complaints};
use crate::vocabulary::{Action, Mode};
use afsmc_host::{Definition, HostError, Response, Session};

pub(crate) const SOURCE: &str = include_str!("../robot.afsm");

pub(crate) struct Supervisor {
    pub(crate) sub_agents: SubAgents,
    /// Every step's record goes to the logs.
    pub(crate) session: Session<Logs>,
    has_adviser: bool,
    scale: f64,
}

impl Supervisor {
    pub(crate) fn new(brain: &Brain, heal: bool) -> Result<Self, HostError> {
        let has_adviser = brain.has_adviser();
        let params = [("llm", &*has_adviser.to_string()), ("threshold", &*brain.threshold().to_string())];
        let definition = Definition::compile(SOURCE, &params)?;
        let session = Session::start_with(&definition, brain.models(&definition)?, brain.answering(), Logs::new())?;
        Ok(Self { sub_agents: SubAgents::new(heal)?, scale: session.get("scale")?, session, has_adviser })
    }

    /// One supervision step. It never waits for a model in the background. After an error nothing moves.
    pub(crate) fn observe(&mut self, telemetry: &Telemetry) -> Result<Mode, HostError> {
        self.scale = 0.0;
        self.sub_agents.poll(telemetry)?;
        let statuses = self.sub_agents.statuses();
        self.session.sink_mut().expect_tick(telemetry.time, statuses);
        let [motor, sensor, perception, heartbeat] = statuses.map(|status| status.health.name());
        if self.has_adviser {
            self.session.send("tick", &[&motor, &sensor, &perception, &heartbeat, &complaints(statuses)])?;
        } else {
            self.session.send("tick", &[&motor, &sensor, &perception, &heartbeat])?;
        }
        self.scale = self.session.get("scale")?;
        Ok(self.logs().mode)
    }

    /// As much of a motor command as may get through.
    pub(crate) fn limit(&self, command: f64) -> f64 {
        self.scale * command
    }

    /// An operator has inspected the robot. Outside SAFE_STOP that is refused, and logged.
    pub(crate) fn human_reset(&mut self) -> Result<Response, HostError> {
        let response = self.session.send("reset", &[])?;
        self.scale = self.session.get("scale")?;
        Ok(response)
    }

    pub(crate) fn action(&self) -> Result<Action, HostError> {
        self.session.get("action")
    }

    pub(crate) fn logs(&self) -> &Logs {
        self.session.sink()
    }
}
