//! Gives each `module` block its package: the one that is installed, the one in the cache, or a new download.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::pin::pin;

use bulkhead_config::{RemoteCall, RemoteModules, Tree};
use bulkhead_model::{Diagnostic, Diagnostics, codes};
use bulkhead_packages::{LOCK_FILE_NAME, LockedModule, Sha256Digest, without_password, without_secrets};
use bulkhead_provider::Policy;
use parking_lot::Mutex;
use serde_json::{Value as Json, json};
use tokio::sync::{OnceCell, mpsc, oneshot};

use super::allowed::check_allowed;
use super::fetch::Fetcher;
use super::folder::ModulesFolder;
use super::source::{ModuleSource, Package};
use crate::archive::{self, Format};
use crate::downloader::{Downloader, Selection, blocking, in_parallel};

/// The most `module` blocks with a remote source, counted once for each call. Each gets its own copy of the files.
const MAX_REMOTE_CALLS: usize = 5000;

type Directories = Result<Vec<Option<String>>, Diagnostics>;

/// Installs the modules of one project. Unless [`Self::keep`] is called, dropping this undoes the installation.
pub struct ModuleInstaller<'a> {
    downloader: &'a Downloader,
    policy: &'a Policy,
    selection: Selection,
    fetcher: Fetcher<'a>,
    folder: OnceCell<ModulesFolder>,
    /// The modules that are in place, by their keys, each with its entry for `modules.json`.
    installed: Mutex<BTreeMap<String, (LockedModule, Json)>>,
    /// The entries for `modules.json` of the modules that are not downloaded.
    local_entries: BTreeMap<String, Json>,
}

/// Passes the questions of a thread that reads the configuration on to a [`ModuleInstaller`].
struct Questions(mpsc::UnboundedSender<(Vec<RemoteCall>, oneshot::Sender<Directories>)>);

impl RemoteModules for Questions {
    fn locate(&self, calls: &[RemoteCall]) -> Directories {
        let (sender, answer) = oneshot::channel();
        self.0.send((calls.to_vec(), sender)).ok();
        answer.blocking_recv().unwrap_or_else(|_| Err(Diagnostic::interrupted().into()))
    }
}

impl<'a> ModuleInstaller<'a> {
    /// Returns an installer that has installed nothing yet.
    pub fn new(downloader: &'a Downloader, policy: &'a Policy, selection: Selection) -> Self {
        let fetcher = Fetcher::new(downloader, policy.run_limits().module, !policy.is_operator_policy());
        Self {
            downloader,
            policy,
            selection,
            fetcher,
            folder: OnceCell::new(),
            installed: Mutex::default(),
            local_entries: BTreeMap::new(),
        }
    }

    /// Runs `load`, which reads the configuration, on another thread. Installs each module that it asks for.
    pub async fn serve<T: Send + 'static>(&self, load: impl FnOnce(&dyn RemoteModules) -> T + Send + 'static) -> T {
        let (sender, mut questions) = mpsc::unbounded_channel();
        let mut loading = pin!(blocking(move || load(&Questions(sender))));
        loop {
            tokio::select! {
                loaded = &mut loading => return loaded,
                Some((calls, answer)) = questions.recv() => drop(answer.send(self.install_all(&calls).await)),
            }
        }
    }

    /// Notes the local modules of the configuration that has been loaded, for OpenTofu's list of modules.
    pub fn note_local_modules(&mut self, tree: &Tree) {
        if self.folder.initialized() {
            self.local_entries = tree.local_manifest_entries().collect();
        }
    }

    /// Returns the lock file's entries for the modules that are in place.
    pub fn locked(&self) -> BTreeMap<String, LockedModule> {
        self.installed.lock().iter().map(|(key, (locked, _))| (key.clone(), locked.clone())).collect()
    }

    /// Makes the installation final.
    pub fn keep(self) -> Result<(), Diagnostic> {
        let mut entries = self.local_entries;
        entries.extend(self.installed.into_inner().into_iter().map(|(key, (_, entry))| (key, entry)));
        self.folder.into_inner().map_or(Ok(()), |folder| folder.keep(entries))
    }

    async fn install_all(&self, calls: &[RemoteCall]) -> Directories {
        if self.installed.lock().len() + calls.len() > MAX_REMOTE_CALLS {
            let summary = format!("the configuration calls more than the limit of {MAX_REMOTE_CALLS} remote modules");
            return Err(Diagnostic::error(summary).code(codes::LIMIT).into());
        }
        in_parallel(calls.iter().map(|call| async move {
            self.install(call).await.map_err(|mut error| {
                if error.code == Some(codes::LIMIT) {
                    error = error.hint("the setting is `module`, under [limits] in the policy");
                }
                // The block's own lines are not quoted, since its `source` may hold a password.
                error.subject(format_args!("module {:?} ({})", call.key, call.span))
            })
        }))
        .await
    }

    /// Returns the module's directory within its package, or `None` for a module that only `tofu get` can download.
    async fn install(&self, call: &RemoteCall) -> Result<Option<String>, Diagnostic> {
        let Some(source) = ModuleSource::parse(&call.source)? else {
            return if call.package_dir.exists() { Ok(None) } else { Err(unsupported_source_error(call)) };
        };
        check_allowed(self.policy, &source.package)?;
        if !call.constraint.is_empty() && !matches!(source.package, Package::Registry(_)) {
            return Err(Diagnostic::error("only a module from a registry can have a `version`")
                .hint("for a Git repository, put `?ref=TAG` at the end of the `source`"));
        }
        let locked = self.policy.lock().modules.get(&call.key).filter(|locked| call.has_source_of(locked));
        let pinned = self.selection.pinned(locked, &without_secrets(&call.source))?;
        if let Some(pinned) = pinned {
            call.check_locked(pinned)?;
            if !source.agrees_with(pinned) {
                let error = Diagnostic::error(format!(
                    "{LOCK_FILE_NAME} has another commit or directory than the `source` names"
                ));
                return Err(error
                    .hint("remove the module's entry from that file, and run `bulkhead init`")
                    .code(codes::DIGEST));
            }
        }

        let module = match pinned {
            Some(pinned) if self.is_in_place(call, &source, pinned).await? => pinned.clone(),
            Some(pinned) if self.install_from_cache(call, &source, pinned).await? => pinned.clone(),
            _ => self.download(call, &source, pinned, locked).await?,
        };
        let directory = module.directory.clone();
        let entry = self.manifest_entry(call, &source, &module);
        self.installed.lock().insert(call.key.clone(), (module, entry));
        Ok(Some(directory))
    }

    async fn folder(&self, call: &RemoteCall) -> Result<&ModulesFolder, Diagnostic> {
        let path = call.package_dir.parent().unwrap_or(&call.package_dir).to_owned();
        let open = || async move {
            self.refuse_links_to(&path)?;
            blocking(move || ModulesFolder::open(&path)).await
        };
        self.folder.get_or_try_init(open).await
    }

    /// Fails if the `folder` of modules is a symbolic link, or is behind one that a change may have made. Installing
    /// replaces whatever has a module's name, and must not do that in some other folder.
    fn refuse_links_to(&self, folder: &Path) -> Result<(), Diagnostic> {
        let is_untrusted = |link: &Path| {
            link.parent()
                .and_then(|parent| parent.canonicalize().ok())
                .is_some_and(|parent| self.policy.is_untrusted_path(&parent))
        };
        match folder.ancestors().find(|path| path.is_symlink() && (*path == folder || is_untrusted(path))) {
            Some(link) => Err(Diagnostic::error(format!(
                "{} is a symbolic link, and no module is installed through one",
                link.display()
            ))
            .hint("remove the link; TF_DATA_DIR can name another place for `.terraform`")
            .code(codes::DENIED)),
            None => Ok(()),
        }
    }

    /// Returns whether the module's folder has the `locked` files already.
    async fn is_in_place(
        &self,
        call: &RemoteCall,
        source: &ModuleSource,
        locked: &LockedModule,
    ) -> Result<bool, Diagnostic> {
        // Another run could be replacing the files until this one has the lock.
        self.folder(call).await?;
        // A change can bring both the files and their digest. Only the cache shows that they came from the source.
        let is_in_cache =
            Format::ALL.iter().any(|format| self.cache_path(source, locked, *format).is_ok_and(|path| path.exists()));
        if self.policy.is_operator_policy() && !is_in_cache {
            return Ok(false);
        }
        let call = call.clone();
        let locked = locked.clone();
        Ok(blocking(move || call.check_installed(&locked).is_ok()).await)
    }

    /// Installs a locked module from the cache, and returns whether that had an undamaged copy.
    async fn install_from_cache(
        &self,
        call: &RemoteCall,
        source: &ModuleSource,
        locked: &LockedModule,
    ) -> Result<bool, Diagnostic> {
        for format in Format::ALL {
            let archive = self.cache_path(source, locked, format)?;
            if archive.exists()
                && let Ok((unpacked, sha256)) = self.unpack(call, archive, format).await
                && sha256 == locked.sha256
            {
                self.folder(call).await?.put_in_place(&unpacked, &call.package_dir)?;
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Downloads and installs the `pinned` module, or else the newest. `locked` is the lock file's entry in either
    /// case.
    async fn download(
        &self,
        call: &RemoteCall,
        source: &ModuleSource,
        pinned: Option<&LockedModule>,
        locked: Option<&LockedModule>,
    ) -> Result<LockedModule, Diagnostic> {
        let fetched = self.fetcher.fetch(source, &call.constraint, pinned).await?;
        let archive = &fetched.archive;
        let (unpacked, sha256) = self.unpack(call, archive.path(), archive.format).await?;
        // A branch or a plain URL is meant to change on an upgrade, but a version in a registry never is.
        let same_version = locked.filter(|locked| locked.version.is_some() && locked.version == fetched.version);
        if let Some(expected) = pinned.or(same_version)
            && expected.sha256 != sha256
        {
            return Err(changed_error(call, expected, &sha256));
        }

        let module = LockedModule {
            source: without_secrets(&call.source),
            version: fetched.version,
            commit: archive.commit.clone(),
            directory: find_subdirectory(&unpacked, &fetched.subdirectory)?,
            sha256,
        };
        let cache_path = self.cache_path(source, &module, archive.format)?;
        self.downloader.cache()?.store(&cache_path, |file| {
            fs::hard_link(archive.path(), file).or_else(|_| fs::copy(archive.path(), file).map(drop))
        })?;
        self.folder(call).await?.put_in_place(&unpacked, &call.package_dir)?;
        Ok(module)
    }

    /// Unpacks an archive in a new folder. Returns that folder, and the digest of its files.
    async fn unpack(
        &self,
        call: &RemoteCall,
        archive: PathBuf,
        format: Format,
    ) -> Result<(PathBuf, Sha256Digest), Diagnostic> {
        let folder = self.folder(call).await?.scratch_folder()?;
        let max_bytes = self.policy.run_limits().module;
        blocking(move || {
            archive::unpack(&archive, format, &folder, max_bytes)?;
            let unreadable = |error| Diagnostic::error(format!("cannot read the unpacked files: {error}"));
            let sha256 = Sha256Digest::of_folder(&folder).map_err(unreadable)?;
            Ok((folder, sha256))
        })
        .await
    }

    /// Returns the place of a module's archive in the cache. It depends on all that is known of its origin, so that no
    /// lock file can pass off other files, such as another project's private module, by their digest alone.
    fn cache_path(&self, source: &ModuleSource, module: &LockedModule, format: Format) -> Result<PathBuf, Diagnostic> {
        let query = match source.package {
            Package::Git { .. } | Package::Registry(_) => None,
            Package::Archive { .. } | Package::Pointer(_) => module.source.split_once('?').map(|(_, query)| query),
        };
        let identity =
            json!([source.package.host_and_path(), query, module.version, module.commit, module.sha256]).to_string();
        Ok(self.downloader.cache()?.module_path(&identity).with_extension(format.extension()))
    }

    fn manifest_entry(&self, call: &RemoteCall, source: &ModuleSource, module: &LockedModule) -> Json {
        let package_dir = call.package_dir.canonicalize().unwrap_or(call.package_dir.clone());
        let dir = package_dir.strip_prefix(self.policy.project()).unwrap_or(&package_dir).join(&module.directory);
        let dir = dir.to_string_lossy();
        let mut entry = json!({
            "Key": call.key,
            "Source": without_password(&source.full_form(&call.source)),
            "Dir": dir.trim_end_matches('/'),
            "Bulkhead": true,
        });
        if let Some(version) = &module.version {
            entry["Version"] = version.to_string().into();
        }
        entry
    }
}

/// Follows the `steps` from the top of a package, and returns the path of the folder that they lead to.
fn find_subdirectory(package: &Path, steps: &[String]) -> Result<String, Diagnostic> {
    let missing = || Diagnostic::error(format!("the module's files have no directory {:?}", steps.join("/")));
    let mut found: Vec<String> = Vec::new();
    for step in steps {
        if step != "*" {
            found.push(step.clone());
            continue;
        }
        let entries = package.join(found.join("/")).read_dir().map_err(|_| missing())?;
        let folders: Vec<_> = entries.flatten().filter(|entry| entry.path().is_dir()).collect();
        let [only_folder] = &folders[..] else {
            return Err(missing().detail("A `*` must match exactly one directory."));
        };
        found.push(only_folder.file_name().to_string_lossy().into_owned());
    }
    let directory = found.join("/");
    if package.join(&directory).is_dir() && !directory.contains('\\') { Ok(directory) } else { Err(missing()) }
}

fn changed_error(call: &RemoteCall, locked: &LockedModule, actual: &Sha256Digest) -> Diagnostic {
    let remedy = match locked.version {
        Some(_) => format!("remove its entry from {LOCK_FILE_NAME} and run `bulkhead init`"),
        None => "run `bulkhead init -upgrade`".to_owned(),
    };
    Diagnostic::error(format!("the files of the module {:?} have changed since they were locked", call.key))
        .detail(format!("locked:   {}\nreceived: {actual}", locked.sha256))
        .hint(format!("if you trust the change, {remedy}"))
        .code(codes::DIGEST)
}

fn unsupported_source_error(call: &RemoteCall) -> Diagnostic {
    Diagnostic::error(format!("Bulkhead cannot download the source {:?}", without_secrets(&call.source)))
        .detail("It downloads from Git, from module registries, and from zip and tar.gz archives over HTTPS.")
        .hint("a local module's `source` starts with `./`\nfor any other kind, run `tofu get` or `terraform get` first")
        .code(codes::UNSUPPORTED)
}
