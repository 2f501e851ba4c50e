//! Downloads into the Hugging Face cache, in the layout that Hugging Face's own clients use.

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use ring::digest;
use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

use crate::Progress;
use crate::config::Config;
use crate::error::{EngineError, Result};
use crate::files::{create_parent, hex, lock, read_text, user_cache, variable, write_whole};
use crate::weights::{SHARD_INDEX, weight_files};

const TOKENIZER_FILES: [&str; 2] = ["tokenizer.json", "tokenizer_config.json"];
const OPTIONAL_FILES: [&str; 2] = ["generation_config.json", "chat_template.jinja"];

/// Where named models come from and where they are kept.
#[derive(Clone)]
pub struct Hub {
    /// The server's address.
    pub endpoint: String,
    /// The folder that holds one `models--OWNER--NAME` folder a model.
    pub cache: PathBuf,
    /// An access token. It is sent to the endpoint alone.
    pub token: Option<String>,
    /// Forbids downloads.
    pub offline: bool,
}

impl Default for Hub {
    /// Reads `HF_ENDPOINT`, `HF_HUB_CACHE`, `HF_HOME`, `HF_TOKEN` and `HF_HUB_OFFLINE`.
    fn default() -> Self {
        let home = variable("HF_HOME").map_or(user_cache().join("huggingface"), PathBuf::from);
        let token = variable("HF_TOKEN").or_else(|| read_text(&home.join("token")).ok());
        let offline = variable("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()),
            cache: variable("HF_HUB_CACHE").map_or(home.join("hub"), PathBuf::from),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            offline: ["1", "true", "yes", "on"].contains(&offline.as_str()),
        }
    }
}

impl Hub {
    /// The folder of the model `spec`, which is downloaded if it must be.
    pub(crate) fn locate(&self, spec: &str, progress: &mut dyn FnMut(Progress)) -> Result<PathBuf> {
        if Path::new(spec).is_dir() {
            return Ok(spec.into());
        }
        if spec.split('/').count() > 2 || !spec.split('/').all(is_plain_name) {
            return Err(EngineError::UnknownModel(spec.into()));
        }
        let name = format!("models--{}", spec.replace('/', "--"));
        let root = self.cache.join(&name);
        if let Some(folder) = complete_snapshot(&root) {
            return Ok(folder);
        }
        if self.offline {
            return Err(EngineError::Offline { model: spec.into() });
        }
        let _lock = lock(&self.cache.join(".locks").join(name).join("afsmc.lock"))?;
        // Another process may have fetched it while this one waited.
        if let Some(folder) = complete_snapshot(&root) {
            return Ok(folder);
        }
        Download { hub: self, agent: agent_config().build().new_agent(), model: spec, root, revision: "main".into() }
            .run(progress)
    }
}

/// Whether `name` is safe as one part of a path or an address.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn complete_snapshot(root: &Path) -> Option<PathBuf> {
    let folder = root.join("snapshots").join(read_text(&root.join("refs/main")).ok()?.trim());
    let weights = weight_files(&folder).ok()?;
    let mut needed = weights.iter().map(String::as_str).chain(TOKENIZER_FILES);
    let present = |file| folder.join(file).exists();
    (present("config.json") && needed.all(present)).then_some(folder)
}

/// The settings that all of afsmc's HTTP starts from.
#[expect(deprecated, reason = "the other provider adds post-quantum key exchange, and minutes of C")]
pub(crate) fn agent_config() -> ConfigBuilder<AgentScope> {
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("afsmc/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(Duration::from_secs(20)))
        .timeout_per_read(Some(Duration::from_secs(120)))
}

/// One model on its way into the cache.
struct Download<'a> {
    hub: &'a Hub,
    agent: Agent,
    model: &'a str,
    root: PathBuf,
    /// `main`, until the first reply pins a commit for all the other files.
    revision: String,
}

/// What the server says of one file.
struct Remote {
    name: String,
    url: String,
    commit: String,
    /// The SHA-256 of a large file, or the Git blob id of a small one.
    hash: String,
    bytes: u64,
}

impl Download<'_> {
    fn run(mut self, progress: &mut dyn FnMut(Progress)) -> Result<PathBuf> {
        let config = self.describe("config.json")?.ok_or_else(|| self.not_offered(404))?;
        self.revision.clone_from(&config.commit);
        let folder = self.root.join("snapshots").join(&self.revision);
        self.fetch(&config, &folder, &mut |_| {})?;
        // An unsupported model is refused before its weights are fetched.
        Config::read(&folder)?;
        if let Some(index) = self.describe(SHARD_INDEX)? {
            self.fetch(&index, &folder, &mut |_| {})?;
        }
        let mut files = Vec::new();
        for name in OPTIONAL_FILES {
            files.extend(self.describe(name)?);
        }
        let weights = weight_files(&folder)?;
        for name in TOKENIZER_FILES.into_iter().chain(weights.iter().map(String::as_str)) {
            let missing = || EngineError::Unsupported(format!("{} has no {name}", self.model));
            files.push(self.describe(name)?.ok_or_else(missing)?);
        }
        files.retain(|file| !folder.join(&file.name).exists());
        let total = files.iter().map(|file| file.bytes).fold(0, u64::saturating_add);
        let mut done = 0;
        let mut advance = |bytes| {
            done += bytes;
            progress(Progress::Downloading { done, total });
        };
        advance(0);
        for file in &files {
            self.fetch(file, &folder, &mut advance)?;
        }
        let reference = self.root.join("refs/main");
        write_whole(&reference, |file| {
            file.write_all(self.revision.as_bytes()).map_err(EngineError::writing(&reference))
        })?;
        Ok(folder)
    }

    fn url(&self, file: &str) -> String {
        let endpoint = self.hub.endpoint.trim_end_matches('/');
        format!("{endpoint}/{}/resolve/{}/{file}", self.model, self.revision)
    }

    fn authorize<B>(&self, request: ureq::RequestBuilder<B>) -> ureq::RequestBuilder<B> {
        let request = request.header("accept-encoding", "identity");
        match &self.hub.token {
            Some(token) => request.header("authorization", format!("Bearer {token}")),
            None => request,
        }
    }

    fn not_offered(&self, status: u16) -> EngineError {
        let (model, endpoint) = (self.model.into(), self.hub.endpoint.clone());
        EngineError::NotOffered { model, endpoint, status }
    }

    fn failed(&self, file: &str, cause: impl ToString) -> EngineError {
        EngineError::Download { url: self.url(file), cause: cause.to_string() }
    }

    /// Follows redirects within the server, and gives the last reply with its address.
    ///
    /// A redirect to another host carries the file's hash and size itself. The token never goes there.
    fn head(&self, name: &str) -> Result<(ureq::http::Response<ureq::Body>, String), ureq::Error> {
        let mut url = self.url(name);
        for _ in 0..8 {
            let request = self.authorize(self.agent.head(&url));
            let reply = request.config().max_redirects(0).build().call()?;
            match reply.headers().get("location").and_then(|value| value.to_str().ok()) {
                Some(path) if path.starts_with('/') => {
                    url = url.splitn(4, '/').take(3).collect::<Vec<_>>().join("/") + path;
                }
                _ => return Ok((reply, url)),
            }
        }
        Err(ureq::Error::TooManyRedirects)
    }

    fn describe(&self, name: &str) -> Result<Option<Remote>> {
        let (reply, url) = match self.head(name) {
            Ok(reply) => reply,
            Err(ureq::Error::StatusCode(404)) => return Ok(None),
            Err(ureq::Error::StatusCode(status @ (401 | 403))) => {
                return Err(self.not_offered(status));
            }
            Err(cause) => return Err(self.failed(name, cause)),
        };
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
                url,
            })
        };
        let unusable = || self.failed(name, "the reply lacks the file's commit, hash or size");
        remote().ok_or_else(unusable).map(Some)
    }

    fn fetch(&self, file: &Remote, folder: &Path, advance: &mut dyn FnMut(u64)) -> Result<()> {
        let (blob, entry) = (self.root.join("blobs").join(&file.hash), folder.join(&file.name));
        if entry.exists() {
            return Ok(());
        }
        if blob.exists() {
            advance(file.bytes);
        } else {
            write_whole(&blob, |out| self.receive(file, out, &blob, advance))?;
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

    fn receive(&self, file: &Remote, out: &mut impl Write, blob: &Path, advance: &mut dyn FnMut(u64)) -> Result<()> {
        let reply = self.authorize(self.agent.get(&file.url)).call();
        let body = reply.map_err(|cause| self.failed(&file.name, cause))?.into_body();
        let mut body = body.into_reader().take(file.bytes);
        let mut hash = digest::Context::new(&digest::SHA256);
        if file.hash.len() == 40 {
            hash = digest::Context::new(&digest::SHA1_FOR_LEGACY_USE_ONLY);
            hash.update(format!("blob {}\0", file.bytes).as_bytes());
        }
        let mut buffer = vec![0; 1 << 18];
        loop {
            let count = body.read(&mut buffer).map_err(|cause| self.failed(&file.name, cause))?;
            if count == 0 {
                break;
            }
            hash.update(&buffer[..count]);
            out.write_all(&buffer[..count]).map_err(EngineError::writing(blob))?;
            advance(count as u64);
        }
        if hex(hash.finish().as_ref()) != file.hash {
            return Err(self.failed(&file.name, "what arrived does not match its checksum"));
        }
        Ok(())
    }
}

fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
