//! Where a server is, and the HTTP exchange with it.

use std::net::IpAddr;
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::Agent;
use ureq::http::{Request, Response, Uri};

use super::ServerOptions;
use crate::transport::{LONGEST_WAIT, agent_config, is_permanent, is_transient, proxy_for, retry_after};
use afsmc_engine_base::Progress;
use afsmc_engine_base::{EngineError, Result};

/// The pause before a second try. Each later one is four times as long, up to [`LONGEST_PAUSE`].
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const TRIES: u32 = 3;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How much of a server's complaint is passed on, in characters.
const LONGEST_COMPLAINT: usize = 300;

/// A server's address, and the means to reach it.
#[derive(Clone)]
pub(super) struct Endpoint {
    /// Without a slash at its end.
    pub base: String,
    /// Azure's `?api-version=..`, or nothing.
    query: String,
    agent: Agent,
    key: Option<String>,
    timeout: Duration,
    /// For Ollama, a chat request that only waits until the model is loaded.
    loader: Option<Value>,
}

/// How long a busy server is waited for.
pub(super) enum Patience<'a> {
    /// A machine is waiting for the answer: no longer than the timeout.
    Brief,
    /// Nothing can start without it. The listener hears of each long pause.
    Long(&'a mut dyn FnMut(Progress)),
}

/// A status that blames the request, with the server's words.
pub(super) struct Rejection {
    pub status: u16,
    /// All that the server said, in lower case.
    pub text: String,
    url: String,
    cause: String,
}

impl Rejection {
    /// As the failure of one question.
    pub(super) fn of_question(self) -> EngineError {
        EngineError::ServerFailed { url: self.url, cause: self.cause }
    }

    /// As a failure that ends the run.
    pub(super) fn for_good(self) -> EngineError {
        EngineError::ServerRefused { url: self.url, cause: self.cause }
    }
}

impl Endpoint {
    pub(super) fn new(
        (base, query): (String, &str),
        key: Option<String>,
        loader: Option<Value>,
        options: &ServerOptions,
    ) -> Result<Self> {
        let is_version = |version: &str| version.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        if base.contains(['@', '?'])
            || !(query.is_empty() || query.strip_prefix("?api-version=").is_some_and(is_version))
        {
            // Not quoted, since it may hold a secret.
            let flaw = "a server's address takes no user, password or query but `api-version`";
            return Err(EngineError::BadServer(format!("{flaw}; a key goes in AFSMC_API_KEY")));
        }
        let uri = base.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let uri = uri.filter(|uri| uri.host().is_some_and(|host| !host.is_empty()));
        let uri = uri.ok_or_else(|| EngineError::BadServer(format!("`{base}` is not an http or https address")))?;
        let host = uri.host().unwrap_or_default();
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_local = host == "localhost" || address.is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified());
        // It follows no redirect, which would take users' texts to a place that nobody named.
        let config = agent_config().proxy(if is_local { None } else { proxy_for(&uri)? });
        let agent = config.timeout_connect(Some(CONNECT_TIMEOUT)).build().new_agent();
        Ok(Self { base, query: query.into(), agent, key, timeout: options.timeout, loader })
    }

    /// Posts `body`, or with none gets. A busy or unreachable server is tried again.
    pub(super) fn request(
        &self,
        path: &str,
        body: Option<&Value>,
        patience: &mut Patience,
    ) -> Result<Result<Value, Rejection>> {
        let url = format!("{}{path}", self.base);
        let failed = |cause: &str| EngineError::ServerFailed { url: url.clone(), cause: self.printable(cause) };
        let reply = self.exchange_patiently(path, body, patience).map_err(|failure| match failure {
            ureq::Error::Timeout(_) => failed("it timed out"),
            _ if is_permanent(&failure) => EngineError::ServerRefused { url: url.clone(), cause: failure.to_string() },
            _ => failed(&failure.to_string()),
        })?;
        let (status, text) = (reply.status().as_u16(), reply.body());
        let json: Option<Value> = serde_json::from_str(text).ok();
        let error = json.as_ref().map(|json| &json["error"]).filter(|error| !error.is_null());
        let complaint = error.and_then(|error| error.as_str().or(error["message"].as_str())).unwrap_or(text);
        let cause = format!("HTTP {status}: {complaint}");
        match status {
            200 if error.is_none() => json.map(Ok).ok_or_else(|| failed("its reply is not JSON")),
            300.. if !is_busy(&reply) => {
                Ok(Err(Rejection { status, text: text.to_lowercase(), cause: self.printable(&cause), url }))
            }
            _ => Err(failed(&cause)),
        }
    }

    fn exchange_patiently(&self, path: &str, body: Option<&Value>, patience: &mut Patience) -> Exchanged {
        let (mut tries, mut waited) = (0, Duration::ZERO);
        loop {
            let outcome = self.exchange_past_loading(path, body);
            let usual = LONGEST_PAUSE.min(FIRST_PAUSE * 4u32.pow(tries.min(4)));
            tries += 1;
            let is_long = matches!(patience, Patience::Long(_));
            let (pause, limit) = match &outcome {
                Ok(reply) if is_busy(reply) => match retry_after(reply.headers()) {
                    Some(asked) => (asked.max(FIRST_PAUSE), if is_long { LONGEST_WAIT } else { self.timeout }),
                    None if is_long && matches!(reply.status().as_u16(), 429 | 503) => (usual, self.timeout),
                    None if tries < TRIES => (usual, LONGEST_WAIT),
                    None => return outcome,
                },
                // A server that is too slow once would only be given more to do.
                Err(ureq::Error::Io(_) | ureq::Error::ConnectionFailed) if tries < TRIES => (usual, LONGEST_WAIT),
                _ => return outcome,
            };
            waited = waited.saturating_add(pause);
            if waited > limit {
                return outcome;
            }
            if let (Patience::Long(hear), 1..) = (&mut *patience, pause.as_secs()) {
                hear(Progress::Waiting { seconds: pause.as_secs_f64().ceil() as u64 });
            }
            tracing::debug!(path, tries, ?pause, "the server is busy or unreachable");
            thread::sleep(pause);
        }
    }

    /// Ollama gives up loading a model when its client hangs up. So the time that a load takes does not count.
    fn exchange_past_loading(&self, path: &str, body: Option<&Value>) -> Exchanged {
        let (Some(loader), Some(body)) = (&self.loader, body) else { return self.exchange(path, body, self.timeout) };
        let (sender, receiver) = mpsc::channel();
        let (twin, own_path, body) = (self.clone(), path.to_owned(), body.clone());
        thread::Builder::new()
            .spawn(move || sender.send(twin.exchange(&own_path, Some(&body), twin.timeout + LONGEST_WAIT)))?;
        let mut deadline = Instant::now() + self.timeout;
        if let Ok(outcome) = receiver.recv_timeout(Duration::from_secs(1).min(self.timeout / 2)) {
            return outcome;
        }
        // A server that is loading still tells its version; one that hangs does not.
        if self.exchange("/api/version", None, deadline.saturating_duration_since(Instant::now())).is_ok() {
            let started = Instant::now();
            // How the load ends shows in the reply to the question.
            let _ = self.exchange(path, Some(loader), LONGEST_WAIT);
            deadline += started.elapsed();
        }
        let outcome = receiver.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        outcome.unwrap_or(Err(ureq::Error::Timeout(ureq::Timeout::Global)))
    }

    fn exchange(&self, path: &str, body: Option<&Value>, timeout: Duration) -> Exchanged {
        let mut request = Request::builder().uri(format!("{}{path}{}", self.base, self.query));
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
            // Azure's dated API takes a key only so.
            if !self.query.is_empty() {
                request = request.header("api-key", key);
            }
        }
        let (agent, timeout) = (&self.agent, Some(timeout));
        let response = match body {
            Some(body) => {
                let request = request.method("POST").header("Content-Type", "application/json");
                agent.run(agent.configure_request(request.body(body.to_string())?).timeout_global(timeout).build())
            }
            None => agent.run(agent.configure_request(request.body(())?).timeout_global(timeout).build()),
        };
        let (head, mut body) = response?.into_parts();
        Ok(Response::from_parts(head, String::from_utf8_lossy(&body.read_to_vec()?).into()))
    }

    /// One short line, without the key, which some servers quote back.
    fn printable(&self, text: &str) -> String {
        let text = self.key.as_ref().map_or(text.into(), |key| text.replace(key, "[key]"));
        let plain = |letter: char| if letter.is_control() { ' ' } else { letter };
        text.trim().chars().map(plain).take(LONGEST_COMPLAINT).collect()
    }
}

type Exchanged = Result<Response<String>, ureq::Error>;

/// OpenAI also answers 429 when an account's credit is spent, which no wait mends.
fn is_busy(reply: &Response<String>) -> bool {
    is_transient(reply.status().as_u16()) && !reply.body().contains("insufficient_quota")
}

/// The address that a value of `OLLAMA_HOST` stands for, as Ollama reads it: the scheme, the host
/// and the port may each be left out.
pub(super) fn ollama_base(setting: &str) -> String {
    let setting = setting.trim().trim_matches(['"', '\'']).trim_end_matches('/');
    if setting.contains("://") {
        return setting.into();
    }
    let (authority, path) = setting.split_at(setting.find('/').unwrap_or(setting.len()));
    let host = match authority.parse::<std::net::Ipv6Addr>() {
        Ok(address) => format!("[{address}]"),
        Err(_) if authority.is_empty() || authority.starts_with(':') => format!("127.0.0.1{authority}"),
        Err(_) => authority.into(),
    };
    let port = if host.contains(':') && !host.ends_with(']') { "" } else { ":11434" };
    format!("http://{host}{port}{path}")
}

/// The root of an OpenAI-style API, from the server's own address or one with more of the path.
pub(super) fn openai_base(url: &str) -> String {
    let url = url.trim_end_matches('/').trim_end_matches("/chat/completions");
    let has_path = url.split_once("://").is_none_or(|(_, rest)| rest.contains('/'));
    if has_path { url.into() } else { format!("{url}/v1") }
}

/// The key that the `openai:` server at this address may see. Many people have `OPENAI_API_KEY` set for
/// other programs, and never meant it for whichever server they name here.
pub(super) fn key_for(url: &str, options: &ServerOptions) -> Option<String> {
    let is_openai = url.parse::<Uri>().is_ok_and(|uri| {
        let is_its_host = |authority| ["api.openai.com", "api.openai.com:443"].iter().any(|own| own == authority);
        uri.scheme_str() == Some("https") && uri.authority().is_some_and(is_its_host)
    });
    let keys = [options.key.as_deref(), options.openai_key.as_deref().filter(|_| is_openai)];
    keys.into_iter().flatten().map(str::trim).find(|key| !key.is_empty()).map(String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_of_openai_is_for_its_own_https_address_alone() {
        let options = ServerOptions { key: None, openai_key: Some("theirs".into()), ..ServerOptions::default() };
        for url in ["https://api.openai.com", "https://API.openai.com:443/v1/chat/completions"] {
            assert_eq!(key_for(url, &options).as_deref(), Some("theirs"), "{url}");
        }
        for url in [
            "http://api.openai.com/v1",
            "https://api.openai.com:8443",
            "https://api.openai.com.example",
            "https://api.openai.com@box.example",
            "https://box.example/api.openai.com",
            "http://localhost:8080",
        ] {
            assert_eq!(key_for(url, &options), None, "{url}");
        }
        let options = ServerOptions { key: Some(" ours\n".into()), ..options };
        for url in ["https://api.openai.com", "http://localhost:8080"] {
            assert_eq!(key_for(url, &options).as_deref(), Some("ours"));
        }
    }

    #[test]
    fn addresses_may_be_written_in_the_usual_ways() {
        for (setting, base) in [
            ("", "http://127.0.0.1:11434"),
            (":80", "http://127.0.0.1:80"),
            ("box", "http://box:11434"),
            ("::1", "http://[::1]:11434"),
            ("box:1/ollama/", "http://box:1/ollama"),
            ("https://box", "https://box"),
        ] {
            assert_eq!(ollama_base(setting), base);
        }
        for url in ["http://box:1", "http://box:1/", "http://box:1/v1/", "http://box:1/v1/chat/completions"] {
            assert_eq!(openai_base(url), "http://box:1/v1");
        }
    }
}
