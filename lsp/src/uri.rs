//! Between paths and `file:` URIs.

use lsp_types::Uri;
use std::path::{Path, PathBuf};
use url::Url;

/// Any other URI, such as an unsaved buffer's, gives a relative path, and no file is read from there.
pub(crate) fn path_of(uri: &Uri) -> PathBuf {
    let url = Url::parse(&uri.0).ok().filter(|url| url.scheme() == "file");
    url.and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| uri.0.clone().into())
}

pub(crate) fn uri_of(path: &Path) -> Uri {
    Uri(Url::from_file_path(path).map_or_else(|()| path.to_string_lossy().into(), String::from))
}
