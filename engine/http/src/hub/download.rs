//! One model on its way into the cache. A broken transfer goes on where it stopped, in this run or the next.

use std::fs::{self, File};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use ring::digest;
use ureq::http::{Method, Request, Response, Uri};
use ureq::{Agent, Body};

use super::{CachedCommit, Hub, ModelKind, OPTIONAL_FILES, TOKENIZER_FILES};
use crate::transport::{LONGEST_WAIT, agent_config, is_permanent, is_transient, proxy_for, retry_after};
use afsmc_engine_base::Progress;
use afsmc_engine_base::files::{create_parent, hex, write_whole};
use afsmc_engine_base::model_folder::{SHARD_INDEX, weight_files};
use afsmc_engine_base::{EngineError, Result};

/// The pauses between tries that bring nothing new.
const PAUSES: [Duration; 3] = [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(4)];
const MOST_REDIRECTS: usize = 8;

pub(super) struct Download<'a> {
    hub: &'a Hub,
    agent: Agent,
    model: &'a str,
    root: &'a Path,
    /// The first reply pins one for all the other files.
    commit: Option<String>,
    progress: &'a mut dyn FnMut(Progress),
    /// Bytes of whole files so far, and of all. Nothing is reported until the total is known.
    bytes: Option<(u64, u64)>,
}

/// What the server says of one file.
struct Remote {
    name: String,
    commit: String,
    /// The SHA-256 of a large file, or the Git blob id of a small one.
    hash: String,
    bytes: u64,
}

enum TryError {
    /// Another try may succeed, perhaps after the pause that the server asks for.
    Transient(EngineError, Option<Duration>),
    /// The transfer broke, but got further than ever before.
    Interrupted,
    Permanent(EngineError),
}

impl From<EngineError> for TryError {
    fn from(error: EngineError) -> Self {
        Self::Permanent(error)
    }
}

impl<'a> Download<'a> {
    pub(super) fn new(
        hub: &'a Hub,
        model: &'a str,
        root: &'a Path,
        commit: Option<String>,
        progress: &'a mut dyn FnMut(Progress),
    ) -> Self {
        let config = agent_config().timeout_connect(Some(Duration::from_secs(20)));
        let agent = config.timeout_per_read(Some(Duration::from_secs(120))).build().new_agent();
        Self { hub, agent, model, root, commit, progress, bytes: None }
    }

    pub(super) fn run(mut self, kind: &ModelKind) -> Result<PathBuf> {
        // A cached copy may do without the server, so its first request is not repeated.
        let config = match self.commit {
            Some(_) => self.describe_after(&[], "config.json")?,
            None => self.describe("config.json")?,
        };
        let config = config.ok_or_else(|| self.not_offered(404))?;
        let CachedCommit { commit, folder, absent } =
            CachedCommit::at(self.root, self.commit.get_or_insert(config.commit.clone()));
        self.fetch(&config, &folder)?;
        // An unsupported model is refused before its weights are fetched.
        (kind.check)(&folder)?;
        if let Some(index) = self.describe(SHARD_INDEX)? {
            self.fetch(&index, &folder)?;
        }
        let mut files = Vec::new();
        for name in OPTIONAL_FILES {
            match self.describe(name)? {
                Some(file) => files.push(file),
                None => write_whole(&absent.join(name), |_| Ok(()))?,
            }
        }
        let weights = weight_files(&folder)?;
        for name in TOKENIZER_FILES.into_iter().chain(weights.iter().map(String::as_str)) {
            let file = self.describe(name)?;
            files.push(file.ok_or_else(|| EngineError::Unsupported(format!("{} has no {name}", self.model)))?);
        }
        files.retain(|file| !folder.join(&file.name).exists());
        let total = files.iter().map(|file| file.bytes).fold(0, u64::saturating_add);
        self.bytes = (!files.is_empty()).then_some((0, total));
        self.report(0);
        for file in &files {
            self.fetch(file, &folder)?;
            self.bytes = self.bytes.map(|(done, total)| (done + file.bytes, total));
            self.report(0);
        }
        let reference = self.root.join("refs/main");
        write_whole(&reference, |file| file.write_all(commit.as_bytes()).map_err(EngineError::writing(&reference)))?;
        Ok(folder)
    }

    /// `part` is how much there is of the present file.
    fn report(&mut self, part: u64) {
        if let Some((done, total)) = self.bytes {
            (self.progress)(Progress::Downloading { done: done + part, total });
        }
    }

    fn url(&self, file: &str) -> String {
        let endpoint = self.hub.endpoint.trim_end_matches('/');
        format!("{endpoint}/{}/resolve/{}/{file}", self.model, self.commit.as_deref().unwrap_or("main"))
    }

    fn not_offered(&self, status: u16) -> EngineError {
        let (model, endpoint) = (self.model.into(), self.hub.endpoint.clone());
        EngineError::NotOffered { model, endpoint, status }
    }

    fn failed(&self, file: &str, cause: impl ToString) -> EngineError {
        EngineError::Download { url: self.url(file), cause: cause.to_string() }
    }

    fn retry<T>(
        &mut self,
        pauses: &[Duration],
        mut attempt: impl FnMut(&mut Self) -> Result<T, TryError>,
    ) -> Result<T> {
        let mut left = pauses.iter();
        loop {
            match attempt(self) {
                Ok(value) => return Ok(value),
                Err(TryError::Permanent(error)) => return Err(error),
                Err(TryError::Interrupted) => left = pauses.iter(),
                Err(TryError::Transient(error, asked)) => {
                    tracing::debug!(%error, ?asked, "a try has failed");
                    let pause = left.next().map(|&usual| asked.unwrap_or(usual)).filter(|&pause| pause <= LONGEST_WAIT);
                    let pause = pause.ok_or(error)?;
                    if asked.is_some() {
                        (self.progress)(Progress::Waiting { seconds: pause.as_secs_f64().ceil() as u64 });
                    }
                    thread::sleep(pause);
                }
            }
        }
    }

    /// Asks for a file from byte `start` on. Each address on the way gets its own proxy, and only the endpoint's get the token.
    ///
    /// A `HEAD` stops at a redirect to a store of large files, which carries the file's hash and size itself.
    fn request(&self, method: &Method, name: &str, start: u64) -> Result<Response<Body>, TryError> {
        let (mut url, mut is_at_endpoint) = (self.url(name), true);
        for _ in 0..MOST_REDIRECTS {
            let uri: Uri = url.parse().map_err(|cause| self.failed(name, cause))?;
            let mut request = Request::builder().method(method).uri(&uri).header("accept-encoding", "identity");
            if let Some(token) = self.hub.token.as_ref().filter(|_| is_at_endpoint) {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            if start > 0 {
                request = request.header("range", format!("bytes={start}-"));
            }
            let request = request.body(()).map_err(|cause| self.failed(name, cause))?;
            let reply = self.agent.run(self.agent.configure_request(request).proxy(proxy_for(&uri)?).build());
            let reply = reply.map_err(|cause| match is_permanent(&cause) {
                true => TryError::Permanent(self.failed(name, cause)),
                false => TryError::Transient(self.failed(name, cause), None),
            })?;
            let status = reply.status().as_u16();
            match reply.headers().get("location").and_then(|value| value.to_str().ok()) {
                _ if is_transient(status) => {
                    let error = self.failed(name, format_args!("HTTP {status}"));
                    return Err(TryError::Transient(error, retry_after(reply.headers())));
                }
                _ if matches!(status, 401 | 403) && is_at_endpoint => return Err(self.not_offered(status).into()),
                Some(path) if path.starts_with('/') => {
                    url = url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/") + path;
                }
                Some(other) if method == Method::GET => (url, is_at_endpoint) = (other.into(), false),
                _ => return Ok(reply),
            }
        }
        Err(self.failed(name, "too many redirects").into())
    }

    fn describe(&mut self, name: &str) -> Result<Option<Remote>> {
        self.describe_after(&PAUSES, name)
    }

    fn describe_after(&mut self, pauses: &[Duration], name: &str) -> Result<Option<Remote>> {
        let reply = self.retry(pauses, |this| this.request(&Method::HEAD, name, 0))?;
        match reply.status().as_u16() {
            404 => return Ok(None),
            status @ 400.. => return Err(self.failed(name, format_args!("HTTP {status}"))),
            _ => {}
        }
        let header = |names: &[&str]| {
            let value = names.iter().find_map(|&name| reply.headers().get(name)?.to_str().ok());
            value.map(|value| value.trim_start_matches("W/").trim_matches('"').to_owned())
        };
        let hash = |names| header(names).filter(|hash| is_hash(hash));
        let remote = || {
            Some(Remote {
                name: name.into(),
                commit: hash(&["x-repo-commit"])?,
                hash: hash(&["x-linked-etag", "etag"])?,
                bytes: header(&["x-linked-size", "content-length"])?.parse().ok()?,
            })
        };
        let unusable = || self.failed(name, "the reply lacks the file's commit, hash or size");
        remote().ok_or_else(unusable).map(Some)
    }

    fn fetch(&mut self, file: &Remote, folder: &Path) -> Result<()> {
        let (blob, entry) = (self.root.join("blobs").join(&file.hash), folder.join(&file.name));
        if entry.exists() {
            return Ok(());
        }
        if !blob.exists() {
            create_parent(&blob)?;
            let draft = blob.with_added_extension("draft");
            let mut furthest = draft.metadata().map_or(0, |draft| draft.len());
            self.retry(&PAUSES, |this| this.complete(file, &draft, &mut furthest))?;
            fs::rename(&draft, &blob).map_err(EngineError::writing(&blob))?;
        }
        create_parent(&entry)?;
        // A link whose blob was deleted may be in the way.
        let _ = fs::remove_file(&entry);
        #[cfg(unix)]
        let linked = std::os::unix::fs::symlink(Path::new("../../blobs").join(&file.hash), &entry);
        #[cfg(not(unix))]
        let linked = fs::hard_link(&blob, &entry);
        linked.map_err(EngineError::writing(&entry))
    }

    /// Adds what `draft` lacks of the file, and checks all of it.
    fn complete(&mut self, file: &Remote, draft: &Path, furthest: &mut u64) -> Result<(), TryError> {
        let unwritable = EngineError::writing(draft);
        let mut out = File::options().read(true).append(true).create(true).open(draft).map_err(unwritable)?;
        let mut start = out.metadata().map_err(unwritable)?.len();
        if start < file.bytes {
            let reply = self.request(&Method::GET, &file.name, start)?;
            match reply.status().as_u16() {
                206 => {}
                // A server that knows no ranges sends it all.
                200 => start = File::create(draft).map(|_| 0).map_err(unwritable)?,
                status => return Err(self.failed(&file.name, format_args!("HTTP {status}")).into()),
            }
            let (mut body, mut buffer) = (reply.into_body().into_reader().take(file.bytes - start), vec![0; 1 << 18]);
            let mut length = start;
            while length < file.bytes {
                let count = match body.read(&mut buffer) {
                    Ok(count @ 1..) => count,
                    _ if length > std::mem::replace(furthest, length.max(*furthest)) => {
                        return Err(TryError::Interrupted);
                    }
                    ended => {
                        let cause = ended.map_or_else(|cause| cause.to_string(), |_| "it ended early".into());
                        return Err(TryError::Transient(self.failed(&file.name, cause), None));
                    }
                };
                out.write_all(&buffer[..count]).map_err(unwritable)?;
                length += count as u64;
                self.report(length);
            }
        }
        if has_hash(&mut out, file).map_err(unwritable)? {
            return Ok(out.sync_all().map_err(unwritable)?);
        }
        fs::remove_file(draft).map_err(unwritable)?;
        let error = self.failed(&file.name, "what arrived does not match its checksum");
        // The fault may lie in what an earlier try left.
        Err(if start > 0 { TryError::Transient(error, None) } else { error.into() })
    }
}

fn has_hash(contents: &mut File, file: &Remote) -> std::io::Result<bool> {
    let mut hash = digest::Context::new(&digest::SHA256);
    if file.hash.len() == 40 {
        hash = digest::Context::new(&digest::SHA1_FOR_LEGACY_USE_ONLY);
        hash.update(format!("blob {}\0", file.bytes).as_bytes());
    }
    contents.rewind()?;
    let mut buffer = vec![0; 1 << 18];
    while let count @ 1.. = contents.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hex(hash.finish().as_ref()) == file.hash)
}

fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
