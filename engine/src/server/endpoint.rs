//! Where a server is, and the HTTP exchange with it.

use std::net::IpAddr;
use std::thread;
use std::time::Duration;

use serde_json::Value;
use ureq::Agent;
use ureq::http::Uri;

use super::ServerOptions;
use crate::error::{EngineError, Result};
use crate::hub::agent_config;

/// The pauses before the further tries of a request that may yet succeed.
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_millis(800)];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// How much of a server's complaint is passed on, in characters.
const LONGEST_COMPLAINT: usize = 300;

/// A server's address, and the means to reach it.
pub(super) struct Endpoint {
    /// Without a slash at its end.
    pub base: String,
    agent: Agent,
    key: Option<String>,
}

impl Endpoint {
    pub(super) fn new(base: String, key: Option<String>, options: &ServerOptions) -> Result<Self> {
        if base.contains(['@', '?']) {
            // Not quoted, since it may hold a secret.
            let flaw = "a server's address takes no user, password or query";
            return Err(EngineError::BadServer(format!("{flaw}; a key goes in AFSMC_API_KEY")));
        }
        let uri = base.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
        let host = uri.as_ref().and_then(Uri::host).filter(|host| !host.is_empty());
        let host = host.ok_or_else(|| EngineError::BadServer(format!("`{base}` is not an http or https address")))?;
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_local = host == "localhost" || address.is_ok_and(|ip| ip.is_loopback() || ip.is_unspecified());
        // A redirect would take users' texts to a place that nobody named.
        let config = agent_config()
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_per_read(None)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(options.timeout));
        let config = if is_local { config.proxy(None) } else { config };
        Ok(Self { base, agent: config.build().new_agent(), key })
    }

    /// Posts `body`, or with none gets. A busy or unreachable server is tried three times in all.
    pub(super) fn request(&self, path: &str, body: Option<&Value>) -> Result<Value> {
        let url = format!("{}{path}", self.base);
        let mut pauses = PAUSES.into_iter();
        let outcome = loop {
            let outcome = self.exchange(&url, body);
            let may_pass = match &outcome {
                Ok((status, _)) => matches!(status, 408 | 429 | 500..),
                // A server that is too slow once would only be given more to do.
                Err(failure) => matches!(failure, ureq::Error::Io(_) | ureq::Error::ConnectionFailed),
            };
            match pauses.next().filter(|_| may_pass) {
                Some(pause) => thread::sleep(pause),
                None => break outcome,
            }
        };
        let failed = |cause: String| EngineError::ServerFailed { url: url.clone(), cause: self.printable(&cause) };
        let (status, text) = outcome.map_err(|failure| match failure {
            ureq::Error::Timeout(_) => failed("it timed out".into()),
            other => failed(other.to_string()),
        })?;
        let json: Option<Value> = serde_json::from_str(&text).ok();
        let error = json.as_ref().map(|json| &json["error"]).filter(|error| !error.is_null());
        let complaint = error.and_then(|error| error.as_str().or(error["message"].as_str())).unwrap_or(&text);
        let cause = format!("HTTP {status}: {complaint}");
        match status {
            200 if error.is_none() => json.ok_or_else(|| failed("its reply is not JSON".into())),
            300..=399 | 401 | 403..=405 => Err(EngineError::ServerRefused { cause: self.printable(&cause), url }),
            _ => Err(failed(cause)),
        }
    }

    fn exchange(&self, url: &str, body: Option<&Value>) -> Result<(u16, String), ureq::Error> {
        let mut request = ureq::http::Request::builder().uri(url);
        if let Some(key) = &self.key {
            request = request.header("Authorization", format!("Bearer {key}"));
        }
        let mut response = match body {
            Some(body) => self
                .agent
                .run(request.method("POST").header("Content-Type", "application/json").body(body.to_string())?),
            None => self.agent.run(request.body(())?),
        }?;
        let bytes = response.body_mut().read_to_vec()?;
        Ok((response.status().as_u16(), String::from_utf8_lossy(&bytes).into()))
    }

    /// One short line, without the key, which some servers quote back.
    fn printable(&self, text: &str) -> String {
        let text = self.key.as_ref().map_or(text.into(), |key| text.replace(key, "[key]"));
        let plain = |letter: char| if letter.is_control() { ' ' } else { letter };
        text.trim().chars().map(plain).take(LONGEST_COMPLAINT).collect()
    }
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
