//! Downloads into the Hugging Face cache, in the layout that Hugging Face's own clients use.

mod download;

use std::path::{Path, PathBuf};

use self::download::Download;
use afsmc_engine_base::Progress;
use afsmc_engine_base::files::{lock_file, path_variable, read_text, user_cache, variable};
use afsmc_engine_base::model_folder::{is_plain_name, weight_files};
use afsmc_engine_base::{EngineError, Result};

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

/// What only a model's user can tell of its folder.
pub struct ModelKind {
    /// Refuses, by its `config.json`, a model that cannot be run.
    pub check: fn(&Path) -> Result<()>,
    /// Whether it needs a chat template, and has none.
    pub lacks_template: fn(&Path) -> bool,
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
    /// Refuses a spec that is neither a folder nor of the form of a name.
    pub fn check_spec(spec: &str) -> Result<()> {
        let is_name = spec.split('/').count() <= 2 && spec.split('/').all(is_plain_name);
        if is_name || Path::new(spec).is_dir() { Ok(()) } else { Err(EngineError::UnknownModel(spec.into())) }
    }

    /// The folder of the model `spec`, which is downloaded if it must be.
    pub fn locate(&self, spec: &str, kind: &ModelKind, progress: &mut dyn FnMut(Progress)) -> Result<PathBuf> {
        if Path::new(spec).is_dir() {
            return Ok(spec.into());
        }
        Self::check_spec(spec)?;
        let name = format!("models--{}", spec.replace('/', "--"));
        let root = self.cache.join(&name);
        let whole =
            || CachedCommit::find(&root).filter(|found| !found.may_lack_template(kind) && !found.may_lack_settings());
        if let Some(cached) = whole() {
            return Ok(cached.folder);
        }
        let cached = CachedCommit::find(&root);
        let mut download = || {
            if self.offline {
                return Err(EngineError::Offline { model: spec.into() });
            }
            let _lock = lock_file(&self.cache.join(".locks").join(&name).join("afsmc.lock"))?;
            // Another process may have fetched it while this one waited.
            if let Some(cached) = whole() {
                return Ok(cached.folder);
            }
            // What a cached copy lacks comes from its own commit, so that its weights stay.
            Download::new(self, spec, &root, cached.as_ref().map(|cached| cached.commit.clone()), progress).run(kind)
        };
        match (download(), cached) {
            (Err(failure), Some(cached)) if cached.may_lack_template(kind) => {
                let cause = if self.offline { "downloads are forbidden".into() } else { failure.to_string() };
                Err(EngineError::NoTemplate { model: spec.into(), cause })
            }
            (Err(_), Some(cached)) => Ok(cached.folder),
            (outcome, _) => outcome,
        }
    }
}

/// A cached commit that has the files which every model needs. Another program may have left the others out.
struct CachedCommit {
    commit: String,
    folder: PathBuf,
    /// Holds an empty file for each one that the commit is known to lack.
    absent: PathBuf,
}

impl CachedCommit {
    fn at(root: &Path, commit: &str) -> Self {
        let (folder, absent) = (root.join("snapshots").join(commit), root.join(".no_exist").join(commit));
        Self { commit: commit.into(), folder, absent }
    }

    fn find(root: &Path) -> Option<Self> {
        let cached = Self::at(root, read_text(&root.join("refs/main")).ok()?.trim());
        let weights = weight_files(&cached.folder).ok()?;
        let mut needed = weights.iter().map(String::as_str).chain(TOKENIZER_FILES).chain(["config.json"]);
        needed.all(|file| cached.folder.join(file).exists()).then_some(cached)
    }

    fn may_lack(&self, file: &str) -> bool {
        !self.folder.join(file).exists() && !self.absent.join(file).exists()
    }

    fn may_lack_template(&self, kind: &ModelKind) -> bool {
        self.may_lack(CHAT_TEMPLATE) && (kind.lacks_template)(&self.folder)
    }

    fn may_lack_settings(&self) -> bool {
        self.may_lack(GENERATION_CONFIG)
    }
}
