//! A backend's settings: its block, and on top of that what `init` is given or has remembered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use bulkhead_config::{Evaluator, Module, NoScope};
use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Diagnostics, Fields, Value, printable};
use bulkhead_provider::Policy;
use bulkhead_state::{BackendKind, MOVE_STATE};
use serde_json::Value as Json;

use super::remembered::{BackendCache, Chosen, DataDir, Settings, only_set};

/// Where a backend's settings come from, beside its block.
#[derive(Clone, PartialEq, Eq)]
pub enum BackendOptions {
    /// From the last `init`, Bulkhead's or else Terraform's, if there was one.
    Remembered,
    /// From `init`'s own options, if it has any.
    Init {
        /// Each is `NAME=VALUE` or the path of a file. Later ones win.
        config: Vec<String>,
        /// Whether to disregard what was remembered, even if the state is then another.
        reconfigure: bool,
    },
    /// From nowhere, since the state will not be needed.
    Unused,
    /// From nowhere: whatever the block and the workspace say, the state is a file in this directory.
    Scratch(PathBuf),
}

/// The `backend` block, or the local backend if there is none.
pub(super) struct Declared<'a> {
    pub(super) kind: &'static BackendKind,
    name: &'a str,
    module: &'a Module,
    schema: Block,
    block: Settings,
}

impl<'a> Declared<'a> {
    pub(super) fn read(module: &'a Module, evaluator: &Evaluator) -> Result<Self, Diagnostics> {
        let name = module.backend.as_ref().map_or("local", |block| &block.kind);
        let kind = BackendKind::named(name).map_err(|error| locate(module, error))?;
        let schema = kind.schema();
        let block = module.backend.as_ref().map(|block| evaluator.decode(&block.body, &schema, &NoScope));
        let block = block.transpose()?.as_ref().and_then(Value::fields).map(to_settings).unwrap_or_default();
        Ok(Self { kind, name, module, schema, block: only_set(block) })
    }

    /// A backend whose settings all come from elsewhere.
    pub(super) fn without_block(module: &'a Module, name: &'a str) -> Result<Self, Diagnostic> {
        let kind = BackendKind::named(name)?;
        Ok(Self { kind, name, module, schema: kind.schema(), block: Settings::new() })
    }

    /// The settings to open the backend with, and the memo of them if one should be kept.
    pub(super) fn resolve(
        &self,
        dir: &Path,
        data_dir: &DataDir,
        options: &BackendOptions,
        policy: &Policy,
    ) -> Result<(Value, Option<BackendCache>), Diagnostics> {
        let (given, reconfigure) = match options {
            BackendOptions::Init { config, reconfigure } => (&config[..], *reconfigure),
            _ => (&[][..], false),
        };
        let (backend_cache, terraform) = (data_dir.backend_cache(), data_dir.terraforms_choice());
        let is_needed = self.module.backend.is_some() || !matches!((&backend_cache, &terraform), (Ok(None), Ok(None)));
        let fresh = self.with(dir, given)?;
        let files = match &backend_cache {
            Ok(Some(backend_cache)) if given.is_empty() && !reconfigure => backend_cache.files.clone(),
            _ => given.iter().filter(|option| !option.is_empty() && !option.contains('=')).cloned().collect(),
        };
        let (backend, terraform) = if reconfigure {
            (fresh, terraform.unwrap_or_default())
        } else {
            let terraform = terraform?;
            let chosen = self.continuing(fresh, !given.is_empty(), backend_cache?, terraform.as_ref());
            (chosen.map_err(|error| self.locate(error))?, terraform)
        };
        // The data directory can be part of a pull request too, so the policy judges the sum.
        self.check_policy(&backend.config, policy).map_err(|error| self.locate(error))?;
        let settings = self.to_value(&backend.config)?;
        Ok((settings, is_needed.then(|| BackendCache { backend, block: self.block.clone(), terraform, files })))
    }

    /// The configuration file that has the block, if a secret is written out in the block.
    pub(super) fn file_with_secrets(&self) -> Option<PathBuf> {
        let mut attributes = self.schema.attributes().iter();
        let has_secret = attributes.any(|(name, attribute)| attribute.sensitive && self.block.contains_key(&**name));
        let block = self.module.backend.as_ref().filter(|_| has_secret)?;
        Some(PathBuf::from(&block.body.span().source.name))
    }

    /// The block with these `-backend-config` options.
    fn with(&self, dir: &Path, given: &[String]) -> Result<Chosen, Diagnostics> {
        if self.module.backend.is_none() && !given.is_empty() {
            let error = Diagnostic::error("`-backend-config` needs a `backend` block");
            return Err(error
                .hint("add one to the `terraform` block; it can be empty, as in `backend \"s3\" {}`")
                .into());
        }
        let mut config = self.block.clone();
        // As in Terraform, an empty option gives nothing, in place of what was remembered.
        for option in given.iter().filter(|option| !option.is_empty()) {
            config.extend(to_settings(&self.module.backend_config(dir, option, &self.schema)?));
        }
        Ok(Chosen { kind: self.name.into(), config: only_set(config) })
    }

    /// What an earlier `init` chose, as long as nothing says otherwise by now.
    fn continuing(
        &self,
        fresh: Chosen,
        is_complete: bool,
        backend_cache: Option<BackendCache>,
        terraform: Option<&Chosen>,
    ) -> Result<Chosen, Diagnostic> {
        let (earlier, block, by) = match (backend_cache, terraform) {
            (Some(backend_cache), Some(theirs))
                if backend_cache.terraform.as_ref() != terraform && backend_cache.backend != *theirs =>
            {
                let what = "Terraform or OpenTofu has been initialised with another backend than Bulkhead was";
                return Err(changed(what, &backend_cache.backend, theirs));
            }
            (Some(backend_cache), _) => (backend_cache.backend, backend_cache.block, "`bulkhead init`"),
            (None, Some(theirs)) => {
                // Terraform keeps only the sum, so all that can be checked is that the block is part of it.
                let mut block = theirs.config.clone();
                block.retain(|name, _| self.block.contains_key(name) || self.module.backend.is_none());
                (theirs.clone(), block, "Terraform's or OpenTofu's `init`")
            }
            (None, None) => return Ok(fresh),
        };
        let before = if is_complete { earlier.clone() } else { Chosen { kind: earlier.kind.clone(), config: block } };
        if fresh == before || fresh == earlier {
            return Ok(earlier);
        }
        Err(changed(&format!("the backend has changed since {by}"), &before, &fresh))
    }

    pub(super) fn check_policy(&self, config: &Settings, policy: &Policy) -> Result<(), Diagnostic> {
        if self.module.backend.is_none() && self.name == "local" && config.is_empty() {
            return policy.check_default_backend();
        }
        let settings = Value::from_untyped_json(&config.clone().into());
        policy.check_backend(self.name, &settings.map_err(|_| Diagnostic::error("the backend's settings are invalid"))?)
    }

    pub(super) fn to_value(&self, config: &Settings) -> Result<Value, Diagnostics> {
        let attributes = self.schema.attributes();
        let mut fields: Fields = attributes.iter().map(|(name, it)| (name.clone(), it.absent())).collect();
        for (name, json) in config {
            let value = attributes.get(name.as_str()).and_then(|attribute| {
                let converted = || Value::from_untyped_json(json).ok()?.convert(&attribute.ty).ok();
                Value::from_json(json, &attribute.ty).ok().or_else(converted)
            });
            let value = value.ok_or_else(|| {
                Diagnostic::error(format!("the remembered backend setting `{}` is not supported", name.escape_debug()))
                    .hint("run `init -reconfigure` with other `-backend-config` options")
            })?;
            fields.insert(name.as_str().into(), value);
        }
        let settings = Value::object(fields);
        let errors = self.schema.validate(&settings).into_iter().filter(Diagnostic::is_error).map(|mut error| {
            error.summary = error.summary.replace("this provider", "this backend");
            self.locate(error)
        });
        let errors: Diagnostics = errors.collect();
        if errors.is_empty() { Ok(settings) } else { Err(errors) }
    }

    /// Points `error` at the block.
    pub(super) fn locate(&self, error: Diagnostic) -> Diagnostic {
        locate(self.module, error)
    }
}

fn locate(module: &Module, error: Diagnostic) -> Diagnostic {
    match &module.backend {
        Some(block) => error.at(block.body.span()),
        None => error,
    }
}

fn to_settings(fields: &Fields) -> Settings {
    let json = |value: &Value| -> Json { value.to_json(&value.ty()) };
    fields.iter().map(|(name, value)| (name.to_string(), json(value))).collect()
}

/// Names what differs, but no value, since any may be a secret.
fn changed(summary: &str, before: &Chosen, now: &Chosen) -> Diagnostic {
    let names = before.config.keys().chain(now.config.keys());
    let names: BTreeSet<_> = names.filter(|name| before.config.get(*name) != now.config.get(*name)).collect();
    let detail = if before.kind == now.kind {
        format!("What differs: {}.", names.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", "))
    } else {
        format!("It was `{}`, and now is `{}`.", before.kind, now.kind)
    };
    let hint = "if the state is already where the new settings lead: `bulkhead init -reconfigure`";
    Diagnostic::error(summary).detail(printable(&detail)).hint(format!("{hint}\n{MOVE_STATE}"))
}
