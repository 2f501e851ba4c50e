//! Saving a conversation: a snapshot of all of it, or a journal of its latest tokens.
//!
//! Both are [`MAGIC`], a version as a u32, a SHA-256 of the rest, a u32 length, and a header of that length
//! in JSON. A snapshot goes on with each layer's keys and values in half precision. Numbers are little-endian.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::ring::{Ring, RingShape, window};
use super::{Conversation, Phase, TurnState};
use afsmc_engine_base::files::hex;
use afsmc_engine_base::{EngineError, Result};

const MAGIC: &[u8] = b"afsmc conversation\n";
const VERSION: u32 = 1;
const CHECKSUM: usize = 32;
const BODY: usize = MAGIC.len() + size_of::<u32>() + CHECKSUM;
/// Angles are still exact at this clock, which is centuries away.
const MOST_CLOCK: usize = 1 << 40;

#[derive(Deserialize, Serialize)]
struct Header {
    /// What a snapshot says of its ring. A journal has none.
    ring: Option<RingHeader>,
    /// The ring's clock, once it has `tokens`.
    clock: usize,
    /// In a snapshot, the token in each slot. In a journal, the latest ones in order.
    tokens: Vec<u32>,
    state: TurnState,
    /// A hash of what all these tokens spell, by which another tokenizer is found out.
    spelling: String,
}

#[derive(Deserialize, Serialize)]
struct RingHeader {
    /// The fingerprint of the weights that gave the keys and values.
    weights: String,
    context: usize,
    anchors: usize,
}

/// Whether a file that starts with these bytes is a saved conversation. 32 of them are enough.
pub fn is_snapshot(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

impl Conversation {
    /// The whole conversation, but for its sampling settings.
    pub fn snapshot(&mut self) -> Result<Vec<u8>> {
        let config = self.model.weights.config();
        let (weights, anchors) = (hex(self.model.weights.fingerprint()), self.ring.shape.anchors);
        let mut bytes =
            self.begin(Some(RingHeader { weights, context: config.context, anchors }), self.ring.tokens.clone())?;
        bytes.reserve_exact(config.layers * self.slots() * self.bytes_per_slot());
        for layer in (0..config.layers).filter(|_| self.slots() > 0) {
            bytes.extend(bytemuck::cast_slice(&self.ring.probes.cache().save(layer, self.slots())?));
        }
        self.journal = Some(Vec::new());
        Ok(seal(bytes))
    }

    /// What has been said since the last journal or snapshot. Nothing, where only a snapshot will do.
    pub fn journal(&mut self) -> Result<Option<Vec<u8>>> {
        let tokens = self.journal.as_mut().map(std::mem::take);
        tokens.map(|tokens| self.begin(None, tokens).map(seal)).transpose()
    }

    /// Becomes the conversation of a snapshot, or goes on by the journal that follows its present state.
    ///
    /// With the weights that saved it, it goes on exactly. Other weights with the same tokenizer read
    /// again what was in view. If the bytes cannot be used, nothing changes.
    pub fn restore(&mut self, bytes: &[u8]) -> Result<()> {
        let (header, layers) = open(bytes)?;
        self.check(&header)?;
        match &header.ring {
            Some(saved) => self.restore_ring(&header, saved, layers)?,
            None => {
                self.ring.append(&header.tokens)?;
                // A ring that was read again has another clock, and so needs a snapshot of its own.
                self.journal = (self.ring.clock == header.clock).then(Vec::new);
            }
        }
        self.state = header.state;
        Ok(())
    }

    fn restore_ring(&mut self, Header { clock, tokens, .. }: &Header, saved: &RingHeader, layers: &[u8]) -> Result<()> {
        let config = self.model.weights.config();
        let shape = RingShape::new(saved.context.min(MOST_CLOCK), saved.anchors).map_err(|_| damaged())?;
        if *clock > MOST_CLOCK || tokens.len() != shape.slots.min(*clock) {
            return Err(damaged());
        }
        let layer_bytes = tokens.len() * self.bytes_per_slot();
        let is_same_model = saved.weights == hex(self.model.weights.fingerprint()) && saved.context == config.context;
        if !is_same_model || layers.len() != config.layers * layer_bytes || layers.is_empty() {
            return self.rebuild(&tokens[..shape.anchors.min(tokens.len())], &window(shape, *clock, tokens));
        }
        let mut ring = Ring::new(&self.model, shape.anchors)?;
        ring.load(*clock, tokens.clone(), layers.chunks(layer_bytes).map(bytemuck::pod_collect_to_vec))?;
        (self.ring, self.journal) = (ring, Some(Vec::new()));
        Ok(())
    }

    fn check(&self, Header { tokens, state, spelling, .. }: &Header) -> Result<()> {
        if self.spelling(tokens, state).ok().as_ref() != Some(spelling) {
            return Err(EngineError::Snapshot("it was saved by a model with another tokenizer".into()));
        }
        let is_open = matches!(state.phase, Phase::Thought | Phase::Response);
        if is_open && state.waiting.is_empty() { Err(damaged()) } else { Ok(()) }
    }

    fn spelling(&self, tokens: &[u32], state: &TurnState) -> Result<String> {
        let all = [tokens, &state.waiting, &state.passage.tokens].concat();
        if all.iter().any(|&token| token as usize >= self.model.weights.config().vocabulary) {
            return Err(damaged());
        }
        Ok(hex(Sha256::digest(self.model.tokenizer.decode(&all)?.as_bytes()).as_slice()))
    }

    fn bytes_per_slot(&self) -> usize {
        2 * self.model.weights.config().kv_width() * size_of::<half::f16>()
    }

    /// Everything up to the end of the header, with room for the checksum.
    fn begin(&self, ring: Option<RingHeader>, tokens: Vec<u32>) -> Result<Vec<u8>> {
        let spelling = self.spelling(&tokens, &self.state)?;
        let header = Header { ring, clock: self.ring.clock, tokens, state: self.state.clone(), spelling };
        let header = serde_json::to_vec(&header).expect("plain data can be written as JSON");
        let length = (header.len() as u32).to_le_bytes();
        Ok([MAGIC, &VERSION.to_le_bytes(), &[0; CHECKSUM], &length, &header].concat())
    }
}

fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    let sum = Sha256::digest(&bytes[BODY..]);
    bytes[BODY - CHECKSUM..BODY].copy_from_slice(&sum);
    bytes
}

/// The header, and the bytes after it.
fn open(bytes: &[u8]) -> Result<(Header, &[u8])> {
    let rest = bytes.strip_prefix(MAGIC).ok_or_else(|| EngineError::Snapshot("it is not a snapshot".into()))?;
    let (&version, rest) = rest.split_first_chunk().ok_or_else(damaged)?;
    let version = u32::from_le_bytes(version);
    if version != VERSION {
        return Err(EngineError::Snapshot(format!(
            "its format is version {version}, and this release reads {VERSION}"
        )));
    }
    let intact = || {
        let (sum, body) = rest.split_at_checked(CHECKSUM)?;
        let (&length, body) = Some(body).filter(|body| Sha256::digest(body).as_slice() == sum)?.split_first_chunk()?;
        let (header, layers) = body.split_at_checked(u32::from_le_bytes(length) as usize)?;
        Some((serde_json::from_slice(header).ok()?, layers))
    };
    intact().ok_or_else(damaged)
}

fn damaged() -> EngineError {
    EngineError::Snapshot("it is damaged or cut short".into())
}
