//! A request that is not served, as its client is told.

use afsmc_host::{HostError, Rejection, StoreError};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use std::error::Error;

/// It is sent as `{"error": REASON}`.
#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    reason: String,
    /// Those that an invalid input led to, as JSON.
    records: Option<Vec<String>>,
}

impl Failure {
    /// A failure with this status.
    pub fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), records: None }
    }
}

pub(crate) fn json_response(status: StatusCode, body: String) -> Response {
    (status, [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let records = self.records.map(|records| format!(r#","records":[{}]"#, records.join(","))).unwrap_or_default();
        let mut response =
            json_response(self.status, format!("{{\"error\":{}{records}}}\n", serde_json::Value::from(self.reason)));
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            StatusCode::REQUEST_TIMEOUT | StatusCode::PAYLOAD_TOO_LARGE => Some((header::CONNECTION, "close")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        let status = match rejection {
            Rejection::Invalid { reason, records } => {
                return Self { status: StatusCode::UNPROCESSABLE_ENTITY, reason, records: Some(records) };
            }
            Rejection::UnknownKey => StatusCode::NOT_FOUND,
            Rejection::Busy(_) => StatusCode::TOO_MANY_REQUESTS,
            Rejection::Storage(_) | Rejection::Stopped => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, rejection.to_string())
    }
}

impl From<HostError> for Failure {
    fn from(failure: HostError) -> Self {
        let status = match failure {
            HostError::Store(StoreError::UnknownKey { .. }) => return Rejection::UnknownKey.into(),
            HostError::Name(_) => StatusCode::BAD_REQUEST,
            _ => StatusCode::SERVICE_UNAVAILABLE,
        };
        let chain = std::iter::successors(Some(&failure as &dyn Error), |&failure| failure.source());
        Self::new(status, Vec::from_iter(chain.map(ToString::to_string)).join(": "))
    }
}
