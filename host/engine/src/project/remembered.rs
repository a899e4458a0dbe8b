//! What `init` has left in the data directory: Bulkhead's own memo, and Terraform's, which is only read.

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

const VERSION: u64 = 2;
const TERRAFORM_VERSION: RangeInclusive<u64> = 3..=3;

/// Settings by name, with nothing for what is not set.
pub(super) type Settings = serde_json::Map<String, Json>;

/// A backend with all its settings, in the form that Terraform keeps.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Chosen {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) config: Settings,
}

/// What `bulkhead init` saw and chose. It may hold secrets.
#[derive(Serialize, Deserialize)]
pub(super) struct BackendCache {
    pub(super) backend: Chosen,
    /// The part of it that the `backend` block said.
    pub(super) block: Settings,
    /// What Terraform had chosen by then, so that a later choice of its own shows.
    pub(super) terraform: Option<Chosen>,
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

/// `.terraform`, or `TF_DATA_DIR`.
pub(super) struct DataDir {
    workspace: PathBuf,
    ours: PathBuf,
    terraforms: PathBuf,
}

impl DataDir {
    pub(super) fn of(project: &Path) -> Self {
        Self::beside(Workspace::file(project))
    }

    /// The one that has this file for the selected workspace.
    pub(super) fn beside(workspace: PathBuf) -> Self {
        let [ours, terraforms] = ["bulkhead-backend.json", "terraform.tfstate"].map(|it| workspace.with_file_name(it));
        Self { workspace, ours, terraforms }
    }

    pub(super) fn path(&self) -> &Path {
        self.workspace.parent().unwrap_or(&self.workspace)
    }

    pub(super) fn files(&self) -> [PathBuf; 3] {
        [&self.workspace, &self.ours, &self.terraforms].map(PathBuf::clone)
    }

    /// The folder with a note for each workspace of which state was last seen.
    pub(super) fn seen_states(&self) -> PathBuf {
        self.workspace.with_file_name("bulkhead-seen")
    }

    /// Whether Bulkhead's `init`, or another tool's, has chosen a backend here.
    pub(super) fn is_initialised(&self) -> bool {
        self.ours.exists() || self.terraforms.exists()
    }

    pub(super) fn backend_cache(&self) -> Result<Option<BackendCache>, Diagnostic> {
        read(&self.ours, 1..=VERSION)
    }

    pub(super) fn terraforms_choice(&self) -> Result<Option<Chosen>, Diagnostic> {
        #[derive(Deserialize)]
        struct File {
            backend: Option<Chosen>,
        }
        let chosen = read::<File>(&self.terraforms, TERRAFORM_VERSION)?.and_then(|file| file.backend);
        Ok(chosen.map(|Chosen { kind, config }| Chosen { kind, config: only_set(config) }))
    }

    /// The same for a run of Terraform's own, which may keep its state in a provider.
    pub(super) fn terraforms_backend(&self) -> Result<Option<Chosen>, Diagnostic> {
        #[derive(Deserialize)]
        struct File {
            state_store: Option<Json>,
        }
        let again = |error: Diagnostic| error.hint("run that tool's `init -reconfigure`");
        if read::<File>(&self.terraforms, TERRAFORM_VERSION).map_err(again)?.is_some_and(|it| it.state_store.is_some())
        {
            return Err(Diagnostic::error("`state_store` is not supported").hint("Bulkhead can only lock a `backend`"));
        }
        Ok(self.terraforms_choice().map_err(again)?.filter(|chosen| !chosen.kind.is_empty()))
    }

    /// Replaces the memo in one step, with a file that only its owner can read.
    pub(super) fn remember(&self, backend_cache: &BackendCache) -> Result<(), Diagnostic> {
        let draft = self.ours.with_extension(uuid::Uuid::new_v4().to_string());
        let write = || {
            self.ours.parent().map_or(Ok(()), fs::create_dir_all)?;
            let mut file = create_private_file(&draft)?;
            file.write_all(&serde_json::to_vec_pretty(&Versioned { version: VERSION, contents: backend_cache })?)?;
            file.sync_all()?;
            fs::rename(&draft, &self.ours)
        };
        write().map_err(|error| {
            fs::remove_file(&draft).ok();
            Diagnostic::error(format!("cannot write {}: {error}", self.ours.display()))
        })
    }
}

fn read<T: DeserializeOwned>(path: &Path, versions: RangeInclusive<u64>) -> Result<Option<T>, Diagnostic> {
    #[derive(Deserialize)]
    struct Header {
        version: u64,
    }
    let unusable = |why: &str| {
        Diagnostic::error(format!("the backend settings in {} cannot be used: {why}", path.display()))
            .hint("run `bulkhead init -reconfigure`, with the `-backend-config` options that the backend needs")
    };
    if path.metadata().is_ok_and(|found| !found.is_file()) {
        return Err(unusable("it is not a regular file"));
    }
    let json = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(|error| unusable(&error.to_string()))?,
    };
    // The parser's own words could quote a secret.
    let damaged = |_| unusable("the file is damaged");
    match serde_json::from_slice::<Header>(&json).map_err(damaged)?.version {
        found if versions.contains(&found) => serde_json::from_slice(&json).map_err(damaged),
        found => Err(unusable(&format!("the file has version {found}, and this Bulkhead reads {}", versions.end()))),
    }
}

/// Drops nulls and empty lists at any depth, since tools differ in which of them they write.
pub(super) fn only_set(settings: Settings) -> Settings {
    fn prune(json: Json) -> Json {
        match json {
            Json::Object(fields) => only_set(fields).into(),
            Json::Array(elements) => elements.into_iter().map(prune).collect(),
            other => other,
        }
    }
    let is_set = |json: &Json| !json.is_null() && !json.as_array().is_some_and(Vec::is_empty);
    settings.into_iter().filter(|(_, json)| is_set(json)).map(|(name, json)| (name, prune(json))).collect()
}
