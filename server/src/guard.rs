//! Who is served: whoever has the token, or without one, programs on this computer and no web page.

use crate::failure::Failure;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use std::net::IpAddr;
use subtle::ConstantTimeEq;

/// The one path of the API that needs no token.
pub(crate) const HEALTH: &str = "/healthz";

pub(crate) enum Guard {
    Token(String),
    Loopback,
}

impl Guard {
    pub(crate) fn check(&self, is_public: bool, headers: &HeaderMap) -> Result<(), Failure> {
        let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let refusal = match self {
            Self::Token(_) if is_public => return Ok(()),
            Self::Token(token) => {
                let given = text(header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
                let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
                if given.is_some_and(|(_, given)| given.trim().as_bytes().ct_eq(token.as_bytes()).into()) {
                    return Ok(());
                }
                return Err(Failure::new(StatusCode::UNAUTHORIZED, "send the token as `Authorization: Bearer TOKEN`"));
            }
            // A page can give its own name a loopback address, but then still sends that name.
            Self::Loopback => match (text(header::HOST.as_str()), text(header::ORIGIN.as_str())) {
                (Some(host), _) if !is_loopback(host) => "its `Host` is not this computer",
                (host, Some(origin)) if host.is_none() || origin.strip_prefix("http://") != host => {
                    "it has another site's `Origin`"
                }
                _ if matches!(text("sec-fetch-site"), Some("cross-site" | "same-site"))
                    && text("sec-fetch-mode") != Some("navigate") =>
                {
                    "another site's page has made it"
                }
                _ => return Ok(()),
            },
        };
        Err(Failure::new(StatusCode::FORBIDDEN, format!("without AFSMC_TOKEN this request is refused: {refusal}")))
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        !host.contains('@')
            && (name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()))
    })
}
