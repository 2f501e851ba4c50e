//! An address of the user's own, to which JSON is posted.

use crate::transport::{agent_config, proxy_for};
use std::net::IpAddr;
use std::time::Duration;
use ureq::Agent;
use ureq::http::Uri;

/// Posts to one address. It follows no redirect, which would take users' texts to a place that nobody named.
pub struct Webhook {
    uri: Uri,
    agent: Agent,
}

impl Webhook {
    /// Refuses an address that cannot be used.
    pub fn new(url: &str) -> Result<Self, String> {
        let uri: Uri = url.parse().map_err(|flaw| format!("{flaw}"))?;
        let host = uri.host().filter(|host| !host.is_empty()).ok_or("it names no host")?;
        let is_local =
            host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let proxy = if is_local { None } else { proxy_for(&uri).map_err(|flaw| flaw.to_string())? };
        // A server may close an idle connection just as it is used again, and a post is not tried twice here.
        let config = agent_config().proxy(proxy).max_idle_age(Duration::from_secs(1));
        Ok(Self { uri, agent: config.max_idle_connections(64).max_idle_connections_per_host(64).build().new_agent() })
    }

    /// Gives the reply's status and its body, of at most `most_bytes`, or why there is none.
    pub fn post(
        &self,
        json: &[u8],
        idempotency_key: &str,
        timeout: Duration,
        most_bytes: usize,
    ) -> Result<(u16, Vec<u8>), String> {
        let request =
            self.agent.post(&self.uri).content_type("application/json").header("Idempotency-Key", idempotency_key);
        let reply = request.config().timeout_global(Some(timeout)).build().send(json).and_then(|mut reply| {
            Ok((reply.status().as_u16(), reply.body_mut().with_config().limit(most_bytes as u64).read_to_vec()?))
        });
        reply.map_err(|failure| match failure {
            ureq::Error::Timeout(_) => "its server timed out".into(),
            ureq::Error::BodyExceedsLimit(_) => format!("its server's reply is longer than {} MiB", most_bytes >> 20),
            other => format!("its server cannot be reached: {other}"),
        })
    }
}
