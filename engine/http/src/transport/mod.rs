//! What all of afsmc's HTTP has in common: TLS, proxies, and a server's request to wait.

mod proxy;

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::http::HeaderMap;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

pub(crate) use self::proxy::proxy_for;

/// The longest that a server may make a download or a calibration wait for one reply.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(600);

/// No redirect is followed and no proxy is set: the caller decides both for each address.
#[expect(deprecated, reason = "the other provider adds post-quantum key exchange, and minutes of C")]
pub(crate) fn agent_config() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("afsmc/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
}

/// Whether a reply with this status says that the same request may succeed later.
pub(crate) fn is_transient(status: u16) -> bool {
    matches!(status, 408 | 429 | 500 | 502..)
}

/// Whether no later try can get past this failure, as with a bad certificate.
pub(crate) fn is_permanent(failure: &ureq::Error) -> bool {
    match failure {
        ureq::Error::Io(cause) => cause.kind() == ErrorKind::InvalidData,
        ureq::Error::Tls(_) | ureq::Error::Rustls(_) | ureq::Error::BadUri(_) | ureq::Error::Http(_) => true,
        _ => false,
    }
}

/// How long a reply asks its client to wait: in seconds, until a date, or in OpenAI's and Azure's milliseconds.
pub(crate) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let span = |name, unit: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
    let date = |name| httpdate::parse_http_date(header(name)?).ok();
    // The server's own clock is the one that its date goes by.
    let until = || Some(date("retry-after")?.duration_since(date("date").unwrap_or_else(SystemTime::now)));
    span("retry-after-ms", 1e-3).or(span("retry-after", 1.0)).or_else(|| until().map(Result::unwrap_or_default))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_in_each_of_its_forms() {
        let wait = |headers: &[(&'static str, &str)]| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            retry_after(&headers.collect()).map(|wait| wait.as_millis())
        };
        assert_eq!(wait(&[("retry-after", "2")]), Some(2000));
        assert_eq!(wait(&[("retry-after", "2"), ("retry-after-ms", "1500")]), Some(1500));
        let later = ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT");
        assert_eq!(wait(&[later, ("date", "Sun, 06 Nov 1994 08:49:30 GMT")]), Some(7000));
        assert_eq!(wait(&[later]), Some(0));
        assert_eq!([wait(&[("retry-after", "-1")]), wait(&[("retry-after", "soon")]), wait(&[])], [None; 3]);
    }
}
