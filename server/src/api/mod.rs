//! The routes of `afsmc host`.

mod context;
mod metrics;
mod openapi;
mod records;
mod runs;

use crate::failure::{Failure, json_response};
use crate::guard::HEALTH;
use crate::listener::{ListenError, Listener, Shutdown};
use afsmc_host::{HostBuilder, HostError, Models, Record, Sink, Summary};
use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::map_response_with_state;
use axum::response::Response;
use axum::routing::{get, post};
use context::Context;
use std::io;
use std::sync::{Arc, PoisonError};
use tokio::sync::{Semaphore, watch};

/// The most bytes of all the bodies that are being read.
const MOST_BODY_BYTES: usize = 256 << 20;

/// A host that has started, and is ready for requests.
pub struct Api(Arc<Context>);

/// Wakes the streams of records, and passes notices on.
struct Bell<F> {
    commits: watch::Sender<()>,
    has_records: bool,
    notify: F,
}

impl Api {
    /// `notify` gets what the operator should know, such as that the disk is full.
    pub fn start(
        mut host: HostBuilder,
        models: Models,
        notify: impl FnMut(&str) + Send + 'static,
    ) -> Result<Self, HostError> {
        let (sender, commits) = watch::channel(());
        host.set_sink(Bell { commits: sender, has_records: false, notify });
        let (host, body_bytes) = (host.start(models)?, Semaphore::new(MOST_BODY_BYTES));
        Ok(Self(Arc::new(Context {
            host,
            commits,
            shutdown: Shutdown::default(),
            body_bytes,
            responses: Default::default(),
        })))
    }

    /// What ends [`Api::serve`].
    pub fn shutdown(&self) -> Shutdown {
        self.0.shutdown.clone()
    }

    /// Serves until the shutdown, and then stops the host. There is no summary if that had broken down.
    pub fn serve(self, listener: Listener) -> Result<Option<Summary>, ListenError> {
        let Self(context) = self;
        let description = openapi::describe(context.host.table()).to_string();
        let routes = Router::new()
            .route("/runs", get(runs::list))
            .route("/runs/{key}", post(runs::send).get(runs::get).delete(runs::erase))
            .route("/runs/{key}/records", get(records::of_run))
            .route("/records", get(records::of_all))
            .route("/metrics", get(metrics::get))
            .route(HEALTH, get(health))
            .route("/openapi.json", get(async move || json_response(StatusCode::OK, description)))
            .fallback(async || Failure::new(StatusCode::NOT_FOUND, "there is no such path; `/openapi.json` lists them"))
            .method_not_allowed_fallback(async || {
                Failure::new(StatusCode::METHOD_NOT_ALLOWED, "this path has no such method")
            })
            .layer(map_response_with_state(context.clone(), count))
            .with_state(context.clone());
        let ((early, summary), hurried) = (std::sync::mpsc::channel(), context.clone());
        listener.serve(routes, &context.shutdown, move || drop(early.send(hurried.host.stop())))?;
        Ok(summary.try_recv().unwrap_or_else(|_| context.host.stop()))
    }
}

async fn health(State(context): State<Arc<Context>>) -> Result<&'static str, Failure> {
    context.host.is_running().then_some("ok\n").ok_or(afsmc_host::Rejection::Stopped.into())
}

async fn count(State(context): State<Arc<Context>>, response: Response) -> Response {
    *context.responses.lock().unwrap_or_else(PoisonError::into_inner).entry(response.status().as_u16()).or_default() +=
        1;
    response
}

impl<F: FnMut(&str)> Sink for Bell<F> {
    fn record(&mut self, _: &Record<'_>) -> io::Result<()> {
        self.has_records = true;
        Ok(())
    }

    fn notice(&mut self, text: &str) -> io::Result<()> {
        (self.notify)(text);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.has_records) {
            self.commits.send_replace(());
        }
        Ok(())
    }
}
