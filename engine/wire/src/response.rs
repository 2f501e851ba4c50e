//! The frames that a server sends.

use super::frame::{Fields, Frame, Payload};
use afsmc_engine::Stop;

const STREAM_CONTENT: u16 = 0x101;
const STREAM_THOUGHT: u16 = 0x102;
const TURN_COMPLETE: u16 = 0x103;
const STATUS: u16 = 0x106;
const SNAPSHOT_STATUS: u16 = 0x107;
const RESULT: u16 = 0x10C;
const PONG: u16 = 0x10E;
const RETURN: u16 = 0x180;
const ERROR: u16 = 0x1FF;

/// The same in every token's frame.
const LAYER_MASK: u64 = (1 << 48) - 1;
const STOPS: [(u8, Stop); 4] = [(0, Stop::EndOfTurn), (1, Stop::MaxTokens), (2, Stop::Aborted), (4, Stop::Paused)];

/// The index in the result of a probe that failed. No candidate has it.
pub const NO_WINNER: u16 = u16::MAX;

/// What a server says.
#[derive(Clone, Debug, PartialEq)]
pub enum Response {
    /// A token of a thought or of a response.
    Token(Token),
    /// The end of an input's or a resume's tokens.
    TurnComplete {
        /// How many there were.
        tokens: u32,
        /// How long they took.
        ms: u32,
        /// Tokens a second.
        rate: f32,
        /// Why they ended.
        stop: Stop,
    },
    /// What the server is doing.
    Status(Status),
    /// A snapshot has been saved or loaded.
    Snapshot {
        /// Loaded, and not saved.
        was_loaded: bool,
        /// The ring's slots in use.
        slots: u16,
        /// How many tokens have been said.
        clock: u64,
        /// The note that it was saved with.
        stream: String,
    },
    /// The result of a probe.
    ProbeResult(ProbeResult),
    /// The reply to a ping.
    Pong,
    /// The result of a call, as JSON.
    Return(String),
    /// Why a request was not carried out.
    Error(String),
}

/// A [`Piece`](crate::Piece) on the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Piece` explains them")]
pub struct Token {
    pub token: u32,
    pub clock: u64,
    pub thinking: bool,
    pub text: String,
}

/// A report of progress.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Status {
    /// What is being done.
    pub activity: Activity,
    /// The model runs on a GPU.
    pub on_gpu: bool,
    /// The ring's slots in use.
    pub slots: u16,
    /// Tokens a second, while generating.
    pub rate: f32,
    /// How far the work has got.
    pub current: u32,
    /// How much there is, if that is known.
    pub total: u32,
}

/// What a server is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Activity {
    /// It waits for a request.
    #[default]
    Idle,
    /// It reads a prompt.
    Encoding,
    /// It writes.
    Generating,
}

/// What a probe found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProbeResult {
    /// The winner's place among the candidates, 0 for a text, or [`NO_WINNER`].
    pub index: u16,
    /// The winner's probability.
    pub confidence: f32,
    /// In nats.
    pub entropy: f32,
    /// How long it took.
    pub ms: f32,
    /// What a generative probe wrote.
    pub text: String,
}

impl Response {
    /// Reads a frame's payload, or says what is wrong with it.
    pub fn decode(frame: &Frame) -> Result<Self, &'static str> {
        let mut fields = Fields(&frame.payload);
        Ok(match frame.opcode {
            STREAM_CONTENT | STREAM_THOUGHT => {
                let (token, clock, _) = (fields.u32()?, fields.u64()?, fields.array::<10>()?);
                Self::Token(Token { token, clock, thinking: frame.opcode == STREAM_THOUGHT, text: fields.text()? })
            }
            TURN_COMPLETE => {
                let (tokens, ms, rate, reason) = (fields.u32()?, fields.u32()?, fields.f32()?, fields.u8()?);
                let (_, stop) = STOPS.into_iter().find(|&(code, _)| code == reason).ok_or("an unknown stop reason")?;
                Self::TurnComplete { tokens, ms, rate, stop }
            }
            STATUS => {
                let ([activity, gpu], slots, _) = (fields.array()?, fields.u16()?, fields.u32()?);
                let activity = match activity {
                    0 => Activity::Idle,
                    2 => Activity::Generating,
                    _ => Activity::Encoding,
                };
                let (rate, current, total) = (fields.f32()?, fields.u32()?, fields.u32()?);
                Self::Status(Status { activity, on_gpu: gpu != 0, slots, rate, current, total })
            }
            SNAPSHOT_STATUS => {
                let ([status, _], slots, clock) = (fields.array()?, fields.u16()?, fields.u64()?);
                Self::Snapshot { was_loaded: status == 1, slots, clock, stream: fields.text()? }
            }
            RESULT => {
                let (index, confidence, entropy, ms) = (fields.u16()?, fields.f32()?, fields.f32()?, fields.f32()?);
                Self::ProbeResult(ProbeResult { index, confidence, entropy, ms, text: fields.text()? })
            }
            PONG => Self::Pong,
            RETURN => Self::Return(fields.rest()?),
            ERROR => Self::Error(fields.rest()?),
            _ => return Err("an unknown opcode"),
        })
    }

    /// The frame for this response, unless a text is too long for its field.
    pub fn encode(&self, id: u16) -> Result<Frame, &'static str> {
        let empty = Payload::new();
        let (opcode, Payload(payload)) = match *self {
            Self::Token(Token { token, clock, thinking, ref text }) => (
                if thinking { STREAM_THOUGHT } else { STREAM_CONTENT },
                empty.u32(token).u64(clock).u64(LAYER_MASK).u16(0).text(text)?,
            ),
            Self::TurnComplete { tokens, ms, rate, stop } => {
                let reason = STOPS.into_iter().find(|&(_, other)| other == stop).map_or(0, |(code, _)| code);
                (TURN_COMPLETE, empty.u32(tokens).u32(ms).f32(rate).u32(reason.into()))
            }
            Self::Status(Status { activity, on_gpu, slots, rate, current, total }) => {
                let head = empty.bytes([activity as u8, on_gpu.into()]).u16(slots).u32(0);
                (STATUS, head.f32(rate).u32(current).u32(total))
            }
            Self::Snapshot { was_loaded, slots, clock, ref stream } => {
                (SNAPSHOT_STATUS, empty.u16(was_loaded.into()).u16(slots).u64(clock).text(stream)?)
            }
            Self::ProbeResult(ProbeResult { index, confidence, entropy, ms, ref text }) => {
                (RESULT, empty.u16(index).f32(confidence).f32(entropy).f32(ms).text(text)?)
            }
            Self::Pong => (PONG, empty),
            Self::Return(ref json) => (RETURN, empty.bytes(json)),
            Self::Error(ref text) => (ERROR, empty.bytes(text)),
        };
        Ok(Frame { id, opcode, payload })
    }
}
