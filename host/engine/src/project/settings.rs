//! Works out a backend's settings: those in its block, and on top of them what `init` is given or has remembered.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bulkhead_config::{Evaluator, Module, NoScope};
use bulkhead_model::schema::{Attribute, Block};
use bulkhead_model::{Diagnostic, Diagnostics, Fields, Value, printable};
use bulkhead_provider::Policy;
use bulkhead_state::BackendKind;
use serde_json::Value as Json;

use super::data_dir::{BackendCache, BackendConfig, DataDir, Settings, without_unset};
use super::workspaces::BackendChoice;

/// The source of a backend's settings, beside its block.
#[derive(Clone, PartialEq, Eq)]
pub enum BackendOptions {
    /// The settings come from the last `init`, if there was one. Bulkhead's own takes precedence over Terraform's.
    Remembered,
    /// The command is `init`, and the settings come from its options, if it has any.
    Init {
        /// The `-backend-config` options. Each is `NAME=VALUE` or the path of a file, and later ones win.
        config: Vec<String>,
        /// Whether to disregard what was remembered, even if that leads to another state.
        reconfigure: bool,
    },
    /// The command is `init -migrate-state`, which takes new settings, and also needs the remembered ones.
    Migrate {
        /// The `-backend-config` options.
        config: Vec<String>,
    },
    /// No settings are needed, since the command does not use the state.
    Unused,
    /// The state is a file in this directory, whatever the block and the workspace say.
    Scratch(PathBuf),
}

/// The backend that the `backend` block declares, or the local backend if there is no block.
pub(super) struct DeclaredBackend<'a> {
    pub(super) kind: &'static BackendKind,
    kind_name: &'a str,
    /// The root module.
    module: &'a Module,
    schema: Block,
    /// The settings that are written in the block.
    block_settings: Settings,
}

impl<'a> DeclaredBackend<'a> {
    /// Reads the `backend` block of the root `module`.
    pub(super) fn read(module: &'a Module, evaluator: &Evaluator) -> Result<Self, Diagnostics> {
        let Some(block) = &module.backend else { return Ok(Self::without_block(module, "local")?) };
        let mut declared = Self::without_block(module, &block.kind).map_err(|error| error.at(block.body.span()))?;
        let settings = evaluator.decode(&block.body, &declared.schema, &NoScope)?;
        if let Some(fields) = settings.fields() {
            declared.block_settings = without_unset(to_settings(fields));
        }
        Ok(declared)
    }

    /// Returns a backend of this kind whose settings all come from elsewhere.
    pub(super) fn without_block(module: &'a Module, kind_name: &'a str) -> Result<Self, Diagnostic> {
        let kind = BackendKind::named(kind_name)?;
        Ok(Self { kind, kind_name, module, schema: kind.schema(), block_settings: Settings::new() })
    }

    fn has_block(&self) -> bool {
        self.module.backend.is_some()
    }

    /// Returns the settings to open the backend with, and what `init` is to remember, if anything.
    pub(super) fn resolve(
        &self,
        dir: &Path,
        data_dir: &DataDir,
        options: &BackendOptions,
        policy: &Policy,
    ) -> Result<(Value, Option<BackendCache>), Diagnostics> {
        let (config_options, reconfigure) = match options {
            BackendOptions::Init { config, reconfigure } => (config.as_slice(), *reconfigure),
            BackendOptions::Migrate { config } => (config.as_slice(), true),
            _ => (&[][..], false),
        };
        // Errors from these two are returned only later, because `-reconfigure` has to work even if the
        // files are damaged.
        let cache = data_dir.read_backend_cache();
        let terraform_backend = data_dir.read_terraform_backend();
        let was_never_initialised = matches!((&cache, &terraform_backend), (Ok(None), Ok(None)));

        let requested = self.with_options(dir, config_options)?;
        let files = match &cache {
            Ok(Some(cache)) if config_options.is_empty() && !reconfigure => cache.files.clone(),
            _ => config_options.iter().filter(|option| names_file(option)).cloned().collect(),
        };
        let terraform_backend = if reconfigure { terraform_backend.unwrap_or_default() } else { terraform_backend? };
        let backend = if reconfigure {
            requested
        } else {
            let has_options = !config_options.is_empty();
            self.reconcile_with_last_init(requested, has_options, cache?, terraform_backend.as_ref())
                .map_err(|error| self.add_span(error))?
        };

        // The data directory can be part of a pull request too, so the policy is checked against the combined settings.
        self.check_policy(&backend.config, policy).map_err(|error| self.add_span(error))?;
        let settings = self.to_value(&backend.config)?;
        if !self.has_block() && was_never_initialised {
            return Ok((settings, None));
        }
        let cache = BackendCache { backend, block: self.block_settings.clone(), terraform: terraform_backend, files };
        Ok((settings, Some(cache)))
    }

    /// Returns the backend of the last `init` of any tool, unless it is this one with these `settings`.
    pub(super) fn remembered_if_different(
        &self,
        data_dir: &DataDir,
        settings: &Value,
        policy: &Policy,
    ) -> Result<Option<BackendChoice>, Diagnostics> {
        let remembered = match data_dir.read_backend_cache()? {
            Some(cache) => Some(cache.backend),
            None => data_dir.read_terraform_backend()?,
        };
        let Some(BackendConfig { kind, config }) = remembered else { return Ok(None) };
        let old = DeclaredBackend::without_block(self.module, &kind)?;
        old.check_policy(&config, policy)?;
        let choice = BackendChoice { kind: old.kind, settings: old.to_value(&config)? };
        Ok(if kind == self.kind_name && choice.settings == *settings { None } else { Some(choice) })
    }

    /// Returns the configuration file that has the `backend` block, if a secret is written out in the block.
    pub(super) fn file_with_secrets(&self) -> Option<PathBuf> {
        let block = self.module.backend.as_ref()?;
        let mut attributes = self.schema.attributes().iter();
        let has_secret =
            attributes.any(|(name, attribute)| attribute.sensitive && self.block_settings.contains_key(&**name));
        if has_secret { Some(PathBuf::from(&block.body.span().source.name)) } else { None }
    }

    /// Returns those of the `settings` that are set and cannot be a secret. A URL may have one in its login or its
    /// query.
    pub(super) fn public_settings(&self, settings: &Value) -> BTreeMap<String, Json> {
        let may_be_secret =
            |part: &Value| part.is_sensitive() || part.as_str().is_some_and(|text| text.contains(['@', '?', '=']));
        let marked = self.schema.mark_sensitive(settings);
        let public = marked.fields().into_iter().flatten().filter(|(_, value)| !value.any(&may_be_secret));
        let fields: Fields = public.map(|(name, value)| (name.clone(), value.clone())).collect();
        without_unset(to_settings(&fields)).into_iter().collect()
    }

    /// Returns the block's settings, overridden by these `-backend-config` options.
    fn with_options(&self, dir: &Path, config_options: &[String]) -> Result<BackendConfig, Diagnostics> {
        if !self.has_block() && !config_options.is_empty() {
            let error = Diagnostic::error("`-backend-config` needs a `backend` block")
                .hint("add one to the `terraform` block; it can be empty, as in `backend \"s3\" {}`");
            return Err(error.into());
        }
        let mut config = self.block_settings.clone();
        // As in Terraform, an empty option sets nothing, but still takes the place of what was remembered.
        for option in config_options.iter().filter(|option| !option.is_empty()) {
            config.extend(to_settings(&self.module.backend_config(dir, option, &self.schema)?));
        }
        Ok(BackendConfig { kind: self.kind_name.into(), config: without_unset(config) })
    }

    /// Returns the backend of the last `init`, or the `requested` one if there was no `init`. Fails if the backend has
    /// changed since. `has_options` says whether `requested` includes `-backend-config` options, or only the block.
    fn reconcile_with_last_init(
        &self,
        requested: BackendConfig,
        has_options: bool,
        cache: Option<BackendCache>,
        terraform_backend: Option<&BackendConfig>,
    ) -> Result<BackendConfig, Diagnostic> {
        if let Some(cache) = &cache
            && let Some(terraform_backend) = terraform_backend
            && cache.terraform.as_ref() != Some(terraform_backend)
            && cache.backend != *terraform_backend
        {
            let summary = "Terraform or OpenTofu has been initialised with another backend than Bulkhead was";
            return Err(backend_changed_error(summary, &cache.backend, terraform_backend));
        }
        let (remembered, remembered_block, last_init) = match (cache, terraform_backend) {
            (Some(cache), _) => (cache.backend, cache.block, "`bulkhead init`"),
            (None, Some(terraform_backend)) => {
                // Terraform keeps only the combined settings, so Bulkhead can only check that the block is part of
                // them.
                let mut block = terraform_backend.config.clone();
                if self.has_block() {
                    block.retain(|name, _| self.block_settings.contains_key(name));
                }
                (terraform_backend.clone(), block, "Terraform's or OpenTofu's `init`")
            }
            (None, None) => return Ok(requested),
        };
        let expected = if has_options {
            remembered.clone()
        } else {
            BackendConfig { kind: remembered.kind.clone(), config: remembered_block }
        };
        if requested == expected || requested == remembered {
            return Ok(remembered);
        }
        Err(backend_changed_error(&format!("the backend has changed since {last_init}"), &expected, &requested))
    }

    /// Checks that `policy` allows this backend with these settings.
    pub(super) fn check_policy(&self, config: &Settings, policy: &Policy) -> Result<(), Diagnostic> {
        if !self.has_block() && self.kind_name == "local" && config.is_empty() {
            return policy.check_default_backend();
        }
        let Ok(settings) = Value::from_untyped_json(&config.clone().into()) else {
            return Err(Diagnostic::error("the backend's settings are invalid"));
        };
        let with_table = |denial| policy.with_table_to_permit(denial, self.kind_name, &self.public_settings(&settings));
        policy.check_backend(self.kind_name, &settings).map_err(with_table)
    }

    /// Fails if `config` has a setting that this kind of backend lacks, or one of the wrong type.
    pub(super) fn check_settings(&self, config: &Settings) -> Result<(), Diagnostic> {
        let attributes = self.schema.attributes();
        for (name, json) in config {
            let Some(attribute) = attributes.get(name.as_str()) else {
                let error = Diagnostic::error(format!(
                    "the `{}` backend has no setting `{}`",
                    self.kind_name,
                    name.escape_debug()
                ));
                return Err(error.suggest(name, attributes.keys().map(|known| &**known)));
            };
            if decode_setting(attribute, json).is_none() {
                return Err(Diagnostic::error(format!("the backend's `{name}` must be of the type {}", attribute.ty)));
            }
        }
        Ok(())
    }

    /// Converts `config` to a value of the backend's schema, and validates that.
    pub(super) fn to_value(&self, config: &Settings) -> Result<Value, Diagnostics> {
        let attributes = self.schema.attributes();
        let mut fields: Fields =
            attributes.iter().map(|(name, attribute)| (name.clone(), attribute.absent())).collect();
        for (name, json) in config {
            let attribute = attributes.get(name.as_str());
            let Some(value) = attribute.and_then(|attribute| decode_setting(attribute, json)) else {
                let summary = format!("the remembered backend setting `{}` is not supported", name.escape_debug());
                let hint = "run `init -reconfigure` with other `-backend-config` options";
                return Err(Diagnostic::error(summary).hint(hint).into());
            };
            fields.insert(name.as_str().into(), value);
        }
        let settings = Value::object(fields);
        let mut errors = Diagnostics::default();
        for mut error in self.schema.validate(&settings).into_iter().filter(Diagnostic::is_error) {
            error.summary = error.summary.replace("this provider", "this backend");
            errors.push(self.add_span(error));
        }
        if errors.is_empty() { Ok(settings) } else { Err(errors) }
    }

    /// Points `error` at the `backend` block, if there is one.
    pub(super) fn add_span(&self, error: Diagnostic) -> Diagnostic {
        match &self.module.backend {
            Some(block) => error.at(block.body.span()),
            None => error,
        }
    }
}

/// Returns whether a `-backend-config` option is the path of a file, rather than `NAME=VALUE`.
fn names_file(option: &str) -> bool {
    !option.is_empty() && !option.contains('=')
}

/// Reads one setting as a value of the attribute's type, converting it if need be.
fn decode_setting(attribute: &Attribute, json: &Json) -> Option<Value> {
    if let Ok(value) = Value::from_json(json, &attribute.ty) {
        return Some(value);
    }
    let untyped = Value::from_untyped_json(json).ok()?;
    untyped.convert(&attribute.ty).ok()
}

pub(super) fn to_settings(fields: &Fields) -> Settings {
    fields.iter().map(|(name, value)| (name.to_string(), value.to_json(&value.ty()))).collect()
}

/// Returns the error for a backend that has changed. It names the settings that differ, but gives no value, since any
/// value may be a secret.
fn backend_changed_error(summary: &str, old: &BackendConfig, new: &BackendConfig) -> Diagnostic {
    let detail = if old.kind == new.kind {
        let names = old.config.keys().chain(new.config.keys());
        let differing: BTreeSet<_> = names.filter(|name| old.config.get(*name) != new.config.get(*name)).collect();
        let quoted: Vec<_> = differing.iter().map(|name| format!("`{name}`")).collect();
        format!("What differs: {}.", quoted.join(", "))
    } else {
        format!("It was `{}`, and now is `{}`.", old.kind, new.kind)
    };
    let hint = "if the state is already where the new settings lead: `bulkhead init -reconfigure`";
    Diagnostic::error(summary)
        .detail(printable(&detail))
        .hint(format!("{hint}\nto copy it there: `bulkhead init -migrate-state`"))
}
