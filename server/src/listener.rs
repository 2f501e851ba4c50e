//! Accepts connections, keeps strangers and slow clients out, and stops cleanly.

use crate::guard::{Guard, HEALTH};
use axum::Router;
use axum::response::IntoResponse;
use futures_util::future::{Either, ready};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

/// How long a connection may take over a request's head, and stay idle.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MOST_CONNECTIONS: u64 = 10_000;
/// How long requests may take to finish after a stop.
const GRACE: Duration = Duration::from_secs(5);

/// A port that is bound, and not served yet.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    guard: Arc<Guard>,
    is_public: fn(&str) -> bool,
}

/// Ends [`Listener::serve`], and the streams that wait for it.
#[derive(Clone, Default)]
pub struct Shutdown(watch::Sender<bool>);

/// Why an address cannot be served.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum ListenError {
    /// The port could not be had.
    #[error("cannot listen on `{0}`")]
    #[diagnostic(help("give an address and a port that is free, such as `127.0.0.1:8081`; port 0 takes any"))]
    Socket(String, #[source] io::Error),
    /// Other computers could reach it, and there is no token.
    #[error("other computers can reach `{0}`, so it needs a token")]
    #[diagnostic(help("set AFSMC_TOKEN to a long random text, which clients send as `Authorization: Bearer TOKEN`"))]
    NeedsToken(String),
    /// The token cannot be sent in a header.
    #[error("AFSMC_TOKEN is empty, or has a character that no header can have")]
    #[diagnostic(help("use letters, digits and punctuation of ASCII, or unset it"))]
    BadToken,
}

impl Shutdown {
    /// Asks, and does not wait.
    pub fn request(&self) {
        self.0.send_replace(true);
    }

    /// Waits until that has been asked.
    pub async fn requested(&self) {
        // It cannot fail, since this is a sender.
        let _ = self.0.subscribe().wait_for(|&is_requested| is_requested).await;
    }
}

impl Listener {
    /// With a token, every request but `/healthz` needs it. Without, the address must be one of loopback.
    pub fn bind(address: &str, token: Option<String>) -> Result<Self, ListenError> {
        let failure = |cause| ListenError::Socket(address.into(), cause);
        let addresses = Vec::from_iter(address.to_socket_addrs().map_err(failure)?);
        let guard = match token.as_deref().map(str::trim) {
            Some(token) if token.is_empty() || !token.bytes().all(|byte| matches!(byte, b' '..=b'~')) => {
                return Err(ListenError::BadToken);
            }
            Some(token) => Guard::Token(token.into()),
            None if addresses.iter().all(|address| address.ip().is_loopback()) => Guard::Loopback,
            None => return Err(ListenError::NeedsToken(address.into())),
        };
        let socket = TcpListener::bind(&addresses[..]).map_err(failure)?;
        socket.set_nonblocking(true).map_err(failure)?;
        let address = socket.local_addr().map_err(failure)?;
        Ok(Self { address, socket, guard: Arc::new(guard), is_public: |path| path == HEALTH })
    }

    /// Names the paths that need no token, in place of `/healthz`.
    pub fn with_public(self, is_public: fn(&str) -> bool) -> Self {
        Self { is_public, ..self }
    }

    /// Its address, with the port that it has got.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Blocks until the shutdown. If requests are still open a while after that, `hurry` is to make them end.
    pub fn serve(
        self,
        routes: Router,
        shutdown: &Shutdown,
        hurry: impl FnOnce() + Send + 'static,
    ) -> Result<(), ListenError> {
        let address = self.address.to_string();
        // One core is for the scheduler.
        let workers = std::thread::available_parallelism().map_or(1, NonZeroUsize::get).clamp(2, 5) - 1;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(workers)
            .max_blocking_threads(16)
            .enable_all()
            .build();
        let served = runtime.and_then(|runtime| runtime.block_on(self.accept(routes, shutdown, hurry)));
        served.map_err(|cause| ListenError::Socket(address, cause))
    }

    async fn accept(
        self,
        routes: Router,
        shutdown: &Shutdown,
        hurry: impl FnOnce() + Send + 'static,
    ) -> io::Result<()> {
        let (socket, routes) = (tokio::net::TcpListener::from_std(self.socket)?, TowerToHyperService::new(routes));
        let (connections, room) = (GracefulShutdown::new(), Arc::new(Semaphore::new(most_connections())));
        loop {
            let next = async { (room.clone().acquire_owned().await, socket.accept().await) };
            let (permit, stream) = tokio::select! {
                () = shutdown.requested() => break,
                (permit, accepted) = next => match accepted {
                    Ok((stream, _)) => (permit, stream),
                    Err(cause) => {
                        tracing::warn!("cannot accept a connection: {cause}");
                        sleep(Duration::from_millis(20)).await;
                        continue;
                    }
                },
            };
            let _ = stream.set_nodelay(true);
            let (guard, routes, is_public) = (self.guard.clone(), routes.clone(), self.is_public);
            let service =
                service_fn(move |request| match guard.check(is_public(request.uri().path()), request.headers()) {
                    Ok(()) => Either::Left(routes.call(request)),
                    Err(failure) => Either::Right(ready(Ok(failure.into_response()))),
                });
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEAD_TIMEOUT).max_buf_size(64 << 10);
            let connection = connections.watch(http.serve_connection(TokioIo::new(stream), service));
            tokio::spawn(async move {
                if let Err(cause) = connection.await {
                    tracing::debug!("a connection ended: {cause}");
                }
                drop(permit);
            });
        }
        drop(socket);
        let mut ended = std::pin::pin!(connections.shutdown());
        if timeout(GRACE, &mut ended).await.is_err() {
            tokio::task::spawn_blocking(hurry).await?;
            let _ = timeout(GRACE / 5, ended).await;
        }
        Ok(())
    }
}

/// Half of the files that the process may have, so that clients leave some for the store and for commands.
fn most_connections() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(2 * MOST_CONNECTIONS);
    if current.is_some_and(|current| current < wanted) {
        // If this fails, the limit stays.
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
    (getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 2).clamp(1, MOST_CONNECTIONS) as usize
}
