//! The frames that a client sends.

use super::frame::{Fields, Flaw, Frame, Payload};

pub(super) const STREAM_INPUT: u16 = 0x01;
pub(super) const ABORT: u16 = 0x02;
const SET_CONFIG: u16 = 0x04;
pub(super) const SET_SYSTEM: u16 = 0x07;
const SNAPSHOT_SAVE: u16 = 0x08;
const SNAPSHOT_LOAD: u16 = 0x09;
pub(super) const RESUME: u16 = 0x0A;
const PING: u16 = 0x0E;
const SHUTDOWN: u16 = 0x0F;
pub(super) const PROBE: u16 = 0x12;
const CALL: u16 = 0x80;

const REASON: u8 = 0x02;
const RAW: u8 = 0x80;

/// What a client asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    /// A user's turn, to which the model replies.
    Input {
        /// What the user says.
        text: String,
        /// A thought comes before the response.
        reason: bool,
        /// The text is a ready-made prompt, with its own control tokens.
        raw: bool,
    },
    /// Ends the inputs and resumes that were sent before it.
    Abort,
    /// Says how to generate.
    SetConfig(GenerationConfig),
    /// A JSON object with `instructions`, or else the system prompt itself.
    SetSystem(String),
    /// Saves the conversation.
    SaveSnapshot {
        /// The file.
        path: String,
        /// The client's own note, which loading gives back.
        stream: String,
    },
    /// Loads the conversation in this file.
    LoadSnapshot(String),
    /// Goes on from a pause.
    Resume {
        /// An open thought is closed first.
        close_thought: bool,
    },
    /// Asks for a pong.
    Ping,
    /// Ends the server.
    Shutdown,
    /// Asks a question on top of the conversation, and leaves no trace.
    Probe(Probe),
    /// Our own addition to the protocol: a call, as JSON.
    Call(String),
}

/// The fields of SET_CONFIG. See [`Sampling`](crate::Sampling), which lacks the two that change nothing.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "`Sampling` explains them")]
pub struct GenerationConfig {
    pub thinking_budget: u32,
    pub temperature: f32,
    pub top_p: f32,
    pub quiescence: f32,
    pub max_tokens: u32,
    pub min_p: f32,
    pub repeat_penalty: f32,
    pub repeat_window: u32,
    pub frequency_penalty: f32,
    pub presence_penalty: f32,
    pub thinking_gate: u8,
}

/// A question that picks a candidate or, with more than one token or no candidate, writes a line.
#[derive(Clone, Debug, PartialEq)]
pub struct Probe {
    /// The most tokens to write.
    pub max_tokens: u16,
    /// Is only carried: the client decides what is sure enough.
    pub min_certainty: f32,
    /// The question.
    pub prompt: String,
    /// How the reply may begin.
    pub candidates: Vec<String>,
}

impl Request {
    /// Reads a frame's payload, or says what is wrong with it. Bytes after the last field are passed over.
    pub fn decode(frame: &Frame) -> Result<Self, &'static str> {
        let mut fields = Fields(&frame.payload);
        Ok(match frame.opcode {
            STREAM_INPUT => {
                let [mode, flags, ..] = fields.array::<8>()?;
                if mode != 0 {
                    return Err("only text, which is mode 0, is served");
                }
                Self::Input { text: fields.rest()?, reason: flags & REASON != 0, raw: flags & RAW != 0 }
            }
            ABORT => Self::Abort,
            SET_CONFIG => Self::SetConfig(GenerationConfig::decode(fields)?),
            SET_SYSTEM => Self::SetSystem(fields.rest()?),
            SNAPSHOT_SAVE => Self::SaveSnapshot { path: fields.text()?, stream: fields.text()? },
            SNAPSHOT_LOAD => Self::LoadSnapshot(fields.rest()?),
            RESUME => Self::Resume { close_thought: fields.u8() == Ok(1) },
            PING => Self::Ping,
            SHUTDOWN => Self::Shutdown,
            PROBE => {
                let (max_tokens, count, min_certainty) = (fields.u16()?, fields.u16()?, fields.f32()?);
                let prompt = fields.text()?;
                let candidates = (0..count).map(|_| fields.text()).collect::<Result<_, _>>()?;
                Self::Probe(Probe { max_tokens, min_certainty, prompt, candidates })
            }
            CALL => Self::Call(fields.rest()?),
            _ => return Err("this opcode is not served"),
        })
    }

    /// The frame for this request, unless a text is too long for its field.
    pub fn encode(&self, id: u16) -> Result<Frame, &'static str> {
        let empty = Payload::new();
        let (opcode, Payload(payload)) = match self {
            &Self::Input { ref text, reason, raw } => {
                let flags = (u8::from(reason) * REASON) | (u8::from(raw) * RAW);
                (STREAM_INPUT, empty.bytes([0, flags]).bytes([0; 6]).bytes(text))
            }
            Self::Abort => (ABORT, empty),
            Self::SetConfig(config) => (SET_CONFIG, config.encode()),
            Self::SetSystem(text) => (SET_SYSTEM, empty.bytes(text)),
            Self::SaveSnapshot { path, stream } => (SNAPSHOT_SAVE, empty.text(path)?.text(stream)?),
            Self::LoadSnapshot(path) => (SNAPSHOT_LOAD, empty.bytes(path)),
            Self::Resume { close_thought } => (RESUME, if *close_thought { empty.bytes([1]) } else { empty }),
            Self::Ping => (PING, empty),
            Self::Shutdown => (SHUTDOWN, empty),
            Self::Probe(Probe { max_tokens, min_certainty, prompt, candidates }) => {
                let head = empty.u16(*max_tokens).count(candidates.len())?.f32(*min_certainty).text(prompt)?;
                (PROBE, candidates.iter().try_fold(head, |payload, candidate| payload.text(candidate))?)
            }
            Self::Call(json) => (CALL, empty.bytes(json)),
        };
        Ok(Frame { id, opcode, payload })
    }
}

impl GenerationConfig {
    fn decode(mut fields: Fields) -> Result<Self, Flaw> {
        Ok(Self {
            thinking_budget: fields.u32()?,
            temperature: fields.f32()?,
            top_p: fields.f32()?,
            quiescence: fields.f32()?,
            max_tokens: fields.u32()?,
            min_p: fields.f32()?,
            repeat_penalty: fields.f32()?,
            repeat_window: fields.u32()?,
            frequency_penalty: fields.f32()?,
            presence_penalty: fields.f32()?,
            thinking_gate: fields.u8()?,
        })
    }

    fn encode(&self) -> Payload {
        let payload = Payload::new().u32(self.thinking_budget).f32(self.temperature).f32(self.top_p);
        let payload = payload.f32(self.quiescence).u32(self.max_tokens).f32(self.min_p).f32(self.repeat_penalty);
        let payload = payload.u32(self.repeat_window).f32(self.frequency_penalty).f32(self.presence_penalty);
        payload.bytes([self.thinking_gate])
    }
}
