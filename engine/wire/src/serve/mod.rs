//! The server. A connection has two threads: one reads, so that an abort is seen at once, and one works.

mod connection;
mod inbox;
mod outbox;
mod snapshots;
#[cfg(unix)]
mod socket;

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use self::connection::Connection;
use self::inbox::Inbox;
use self::outbox::Outbox;
use self::snapshots::SnapshotFolder;
#[cfg(unix)]
pub use self::socket::Socket;
use super::FrameError;
use afsmc_engine::{Engine, Model};
use afsmc_engine::{EngineError, Result};

/// The longest input, system prompt or argument. Tokenising takes many times as much memory, and cannot be aborted.
const MAX_TEXT: usize = 1 << 20;

/// Serves a model. Each connection has a conversation of its own over the same weights.
#[derive(Clone)]
pub struct Service {
    engine: Arc<Engine>,
    model: Model,
    snapshots: SnapshotFolder,
    seed: u64,
}

/// How a connection ended.
#[derive(Debug)]
pub enum Ending {
    /// The client sent no more, and has had every reply.
    Closed,
    /// The client asked for a shutdown.
    Shutdown,
    /// The client sent something that is not a frame, and has been told.
    BadFrame(FrameError),
    /// A reply could not be written.
    Unheard(io::Error),
}

impl Service {
    /// Snapshots are kept below `root`, and refused without one. Each conversation draws by `seed`.
    pub fn new(engine: Arc<Engine>, root: Option<&Path>, seed: u64) -> Result<Self> {
        let model = engine.model(&mut |_, _| {})?;
        // A server outlives changes to its model's folder.
        model.read_template()?;
        Ok(Self { engine, model, snapshots: SnapshotFolder::new(root)?, seed })
    }

    /// Serves one client until it ends. The thread that reads `input` ends when that stream does.
    pub fn serve(&self, input: impl Read + Send + 'static, output: impl Write) -> Ending {
        match Inbox::open(input) {
            Ok(inbox) => Connection::new(self).run(&inbox, &mut Outbox::new(output, &self.model)),
            Err(failure) => Ending::Unheard(failure),
        }
    }
}

fn check_length<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let length: usize = texts.into_iter().map(String::len).sum();
    if length <= MAX_TEXT {
        return Ok(());
    }
    Err(EngineError::BadRequest(format!("the text has {length} bytes, and the limit is {} MiB", MAX_TEXT >> 20)))
}
