//! Channel's binary protocol: its frames, a server for a [`Model`](afsmc_engine::Model), and a client.
//!
//! A [`Service`] serves any pair of streams, and a [`Socket`] gives it connections. A [`Peer`] is the other end.

mod call;
mod client;
mod frame;
mod request;
mod response;
mod serve;

pub use client::{Peer, PeerQuestion};
pub use frame::{Frame, FrameError, MAX_PAYLOAD};
pub use request::{GenerationConfig, Probe, Request};
pub use response::{Activity, NO_WINNER, ProbeResult, Response, Status, Token};
#[cfg(unix)]
pub use serve::Socket;
pub use serve::{Ending, Service};
