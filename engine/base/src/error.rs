//! Everything that can go wrong in the engine, each with a next step.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};

use miette::Diagnostic;
use thiserror::Error;

/// A result in the engine.
pub type Result<T, E = EngineError> = std::result::Result<T, E>;

/// A failure to load a model or to answer with it.
#[derive(Debug, Error, Diagnostic)]
#[expect(missing_docs, reason = "each message says what its variant and fields mean")]
pub enum EngineError {
    #[error("the input needs {tokens} tokens, and the model holds {limit}")]
    #[diagnostic(help("shorten the input, or use a model with a longer context"))]
    TooLong { tokens: usize, limit: usize },

    #[error("{0}")]
    BadRequest(String),

    #[error("`{0}` is neither a folder nor a Hugging Face name")]
    #[diagnostic(help(
        "give a folder with config.json, tokenizer.json and model.safetensors, or a name such as {}",
        crate::DEFAULT_MODEL
    ))]
    UnknownModel(String),

    #[error("{model} is not in the cache, and HF_HUB_OFFLINE forbids a download")]
    #[diagnostic(help("unset HF_HUB_OFFLINE for one run, or give the model's folder"))]
    Offline { model: String },

    #[error("the cached copy of {model} has no chat template, and it is not known whether the model has one: {cause}")]
    #[diagnostic(help("run once with a connection and without HF_HUB_OFFLINE, or give the model's folder"))]
    NoTemplate { model: String, cause: String },

    #[error("{0} does not hold the address of a proxy")]
    #[diagnostic(help("write it as in `http://proxy:3128` or `socks5h://proxy:1080`, or unset it"))]
    BadProxy(&'static str),

    #[error("{endpoint} does not offer {model} (HTTP {status})")]
    #[diagnostic(help("check the name; for a private or gated model, accept its terms and set HF_TOKEN"))]
    NotOffered { model: String, endpoint: String, status: u16 },

    #[error("could not download {url}: {cause}")]
    #[diagnostic(help("check the connection and try again, or give the model's folder"))]
    Download { url: String, cause: String },

    #[error("{} is damaged: {cause}", path.display())]
    #[diagnostic(help("copy or download the model again; in the cache, delete its folder first"))]
    Damaged { path: PathBuf, cause: String },

    #[error("this model is not supported: {0}")]
    #[diagnostic(help("use a Llama, Qwen2 or Qwen3 model in safetensors, such as {}", crate::DEFAULT_MODEL))]
    Unsupported(String),

    #[error("this encoder is not supported: {0}")]
    #[diagnostic(help("use a BERT or MPNet model in safetensors, such as sentence-transformers/all-MiniLM-L6-v2"))]
    UnsupportedEncoder(String),

    #[error("could not read {}: {cause}", path.display())]
    #[diagnostic(help("a model's folder holds config.json, tokenizer.json and model.safetensors, all readable"))]
    Read { path: PathBuf, cause: io::Error },

    #[error("could not write {}: {cause}", path.display())]
    #[diagnostic(help(
        "free some space or fix the permissions; HF_HOME moves downloads and AFSMC_CACHE moves packed weights and fitted probes"
    ))]
    Write { path: PathBuf, cause: io::Error },

    #[error("could not lock {}: {cause}", path.display())]
    #[diagnostic(help(
        "on NFS, locks need its lock service; HF_HOME and AFSMC_CACHE can name folders on a local disk"
    ))]
    Lock { path: PathBuf, cause: io::Error },

    #[error("could not start the CPU kernels: {0}")]
    #[diagnostic(help("unset AFSMC_SIMD, or ask for fewer threads"))]
    Cpu(String),

    #[error("the GPU cannot be used: {0}")]
    #[diagnostic(help("run with `--device cpu`, or check the Vulkan, Metal or DirectX 12 driver"))]
    Gpu(String),

    #[error("{0}")]
    #[diagnostic(help("name a server as `ollama:NAME`, or as in `openai:http://localhost:8080`"))]
    BadServer(String),

    #[error("{url} refuses the request: {cause}")]
    #[diagnostic(help(
        "check the address and the model's name; `ollama pull NAME` fetches a model, and AFSMC_API_KEY holds a key"
    ))]
    ServerRefused { url: String, cause: String },

    #[error("the model at {url} {flaw}")]
    #[diagnostic(help("use an instruct model, or one whose thinking the server can switch off"))]
    NeverAnswers { url: String, flaw: String },

    #[error("no answer from {url}: {cause}")]
    #[diagnostic(help("check that the server runs at that address"))]
    ServerFailed { url: String, cause: String },

    #[error("{0}")]
    #[diagnostic(help("give another path, in a folder that you may write to"))]
    Serve(String),

    #[error("the conversation on the server is lost: {0}")]
    #[diagnostic(help("start `afsmc serve` again, or raise `--timeout`; then begin a new run"))]
    ConversationLost(String),

    #[error("the saved conversation cannot be used: {0}")]
    #[diagnostic(help("use the model that saved it, and the same release or a later one"))]
    Snapshot(String),

    #[error("the model's scores are not finite numbers")]
    #[diagnostic(help("its weights may be damaged: copy or download the model again"))]
    NotFinite,
}

impl EngineError {
    /// Whether the model is unusable. Otherwise one request was at fault, and the next may succeed.
    pub fn is_fatal(&self) -> bool {
        !matches!(self, Self::TooLong { .. } | Self::BadRequest(_) | Self::Snapshot(_) | Self::ServerFailed { .. })
    }

    /// For a failure to read `path`.
    pub fn reading(path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |cause| Self::Read { path: path.into(), cause }
    }

    /// For a failure to write `path`.
    pub fn writing(path: &Path) -> impl Fn(io::Error) -> Self + Copy {
        move |cause| Self::Write { path: path.into(), cause }
    }

    /// For a file that does not hold what it should.
    pub fn damaged(path: &Path, cause: impl Display) -> Self {
        Self::Damaged { path: path.into(), cause: cause.to_string() }
    }
}
