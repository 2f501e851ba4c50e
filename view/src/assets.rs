//! The page's files, which are built into the program.

use afsmc_diagram::stylesheet;
use axum::Router;
use axum::http::{HeaderName, HeaderValue, header};
use axum::response::Response;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),*) => { [$((concat!("/page/", $name), include_str!(concat!("../page/", $name)))),*] };
}

const FILES: [(&str, &str); 11] = files![
    "api.js",
    "checks.js",
    "dom.js",
    "fields.js",
    "inputs.js",
    "main.js",
    "picture.js",
    "runs.js",
    "source.js",
    "timeline.js",
    "style.css"
];

/// The page may load nothing from elsewhere, run no text as a script, and stand in no other page.
const HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

/// These hold nothing of the user's. A browser cannot send a token for them.
pub(crate) fn is_public(path: &str) -> bool {
    path == "/" || path.starts_with("/page/")
}

pub(crate) fn routes() -> Router {
    let file = |kind: &str, text: String| {
        let response = ([(header::CONTENT_TYPE, format!("text/{kind}; charset=utf-8"))], text);
        get(async move || response)
    };
    let themed = |theme, is_dark| format!("[data-theme={theme}] .picture svg {{\n{}}}\n", stylesheet(is_dark));
    let routes = Router::new()
        .route("/", file("html", include_str!("../page/index.html").into()))
        .route("/page/picture.css", file("css", themed("light", false) + &themed("dark", true)));
    FILES.iter().fold(routes, |routes, &(path, text)| {
        routes.route(path, file(if path.ends_with(".css") { "css" } else { "javascript" }, text.into()))
    })
}

pub(crate) async fn with_headers(mut response: Response) -> Response {
    response.headers_mut().extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
