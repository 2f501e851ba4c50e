//! Many runs by key, on the real clock and a thread of their own, for a server or any other program.

mod queue;
mod request;
mod shared;
mod waiters;
mod worker;

pub use request::{Pending, Rejection};
pub use shared::Metrics;

use crate::error::HostError;
use crate::instance::Decoded;
use crate::key_field::check_key;
use crate::lines::MAX_LINE_BYTES;
use crate::model::Models;
use crate::model_service::Answering;
use crate::ops::{Binding, Bindings, OpExecutor, Root};
use crate::scheduler::{RESIDENT_RUNS, Resources, Scheduler, Stop};
use crate::sink::Sink;
use crate::store::{RunFilter, RunInfo, Store, StoreReader};
use crate::summary::Summary;
use afsmc_runtime::Table;
use afsmc_runtime::json::Line;
use request::{Action, Request, Responder, Token};
use shared::Shared;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;
use waiters::Waiters;
use worker::Worker;

/// The most bytes of a token.
const MAX_TOKEN_BYTES: usize = 255;
/// How many connections for reading stay open.
const IDLE_READERS: usize = 8;

/// A host that is about to start.
pub struct HostBuilder {
    store: Store,
    bindings: Bindings,
    root: Option<Root>,
    sink: Box<dyn Sink + Send>,
    resident_runs: usize,
}

/// Runs a store's machine for any number of keys. Share it between threads; dropping it stops it.
///
/// ```
/// use afsmc_host::{Definition, Host, Models, Store};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("doors.db");
/// let definition = Definition::compile("machine door\nevent push\nstate shut { on push -> open }\nstate open", &[])?;
/// let host = Host::builder(Store::open(path, &definition)?).start(Models::default())?;
///
/// let records = host.send("front", r#"{"event": "push"}"#, None).wait()?; // or `.await`
/// assert_eq!((records.len(), host.get("front")?.unwrap().states), (2, vec!["open".to_owned()]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Host {
    table: Arc<Table>,
    path: PathBuf,
    shared: Arc<Shared>,
    stop: Stop,
    ring: Box<dyn Fn() + Send + Sync>,
    readers: Mutex<Vec<StoreReader>>,
    thread: Mutex<Option<JoinHandle<Summary>>>,
}

impl HostBuilder {
    /// Binds an op to a shell command, or to an `http://` or `https://` address. An op that is not bound goes out in its record.
    pub fn bind(&mut self, op: &str, target: &str, timeout: Duration) -> Result<(), HostError> {
        self.bindings.bind(self.store.definition().table(), op, target, timeout)
    }

    /// Has the program carry out each such op.
    pub fn bind_executor(&mut self, op: &str, executor: impl OpExecutor + 'static) -> Result<(), HostError> {
        self.bindings.insert(self.store.definition().table(), op, Binding::Program(Box::new(executor)))
    }

    /// Lets `read` open the files below a folder.
    pub fn set_root(&mut self, root: Root) {
        self.root = Some(root);
    }

    /// Gives every record to a sink, on the host's thread. What it has is on disk at its next `flush`; if the store fails
    /// before that, a `notice` says so, and those steps have not happened.
    pub fn set_sink(&mut self, sink: impl Sink + Send + 'static) {
        self.sink = Box::new(sink);
    }

    /// How many idle runs stay in memory.
    pub fn set_resident_runs(&mut self, count: usize) {
        self.resident_runs = count;
    }

    /// Starts its thread. Stored runs go on at once with their timers, questions and ops.
    pub fn start(self, models: Models) -> Result<Host, HostError> {
        let Self { store, bindings, root, sink, resident_runs } = self;
        let (table, path, notices) = (store.definition().table().clone(), store.path().into(), store.notices().into());
        let journal = Some(Box::new(store) as _);
        let resources =
            Resources { answering: Answering::InBackground, root, journal, notices, bindings, ..Resources::default() };
        let (stop, ring) = (resources.inbox.stop.clone(), Box::new(resources.inbox.bell()));
        let scheduler =
            Scheduler::keyed(&table, models, resources, resident_runs, Waiters { by_key: Default::default(), sink })?;
        let shared = Arc::<Shared>::default();
        let worker = Worker::new(scheduler, shared.clone())?;
        let thread = Mutex::new(Some(std::thread::spawn(move || worker.run())));
        Ok(Host { table, path, shared, stop, ring, readers: Mutex::default(), thread })
    }
}

impl Host {
    /// A host for the machine that the store was opened for.
    pub fn builder(store: Store) -> HostBuilder {
        HostBuilder {
            store,
            bindings: Bindings::default(),
            root: None,
            sink: Box::new(()),
            resident_runs: RESIDENT_RUNS,
        }
    }

    /// The machine.
    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Sends a line of JSON to the run of a key, which its first event starts. Inputs for one key keep their order.
    ///
    /// It gives the records, as JSON, once they are on disk and the run's probes have answered. Sent again with the same
    /// `token`, an input is not applied again, and gives the same records.
    pub fn send(&self, key: &str, json: &str, token: Option<&str>) -> Pending<Vec<String>> {
        let (respond, pending) = Pending::new();
        self.send_then(key, json, token, respond);
        pending
    }

    /// The same with a callback, which is called once, perhaps on the host's thread. It must not block.
    pub fn send_then(
        &self,
        key: &str,
        json: &str,
        token: Option<&str>,
        respond: impl FnOnce(Result<Vec<String>, Rejection>) + Send + 'static,
    ) {
        match self.decode(key, json, token) {
            Ok((input, token)) => {
                self.submit(key, json.len(), Action::Send { input, token, responder: Responder::new(respond) })
            }
            Err(flaw) => respond(Err(Rejection::invalid(flaw))),
        }
    }

    fn decode(&self, key: &str, json: &str, token: Option<&str>) -> Result<(Decoded, Option<Token>), String> {
        check_key(key)?;
        if json.len() > MAX_LINE_BYTES {
            return Err(format!("the input is longer than the limit of {} MiB", MAX_LINE_BYTES >> 20));
        }
        if token.is_some_and(|token| !(1..=MAX_TOKEN_BYTES).contains(&token.len())) {
            return Err(format!("an idempotency key has from 1 to {MAX_TOKEN_BYTES} bytes"));
        }
        let (json, mut is_object) = (json.trim_start_matches('\u{feff}').trim(), false);
        // What is no object at all reaches no run, as in a stream, where it could name none.
        let input = match Line::parse_beside(&self.table, json, "\0", |_, _| is_object = true) {
            Ok(Line::Wait(_)) => return Err("a host runs on the real clock, so it takes no `wait`".into()),
            Ok(line) => Decoded::Line(line),
            Err(flaw) if is_object => Decoded::Invalid(json.into(), flaw),
            Err(flaw) => return Err(flaw),
        };
        // However a client spaces and orders its JSON when it tries again.
        let hash = |input: &Decoded| match input {
            Decoded::Line(line) => xxhash_rust::xxh3::xxh3_64(line.to_json(&self.table).as_bytes()),
            _ => 0,
        };
        let token = token.map(|name| Token { name: name.into(), hash: hash(&input) });
        Ok((input, token))
    }

    /// Removes a run with its records and notes, and ends what is being done for it.
    pub fn erase(&self, key: &str) -> Pending<()> {
        let (respond, pending) = Pending::new();
        self.submit(key, 0, Action::Erase(Responder::new(respond)));
        pending
    }

    fn submit(&self, key: &str, bytes: usize, action: Action) {
        let mut queue = self.shared.queue();
        let (refused, is_first) = (queue.push(Request { key: key.into(), bytes, action }), queue.len() == 1);
        drop(queue);
        match refused {
            Some((request, rejection)) => request.action.reject(rejection),
            None if is_first => (self.ring)(),
            None => {}
        }
    }

    /// Where the run of a key stands, if there is one. Like all reading, this is done on the caller's thread.
    pub fn get(&self, key: &str) -> Result<Option<RunInfo>, HostError> {
        self.read(|reader| reader.run(key))
    }

    /// So many runs, in the order of their keys.
    pub fn list(&self, filter: RunFilter, count: usize) -> Result<Vec<RunInfo>, HostError> {
        self.read(|reader| reader.runs(filter)?.take(count).collect())
    }

    /// Reads what has been committed, such as records.
    pub fn read<T>(&self, read: impl FnOnce(&StoreReader) -> Result<T, HostError>) -> Result<T, HostError> {
        let readers = || self.readers.lock().unwrap_or_else(PoisonError::into_inner);
        let idle = readers().pop();
        let mut reader = idle.map_or_else(|| StoreReader::open(&self.path), Ok)?;
        let result = reader.refresh().and_then(|()| read(&reader));
        let mut readers = readers();
        if readers.len() < IDLE_READERS && self.is_running() {
            readers.push(reader);
        }
        result
    }

    /// The counts since it started.
    pub fn metrics(&self) -> Metrics {
        let queued_requests = self.shared.queue().len();
        Metrics { queued_requests, ..self.shared.metrics().clone() }
    }

    /// Whether it has neither been stopped nor broken down.
    pub fn is_running(&self) -> bool {
        !self.shared.queue().is_closed
    }

    /// Applies what has been sent, ends the ops that are at work, and closes the store, which keeps all that is unfinished.
    ///
    /// It blocks until then. Only the first call gives the summary.
    pub fn stop(&self) -> Option<Summary> {
        self.shared.queue().is_closed = true;
        // The last connection to close makes the store one file again, and a reader does not. So they go first.
        self.readers.lock().unwrap_or_else(PoisonError::into_inner).clear();
        self.stop.request();
        let thread = self.thread.lock().unwrap_or_else(PoisonError::into_inner).take();
        thread.filter(|thread| thread.thread().id() != std::thread::current().id())?.join().ok()
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.stop();
    }
}
