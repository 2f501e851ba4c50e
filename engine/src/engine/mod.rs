//! Answering any question with whatever it needs: sentence encoders, a language model, or a server.

mod asking;
mod preparing;

use std::sync::{Arc, Mutex};

use afsmc_engine_base::{Progress, Result, lock};
use afsmc_http::{Server, ServerQuestion};
use afsmc_inference::CpuPool;
use afsmc_probes::{IntentClassifier, Reply, Task, TextEncoder, ValueFinder};

pub use self::asking::Asked;
use crate::embedder::{DEFAULT_ENCODERS, Embedder};
use crate::model::{LoadOptions, Model};
use crate::prepared::Prepared;

/// Hears of slow work: with a model's spec of its download and packing, and without one of a fit.
pub type Listener<'a> = &'a mut dyn FnMut(Option<&str>, Progress);

/// A model's spec and the encoders. Each is loaded when a question first needs it.
pub struct Engine {
    spec: String,
    options: LoadOptions,
    pool: Arc<CpuPool>,
    server: Option<Server>,
    model: Mutex<Option<Model>>,
    /// The first so many of them.
    encoders: Mutex<Vec<Arc<Embedder>>>,
}

/// A question that an [`Engine`] has prepared.
pub struct PreparedProbe {
    arity: usize,
    encoders: Vec<Arc<Embedder>>,
    method: Method,
}

enum Method {
    Value(Reply, Box<ValueFinder>),
    /// The encoders screen each message, and answer unless there is a judge.
    Screened(Box<(Task, IntentClassifier)>, Option<Judge>),
    /// With whether it has choices.
    Direct(Judge, bool),
}

/// A language model, with the question prepared on it.
enum Judge {
    Local(Box<(Model, Prepared)>),
    Remote(Box<ServerQuestion>),
}

impl Engine {
    /// `spec` is a folder, a Hugging Face name, `ollama:NAME` or `openai:URL`. Nothing is loaded or sent yet.
    pub fn open(spec: &str, options: &LoadOptions) -> Result<Self> {
        let server = Server::open(spec, &options.server, options.cache_folder())?;
        // A mistake in it is told now, and not when some later edit first needs the model.
        if server.is_none() {
            afsmc_http::Hub::check_spec(spec)?;
        }
        let (pool, model, encoders) =
            (Arc::new(CpuPool::new(options.threads, options.instructions)?), Mutex::default(), Mutex::default());
        Ok(Self { spec: spec.into(), options: options.clone(), pool, server, model, encoders })
    }

    /// Whether its language model runs on a server.
    pub fn is_remote(&self) -> bool {
        self.server.is_some()
    }

    /// Its language model, which must not be on a server.
    pub fn model(&self, progress: Listener) -> Result<Model> {
        let mut model = lock(&self.model);
        let load =
            || Model::load_on(&self.pool, &self.spec, &self.options, &mut |step| progress(Some(&self.spec), step));
        let loaded = model.clone().map_or_else(load, Ok)?;
        Ok(model.insert(loaded).clone())
    }

    /// Up to `most` of its encoders.
    fn encoders(&self, most: usize, progress: Listener) -> Result<Vec<Arc<Embedder>>> {
        let specs = self.options.encoders.clone().unwrap_or_else(|| DEFAULT_ENCODERS.map(String::from).into());
        let mut loaded = lock(&self.encoders);
        for spec in specs.iter().take(most).skip(loaded.len()) {
            loaded
                .push(Embedder::load(&self.pool, spec, &self.options, &mut |step| progress(Some(spec), step))?.into());
        }
        Ok(loaded.iter().take(most).cloned().collect())
    }
}

fn borrowed(encoders: &[Arc<Embedder>]) -> Vec<&dyn TextEncoder> {
    encoders.iter().map(|encoder| &**encoder as _).collect()
}
