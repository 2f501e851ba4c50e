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
    /// The machine's `scale`, with the mode and the action that it follows from.
    scale: Option<(f64, (Mode, Action))>,
}

impl Supervisor {
    pub(crate) fn new(brain: &Brain, heal: bool) -> Result<Self, HostError> {
        let has_adviser = brain.has_adviser();
        let params = [("llm", &*has_adviser.to_string()), ("threshold", &*brain.threshold().to_string())];
        let definition = Definition::compile(SOURCE, &params)?;
        let session = Session::start_with(&definition, brain.models(&definition)?, brain.answering(), Logs::new())?;
        let mut supervisor = Self { sub_agents: SubAgents::new(heal)?, scale: None, session, has_adviser };
        supervisor.read_scale(None)?;
        Ok(supervisor)
    }

    /// One supervision step. It never waits for a model in the background. After an error nothing moves.
    pub(crate) fn observe(&mut self, telemetry: &Telemetry) -> Result<Mode, HostError> {
        let known = self.scale.take();
        self.sub_agents.poll(telemetry)?;
        let statuses = self.sub_agents.statuses();
        self.session.sink_mut().expect_tick(telemetry.time, statuses);
        let [motor, sensor, perception, heartbeat] = statuses.map(|status| status.health);
        if self.has_adviser {
            self.session.send("tick", &[&motor, &sensor, &perception, &heartbeat, &complaints(statuses)])?;
        } else {
            self.session.send("tick", &[&motor, &sensor, &perception, &heartbeat])?;
        }
        self.read_scale(known)?;
        Ok(self.logs().mode)
    }

    fn read_scale(&mut self, known: Option<(f64, (Mode, Action))>) -> Result<(), HostError> {
        let now = (self.logs().mode, self.action()?);
        self.scale = match known {
            Some((_, before)) if before == now => known,
            _ => Some((self.session.get("scale")?, now)),
        };
        Ok(())
    }

    /// As much of a motor command as may get through.
    pub(crate) fn limit(&self, command: f64) -> f64 {
        self.scale.map_or(0.0, |(scale, _)| scale * command)
    }

    /// An operator has inspected the robot. Outside SAFE_STOP that is refused, and logged.
    pub(crate) fn human_reset(&mut self) -> Result<Response, HostError> {
        let response = self.session.send("reset", &[])?;
        self.read_scale(None)?;
        Ok(response)
    }

    pub(crate) fn action(&self) -> Result<Action, HostError> {
        self.session.get("action")
    }

    pub(crate) fn logs(&self) -> &Logs {
        self.session.sink()
    }
}
