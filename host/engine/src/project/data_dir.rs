//! What `init` has left in the data directory, which is `.terraform` or `TF_DATA_DIR`.
//!
//! Bulkhead and Terraform each remember the backend's settings in a file of their own. Bulkhead only reads Terraform's.

use std::fs;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use bulkhead_model::Diagnostic;
use bulkhead_state::Workspace;
use bulkhead_sys::permissions::create_private_file;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

/// The version of Bulkhead's file that is written. Every earlier version is read too.
const CACHE_VERSION: u64 = 2;

/// The versions of Terraform's file that are read.
const TERRAFORM_VERSIONS: RangeInclusive<u64> = 3..=3;

/// A backend's settings by name. A setting that is not set has no entry.
pub(super) type Settings = serde_json::Map<String, Json>;

/// A kind of backend with all its settings, in the form that Terraform keeps.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct BackendConfig {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) config: Settings,
}

/// What `bulkhead init` remembers about the backend. It may hold secrets.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BackendCache {
    /// The backend, with the settings from its block and from `-backend-config`.
    pub(super) backend: BackendConfig,
    /// The settings that were in the `backend` block.
    pub(super) block: Settings,
    /// The backend that Terraform had been initialised with at the time, so that a later change to it can be noticed.
    pub(super) terraform: Option<BackendConfig>,
    /// The files that `-backend-config` named, which no provider may read. Version 1 has none.
    #[serde(default)]
    pub(super) files: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    contents: T,
}

/// The paths of the files in a data directory.
#[derive(Clone)]
pub(super) struct DataDir {
    /// The file that names the selected workspace.
    workspace_file: PathBuf,
    /// The file with Bulkhead's [`BackendCache`].
    cache_file: PathBuf,
    /// The file in which Terraform and OpenTofu remember their backend.
    terraform_file: PathBuf,
}

impl DataDir {
    pub(super) fn for_project(project_dir: &Path) -> Self {
        Self::containing(Workspace::file(project_dir))
    }

    /// Returns the data directory that contains `workspace_file`, which names the selected workspace.
    pub(super) fn containing(workspace_file: PathBuf) -> Self {
        Self {
            cache_file: workspace_file.with_file_name("bulkhead-backend.json"),
            terraform_file: workspace_file.with_file_name("terraform.tfstate"),
            workspace_file,
        }
    }

    pub(super) fn path(&self) -> &Path {
        self.workspace_file.parent().unwrap_or(&self.workspace_file)
    }

    /// Returns the files that decide which state is used.
    pub(super) fn files(&self) -> [PathBuf; 3] {
        [self.workspace_file.clone(), self.cache_file.clone(), self.terraform_file.clone()]
    }

    /// Returns the directory that has, for each workspace, a note of which state was last seen.
    pub(super) fn seen_states_dir(&self) -> PathBuf {
        self.workspace_file.with_file_name("bulkhead-seen")
    }

    /// Returns whether Bulkhead's `init`, or another tool's, has chosen a backend here.
    pub(super) fn is_initialised(&self) -> bool {
        self.cache_file.exists() || self.terraform_file.exists()
    }

    pub(super) fn read_backend_cache(&self) -> Result<Option<BackendCache>, Diagnostic> {
        read_versioned(&self.cache_file, 1..=CACHE_VERSION)
    }

    /// Returns the backend that Terraform or OpenTofu has been initialised with, if there is one.
    pub(super) fn read_terraform_backend(&self) -> Result<Option<BackendConfig>, Diagnostic> {
        #[derive(Deserialize)]
        struct File {
            backend: Option<BackendConfig>,
        }
        let file: Option<File> = read_versioned(&self.terraform_file, TERRAFORM_VERSIONS)?;
        let Some(backend) = file.and_then(|file| file.backend) else { return Ok(None) };
        Ok(Some(BackendConfig { kind: backend.kind, config: without_unset(backend.config) }))
    }

    /// Returns the backend that a run of Terraform or OpenTofu itself will use, if it has been initialised with one.
    /// Fails if that run keeps its state in a provider instead.
    pub(super) fn backend_of_terraform_run(&self) -> Result<Option<BackendConfig>, Diagnostic> {
        #[derive(Deserialize)]
        struct File {
            state_store: Option<Json>,
        }
        let with_hint = |error: Diagnostic| error.hint("run that tool's `init -reconfigure`");
        let file: Option<File> = read_versioned(&self.terraform_file, TERRAFORM_VERSIONS).map_err(with_hint)?;
        if file.is_some_and(|file| file.state_store.is_some()) {
            return Err(Diagnostic::error("`state_store` is not supported").hint("Bulkhead can only lock a `backend`"));
        }
        let backend = self.read_terraform_backend().map_err(with_hint)?;
        Ok(backend.filter(|backend| !backend.kind.is_empty()))
    }

    /// Replaces Bulkhead's file atomically, with a file that only its owner can read.
    pub(super) fn write_backend_cache(&self, cache: &BackendCache) -> Result<(), Diagnostic> {
        let temporary_file = self.cache_file.with_extension(uuid::Uuid::new_v4().to_string());
        if let Err(error) = self.write_and_rename(cache, &temporary_file) {
            fs::remove_file(&temporary_file).ok();
            return Err(Diagnostic::error(format!("cannot write {}: {error}", self.cache_file.display())));
        }
        Ok(())
    }

    fn write_and_rename(&self, cache: &BackendCache, temporary_file: &Path) -> io::Result<()> {
        if let Some(dir) = self.cache_file.parent() {
            fs::create_dir_all(dir)?;
        }
        let mut file = create_private_file(temporary_file)?;
        file.write_all(&serde_json::to_vec_pretty(&Versioned { version: CACHE_VERSION, contents: cache })?)?;
        file.sync_all()?;
        fs::rename(temporary_file, &self.cache_file)
    }
}

/// Reads a JSON file whose `version` must be among `versions`. Returns `None` if there is no such file.
fn read_versioned<T: DeserializeOwned>(path: &Path, versions: RangeInclusive<u64>) -> Result<Option<T>, Diagnostic> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    let unusable = |reason: &str| {
        Diagnostic::error(format!("the backend settings in {} cannot be used: {reason}", path.display()))
            .hint("run `bulkhead init -reconfigure`, with the `-backend-config` options that the backend needs")
    };
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(unusable("it is not a regular file"));
    }
    let json = match fs::read(path) {
        Ok(json) => json,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unusable(&error.to_string())),
    };
    // The parser's own message could quote a secret.
    let damaged = |_| unusable("the file is damaged");
    let Header { version } = serde_json::from_slice(&json).map_err(damaged)?;
    if !versions.contains(&version) {
        return Err(unusable(&format!("the file has version {version}, and this Bulkhead reads {}", versions.end())));
    }
    serde_json::from_slice(&json).map_err(damaged)
}

/// Drops the settings that are null or empty lists, at any depth, since tools differ in which of them they write.
pub(super) fn without_unset(settings: Settings) -> Settings {
    fn prune(json: Json) -> Json {
        match json {
            Json::Object(fields) => without_unset(fields).into(),
            Json::Array(elements) => elements.into_iter().map(prune).collect(),
            other => other,
        }
    }
    let is_set = |json: &Json| !json.is_null() && !json.as_array().is_some_and(Vec::is_empty);
    settings.into_iter().filter(|(_, json)| is_set(json)).map(|(name, json)| (name, prune(json))).collect()
}
