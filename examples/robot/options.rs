//! What an episode can be told, on the command line or by a scenario.

use crate::brain::Brain;
use crate::plant::{Fault, FaultKind};
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

const USUAL_FAULT_TIME: Duration = Duration::from_millis(1200);

#[derive(clap::Parser, Clone, Debug)]
pub(crate) struct Options {
    /// KIND[=MAGNITUDE][@SECONDS], at 1.2 s unless given: encoder_dropout, encoder_offset=0.3, gain_loss=0.4,
    /// friction=6 or push=3. May be repeated
    #[arg(long = "fault", value_name = "FAULT", value_parser = fault)]
    pub(crate) faults: Vec<Fault>,
    #[command(flatten)]
    pub(crate) brain: Brain,
    /// How many steps of 0.05 s to run
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub(crate) steps: u32,
    /// The index of the step from which the second target applies
    #[arg(long, value_name = "STEP", default_value_t = 30)]
    pub(crate) switch_at: u32,
    /// How near the last target the robot must end
    #[arg(long, default_value_t = 0.0625, value_parser = |text: &str| number(text, 0.0..=2.0))]
    pub(crate) tolerance: f64,
    /// The motor agent finds faults, but does not heal them
    #[arg(long)]
    pub(crate) no_heal: bool,
    /// No telemetry arrives in these seconds, such as 2 (from then on) or 2..3
    #[arg(long, value_name = "FROM[..TO]", value_parser = span)]
    pub(crate) drop_telemetry: Option<Range<Duration>>,
    /// The instruction is ambiguous in these seconds
    #[arg(long, value_name = "FROM[..TO]", value_parser = span)]
    pub(crate) ambiguous: Option<Range<Duration>>,
    /// An operator resets the robot at this time. May be repeated
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) reset_at: Vec<Duration>,
    /// Bypass `limit`, to see what supervision costs
    #[arg(long)]
    pub(crate) unlimited: bool,
    /// Draws the motor, the start, the targets and the noise
    #[arg(long, default_value_t = 0)]
    pub(crate) seed: u64,
}

impl Options {
    /// The options of a command line.
    pub(crate) fn of(line: &str) -> Result<Self, clap::Error> {
        clap::Parser::try_parse_from(std::iter::once("robot").chain(line.split_whitespace()))
    }
}

fn fault(text: &str) -> Result<Fault, String> {
    let (what, time) = text.split_once('@').map_or((text, None), |(what, time)| (what, Some(time)));
    let (name, magnitude) = what.split_once('=').map_or((what, None), |(name, magnitude)| (name, Some(magnitude)));
    let sized = |range| number(magnitude.ok_or_else(|| format!("give its magnitude, as in `{name}=0.5`"))?, range);
    let kind = match name {
        "encoder_dropout" if magnitude.is_some() => return Err("a dropout has no magnitude".into()),
        "encoder_dropout" => FaultKind::EncoderDropout,
        "encoder_offset" => FaultKind::EncoderOffset(sized(-2.0..=2.0)?),
        "gain_loss" => FaultKind::GainLoss(sized(0.0..=1.0)?),
        "friction" => FaultKind::Friction(sized(0.0..=100.0)?),
        "push" => FaultKind::Push(sized(-100.0..=100.0)?),
        _ => return Err("the kinds are encoder_dropout, encoder_offset, gain_loss, friction and push".into()),
    };
    Ok(Fault { kind, time: time.map_or(Ok(USUAL_FAULT_TIME), seconds)? })
}

fn number(text: &str, range: RangeInclusive<f64>) -> Result<f64, String> {
    let number = text.parse().ok().filter(|number| range.contains(number));
    number.ok_or_else(|| format!("`{text}` is not a number from {} to {}", range.start(), range.end()))
}

pub(crate) fn probability(text: &str) -> Result<f64, String> {
    number(text, 0.0..=1.0)
}

fn seconds(text: &str) -> Result<Duration, String> {
    Ok(Duration::from_micros((1e6 * number(text, 0.0..=1e6)?).round() as u64))
}

fn span(text: &str) -> Result<Range<Duration>, String> {
    let span = match text.split_once("..") {
        Some((from, to)) => seconds(from)?..seconds(to)?,
        None => seconds(text)?..Duration::MAX,
    };
    if span.is_empty() { Err("it must end after it starts".into()) } else { Ok(span) }
}
