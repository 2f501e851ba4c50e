//! Which proxy an address is reached through, by curl's rules.

use std::net::IpAddr;

use ipnet::IpNet;
use ureq::Proxy;
use ureq::http::Uri;

use afsmc_engine_base::files::variable;
use afsmc_engine_base::{EngineError, Result};

/// The proxy that the environment names for `uri`. One that cannot be used is an error, so that nothing goes round it.
pub(crate) fn proxy_for(uri: &Uri) -> Result<Option<Proxy>> {
    let Some((name, address)) = setting(uri, variable) else { return Ok(None) };
    // The value is not quoted, since it may hold a password.
    Proxy::new(address.trim()).map(Some).map_err(|_| EngineError::BadProxy(name))
}

/// The variable that counts for `uri`, with its value.
fn setting(uri: &Uri, variable: impl Fn(&str) -> Option<String>) -> Option<(&'static str, String)> {
    let first = |names: &[&'static str]| names.iter().find_map(|&name| Some((name, variable(name)?)));
    if first(&["no_proxy", "NO_PROXY"]).is_some_and(|(_, list)| is_exempt(uri.host().unwrap_or_default(), &list)) {
        return None;
    }
    // Under CGI, `HTTP_PROXY` is whatever a visitor's `Proxy` header says.
    let own: &[_] = if uri.scheme_str() == Some("https") { &["https_proxy", "HTTPS_PROXY"] } else { &["http_proxy"] };
    first(own).or_else(|| first(&["all_proxy", "ALL_PROXY"]))
}

fn is_exempt(host: &str, list: &str) -> bool {
    let plain = |name: &str| name.trim_matches(['[', ']', '.']).to_ascii_lowercase();
    let host = plain(host);
    let covers = |entry: String| match host.parse::<IpAddr>() {
        Ok(ip) => entry.parse() == Ok(ip) || entry.parse::<IpNet>().is_ok_and(|net| net.contains(&ip)),
        Err(_) => host == entry || host.ends_with(&format!(".{entry}")),
    };
    list.split([',', ' ', '\t']).any(|entry| entry == "*" || covers(plain(entry.trim_start_matches('*'))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scheme_picks_the_variable() {
        let chosen = |url: &str, set: &[&str]| {
            setting(&url.parse().unwrap(), |name| set.contains(&name).then(|| "box".into())).map(|(name, _)| name)
        };
        assert_eq!(chosen("http://a.test", &["HTTPS_PROXY", "https_proxy", "HTTP_PROXY"]), None);
        assert_eq!(chosen("https://a.test", &["http_proxy"]), None);
        assert_eq!(chosen("https://a.test", &["ALL_PROXY", "HTTPS_PROXY", "https_proxy"]), Some("https_proxy"));
        assert_eq!(chosen("http://a.test", &["all_proxy", "HTTPS_PROXY"]), Some("all_proxy"));
        assert_eq!(chosen("http://gpu.box", &["all_proxy", "NO_PROXY"]), None);
    }

    #[test]
    fn an_exemption_covers_subdomains_and_networks() {
        let list = "Corp.test, .lan.test *.dev.test,10.0.0.0/8,::1,1.2.3.4,";
        for host in ["corp.test", "a.b.CORP.test.", "lan.test", "a.dev.test", "10.9.8.7", "[::1]", "1.2.3.4"] {
            assert!(is_exempt(host, list), "{host}");
        }
        for host in ["mycorp.test", "corp.test.other", "test", "11.0.0.1", "11.2.3.4"] {
            assert!(!is_exempt(host, list) && is_exempt(host, "*"), "{host}");
        }
    }
}
