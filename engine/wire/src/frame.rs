//! The header that every frame has, and the fields of a payload. Numbers are little-endian.

use std::io::{self, Read, Write};

/// The largest payload.
pub const MAX_PAYLOAD: usize = 64 << 20;

const MAGIC: [u8; 4] = *b"XLUS";
const VERSION: u16 = 1;
const HEADER: usize = 16;

/// A message in either direction, with its payload still unread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The client's number for a request, which the replies repeat.
    pub id: u16,
    /// What kind of message it is.
    pub opcode: u16,
    /// What follows the header.
    pub payload: Vec<u8>,
}

/// Why a stream holds no further frame. Nothing after it can be trusted.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum FrameError {
    #[error("this is not a frame: it does not begin with XLUS")]
    Magic,
    #[error("the frame has version {version}, and only version {VERSION} is served")]
    Version { id: u16, version: u16 },
    #[error("the payload has {length} bytes, and the limit is {} MiB", MAX_PAYLOAD >> 20)]
    TooLarge { id: u16, opcode: u16, length: usize },
    #[error("the stream ends inside a frame")]
    CutShort,
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Frame {
    /// Reads one frame, or nothing if the stream ends before it.
    pub fn read(input: &mut impl Read) -> Result<Option<Self>, FrameError> {
        let magic = read_up_to(input, MAGIC.len())?;
        if magic.is_empty() {
            return Ok(None);
        }
        if !MAGIC.starts_with(&magic) {
            return Err(FrameError::Magic);
        }
        let header = <[u8; HEADER - MAGIC.len()]>::try_from(read_up_to(input, HEADER - MAGIC.len())?);
        let [v0, v1, i0, i1, o0, o1, _, _, length @ ..] = header.map_err(|_| FrameError::CutShort)?;
        let [version, id, opcode] = [[v0, v1], [i0, i1], [o0, o1]].map(u16::from_le_bytes);
        let length = u32::from_le_bytes(length) as usize;
        if version != VERSION {
            return Err(FrameError::Version { id, version });
        }
        if length > MAX_PAYLOAD {
            return Err(FrameError::TooLarge { id, opcode, length });
        }
        let payload = read_up_to(input, length)?;
        if payload.len() < length { Err(FrameError::CutShort) } else { Ok(Some(Self { id, opcode, payload })) }
    }

    /// Writes the frame in one piece, and flushes it.
    pub fn write(&self, output: &mut impl Write) -> io::Result<()> {
        if self.payload.len() > MAX_PAYLOAD {
            let (id, opcode, length) = (self.id, self.opcode, self.payload.len());
            return Err(io::Error::other(FrameError::TooLarge { id, opcode, length }));
        }
        let header = Payload::new().bytes(MAGIC).u16(VERSION).u16(self.id).u16(self.opcode).u16(0);
        output.write_all(&header.u32(self.payload.len() as u32).bytes(&self.payload).0)?;
        output.flush()
    }
}

/// Takes memory only as the bytes arrive, so that a header alone costs none.
fn read_up_to(input: &mut impl Read, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// What is wrong with a payload.
pub(super) type Flaw = &'static str;

/// The part of a payload that has not been read yet.
pub(super) struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    const SHORT: Flaw = "the payload is too short";

    pub(super) fn array<const N: usize>(&mut self) -> Result<[u8; N], Flaw> {
        let (&first, rest) = self.0.split_first_chunk().ok_or(Self::SHORT)?;
        self.0 = rest;
        Ok(first)
    }

    pub(super) fn u8(&mut self) -> Result<u8, Flaw> {
        self.array().map(u8::from_le_bytes)
    }

    pub(super) fn u16(&mut self) -> Result<u16, Flaw> {
        self.array().map(u16::from_le_bytes)
    }

    pub(super) fn u32(&mut self) -> Result<u32, Flaw> {
        self.array().map(u32::from_le_bytes)
    }

    pub(super) fn u64(&mut self) -> Result<u64, Flaw> {
        self.array().map(u64::from_le_bytes)
    }

    pub(super) fn f32(&mut self) -> Result<f32, Flaw> {
        self.array().map(f32::from_le_bytes)
    }

    /// A text after its length as a u16.
    pub(super) fn text(&mut self) -> Result<String, Flaw> {
        let length = self.u16()?.into();
        Self(self.0.split_off(..length).ok_or(Self::SHORT)?).rest()
    }

    /// A text that runs to the end.
    pub(super) fn rest(self) -> Result<String, Flaw> {
        str::from_utf8(self.0).map(String::from).map_err(|_| "the text is not UTF-8")
    }
}

/// A payload that is being written.
pub(super) struct Payload(pub Vec<u8>);

impl Payload {
    pub(super) fn new() -> Self {
        Self(Vec::new())
    }

    pub(super) fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend(bytes.as_ref());
        self
    }

    pub(super) fn u16(self, number: u16) -> Self {
        self.bytes(number.to_le_bytes())
    }

    pub(super) fn u32(self, number: u32) -> Self {
        self.bytes(number.to_le_bytes())
    }

    pub(super) fn u64(self, number: u64) -> Self {
        self.bytes(number.to_le_bytes())
    }

    pub(super) fn f32(self, number: f32) -> Self {
        self.bytes(number.to_le_bytes())
    }

    /// A count or a length as a u16.
    pub(super) fn count(self, count: usize) -> Result<Self, Flaw> {
        Ok(self.u16(count.try_into().map_err(|_| "a text or a list passes the protocol's limit of 65,535")?))
    }

    /// A text after its length.
    pub(super) fn text(self, text: &str) -> Result<Self, Flaw> {
        Ok(self.count(text.len())?.bytes(text))
    }
}
