//! Downloads into the Hugging Face cache, in the layout that Hugging Face's own clients use.

mod download;

use std::path::{Path, PathBuf};

use self::download::Download;
use crate::Progress;
use crate::chat::has_template;
use crate::error::{EngineError, Result};
use crate::files::{lock, path_variable, read_text, user_cache, variable};
use crate::weights::weight_files;

const TOKENIZER_FILES: [&str; 2] = ["tokenizer.json", "tokenizer_config.json"];
const OPTIONAL_FILES: [&str; 2] = [GENERATION_CONFIG, CHAT_TEMPLATE];
const GENERATION_CONFIG: &str = "generation_config.json";
const CHAT_TEMPLATE: &str = "chat_template.jinja";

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
    /// Reads the variables of the huggingface_hub library, as it does.
    fn default() -> Self {
        let is_set = |name| {
            variable(name).is_some_and(|value| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str()))
        };
        let home = path_variable("HF_HOME").unwrap_or_else(|| user_cache().join("huggingface"));
        let cache = path_variable("HF_HUB_CACHE").or_else(|| path_variable("HUGGINGFACE_HUB_CACHE"));
        let saved = || read_text(&path_variable("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"))).ok();
        let token = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved);
        let token = token.filter(|_| !is_set("HF_HUB_DISABLE_IMPLICIT_TOKEN"));
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()),
            cache: cache.unwrap_or_else(|| home.join("hub")),
            token: token.map(|token| token.trim().to_owned()).filter(|token| !token.is_empty()),
            offline: is_set("HF_HUB_OFFLINE") || is_set("TRANSFORMERS_OFFLINE"),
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
        let whole = || Snapshot::find(&root).filter(|found| !found.may_lack_template() && !found.may_lack_settings());
        if let Some(snapshot) = whole() {
            return Ok(snapshot.folder);
        }
        let cached = Snapshot::find(&root);
        let mut download = || {
            if self.offline {
                return Err(EngineError::Offline { model: spec.into() });
            }
            let _lock = lock(&self.cache.join(".locks").join(&name).join("afsmc.lock"))?;
            // Another process may have fetched it while this one waited.
            if let Some(snapshot) = whole() {
                return Ok(snapshot.folder);
            }
            // What a cached copy lacks comes from its own commit, so that its weights stay.
            Download::new(self, spec, &root, cached.as_ref().map(|cached| cached.commit.clone()), progress).run()
        };
        match (download(), cached) {
            (Err(failure), Some(cached)) if cached.may_lack_template() => {
                let cause = if self.offline { "downloads are forbidden".into() } else { failure.to_string() };
                Err(EngineError::NoTemplate { model: spec.into(), cause })
            }
            (Err(_), Some(cached)) => Ok(cached.folder),
            (outcome, _) => outcome,
        }
    }
}

/// Whether `name` is safe as one part of a path or an address.
pub(crate) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

/// A cached commit that has the files which every model needs. Another program may have left the others out.
struct Snapshot {
    commit: String,
    folder: PathBuf,
    /// Holds an empty file for each one that the commit is known to lack.
    absent: PathBuf,
}

impl Snapshot {
    fn at(root: &Path, commit: &str) -> Self {
        let (folder, absent) = (root.join("snapshots").join(commit), root.join(".no_exist").join(commit));
        Self { commit: commit.into(), folder, absent }
    }

    fn find(root: &Path) -> Option<Self> {
        let snapshot = Self::at(root, read_text(&root.join("refs/main")).ok()?.trim());
        let weights = weight_files(&snapshot.folder).ok()?;
        let mut needed = weights.iter().map(String::as_str).chain(TOKENIZER_FILES).chain(["config.json"]);
        needed.all(|file| snapshot.folder.join(file).exists()).then_some(snapshot)
    }

    fn may_lack(&self, file: &str) -> bool {
        !self.folder.join(file).exists() && !self.absent.join(file).exists()
    }

    fn may_lack_template(&self) -> bool {
        self.may_lack(CHAT_TEMPLATE) && !has_template(&self.folder)
    }

    fn may_lack_settings(&self) -> bool {
        self.may_lack(GENERATION_CONFIG)
    }
}
