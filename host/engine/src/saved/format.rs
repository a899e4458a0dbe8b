//! The format of a plan file: a line with the format's version and a checksum, and then JSON.
//!
//! The serialized names of the fields here, in `preconditions` and in `value` are part of that format.

use std::collections::BTreeMap;
use std::time::SystemTime;

use bulkhead_model::{Diagnostic, InstanceAddr, ProviderAddr, Str, Target};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::preconditions::PlanPreconditions;
use super::value::{AsString, Exact, PathJson};
use crate::providers::Providers;
use crate::{Action, Change, Drift, OutputChange, Plan, PlanMode, Reason, Schema};

/// The text with which a plan file begins.
const MAGIC: &str = "bulkhead plan ";

/// The version of the format that is written. Every earlier version is read too.
const VERSION: u64 = 2;

/// The bytes with which a zip archive begins. Terraform's and OpenTofu's plans are zip archives.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

pub(super) const PLAN_AGAIN_HINT: &str = "make a new one with `bulkhead plan -out=FILE`";

/// The JSON part of a plan file.
#[derive(Serialize, Deserialize)]
pub(super) struct PlanFile {
    #[serde(rename = "made")]
    pub(super) planned_at: SystemTime,
    #[serde(rename = "premises")]
    pub(super) preconditions: PlanPreconditions,
    pub(super) variables: BTreeMap<Str, Exact>,
    pub(super) skip_refresh: bool,
    pub(super) targets: Vec<AsString<Target>>,
    pub(super) replace: Vec<AsString<InstanceAddr>>,
    /// The values of the blocks that providers are configured with.
    pub(super) provider_inputs: BTreeMap<Str, Vec<Exact>>,
    /// The text of the state, unless the state is empty. It is used only to show the plan.
    #[serde(rename = "prior")]
    pub(super) prior_state: Option<String>,
    pub(super) plan: PlanJson,
    /// The configuration, in Terraform's JSON format. It is used only to show the plan, and older files lack it.
    #[serde(default)]
    pub(super) configuration: Option<Box<RawValue>>,
}

/// Returns whether a file that begins with `start` is a plan, either Bulkhead's or Terraform's.
pub(super) fn is_plan(start: &[u8]) -> bool {
    start.starts_with(MAGIC.as_bytes()) || start.starts_with(ZIP_MAGIC)
}

/// Returns the SHA-256 digest of `bytes` in hexadecimal.
pub(super) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl PlanFile {
    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let body = serde_json::to_vec(self).expect("every key is a string, and the clock is past 1970");
        let header = format!("{MAGIC}{VERSION} {}\n", sha256(&body));
        [header.into_bytes(), body].concat()
    }

    /// Parses a plan file, and checks its version and its checksum. Errors call the file `name`.
    pub(super) fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let error = |problem: &str| Diagnostic::error(format!("{name} {problem}")).hint(PLAN_AGAIN_HINT);
        let damaged = || error("is damaged or cut short");
        if bytes.starts_with(ZIP_MAGIC) {
            return Err(error("is a plan that Terraform or OpenTofu saved"));
        }
        let Some(rest) = bytes.strip_prefix(MAGIC.as_bytes()) else { return Err(error("is not a saved plan")) };
        let header_length = rest.iter().position(|byte| *byte == b'\n').ok_or_else(damaged)?;
        let header = String::from_utf8_lossy(&rest[..header_length]);
        let body = &rest[header_length + 1..];

        let mut words = header.split(' ');
        let version: u64 = words.next().and_then(|word| word.parse().ok()).ok_or_else(damaged)?;
        if version > VERSION {
            let detail = format!("Its format is {version}, and this one reads {VERSION}.");
            return Err(error("was saved by a newer Bulkhead").detail(detail));
        }
        let checksum = words.next();
        if version == 0 || checksum != Some(&sha256(body)) {
            return Err(damaged());
        }
        // Serde's own messages quote values, which may be sensitive.
        serde_json::from_slice(body)
            .map_err(|json_error| error(&format!("is malformed at byte {}", json_error.column())))
    }
}

/// A [`Plan`] as it is saved: without its schemas, and without the warnings that belong to no change.
#[derive(Serialize, Deserialize)]
pub(super) struct PlanJson {
    pub(super) mode: PlanMode,
    /// The summary of each error.
    pub(super) errors: Vec<String>,
    blocked: Vec<Str>,
    changes: Vec<ChangeJson>,
    drift: Vec<DriftJson>,
    outputs: Vec<OutputChangeJson>,
    #[serde(rename = "forgotten")]
    dropped: Vec<AsString<InstanceAddr>>,
    #[serde(rename = "vanished")]
    dropped_deposed: Vec<(AsString<InstanceAddr>, String)>,
}

/// A [`Change`] as it is saved.
#[derive(Serialize, Deserialize)]
struct ChangeJson {
    addr: AsString<InstanceAddr>,
    deposed: Option<Str>,
    provider: AsString<ProviderAddr>,
    moved_from: Option<AsString<InstanceAddr>>,
    importing: Option<String>,
    action: Action,
    create_before_destroy: bool,
    reason: Option<Reason>,
    before: Exact,
    after: Exact,
    replace: Vec<PathJson>,
    /// The change's warnings. Version 1 of the format has none.
    #[serde(default)]
    warnings: Vec<String>,
    /// The provider's private data, in hexadecimal.
    private: String,
    #[serde(rename = "token")]
    idempotency_token: Option<String>,
}

/// A [`Drift`] as it is saved.
#[derive(Serialize, Deserialize)]
struct DriftJson {
    addr: AsString<InstanceAddr>,
    /// The type name of the provider that has the schema.
    provider: String,
    before: Exact,
    after: Exact,
}

/// An [`OutputChange`] as it is saved.
#[derive(Serialize, Deserialize)]
struct OutputChangeJson {
    name: Str,
    action: Action,
    before: Exact,
    after: Exact,
}

impl PlanJson {
    pub(super) fn new(plan: &Plan) -> Self {
        let errors = plan.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let dropped_deposed = plan.dropped_deposed.iter();
        Self {
            mode: plan.mode,
            errors: errors.map(|error| error.summary.clone()).collect(),
            blocked: plan.blocked.clone(),
            changes: plan.changes.iter().cloned().map(ChangeJson::new).collect(),
            drift: plan.drift.iter().cloned().map(DriftJson::new).collect(),
            outputs: plan.outputs.iter().cloned().map(OutputChangeJson::new).collect(),
            dropped: plan.dropped.iter().cloned().map(AsString).collect(),
            dropped_deposed: dropped_deposed.map(|(addr, key)| (AsString(addr.clone()), key.to_string())).collect(),
        }
    }

    /// Returns the plan, with its schemas from `providers`.
    pub(super) fn to_plan(&self, providers: &Providers) -> Result<Plan, Diagnostic> {
        let dropped_deposed = self.dropped_deposed.iter();
        Ok(Plan {
            mode: self.mode,
            diagnostics: self.errors.iter().map(Diagnostic::error).collect(),
            blocked: self.blocked.clone(),
            changes: self.changes.iter().map(|change| change.to_change(providers)).collect::<Result<_, _>>()?,
            drift: self.drift.iter().map(|drift| drift.to_drift(providers)).collect::<Result<_, _>>()?,
            outputs: self.outputs.iter().map(OutputChangeJson::to_output_change).collect(),
            dropped: self.dropped.iter().map(|AsString(addr)| addr.clone()).collect(),
            dropped_deposed: dropped_deposed.map(|(AsString(addr), key)| (addr.clone(), key.as_str().into())).collect(),
        })
    }
}

impl ChangeJson {
    fn new(change: Change) -> Self {
        Self {
            addr: AsString(change.addr),
            deposed: change.deposed,
            provider: AsString(change.provider),
            moved_from: change.moved_from.map(AsString),
            importing: change.importing,
            action: change.action,
            create_before_destroy: change.create_before_destroy,
            reason: change.reason,
            before: Exact(change.before),
            after: Exact(change.after),
            replace: change.replace.iter().map(PathJson::new).collect(),
            warnings: change.warnings,
            private: hex::encode(change.private),
            idempotency_token: change.idempotency_token,
        }
    }

    fn to_change(&self, providers: &Providers) -> Result<Change, Diagnostic> {
        let AsString(addr) = &self.addr;
        let AsString(provider) = &self.provider;
        let malformed = |_| Diagnostic::error("its change in the saved plan is malformed").subject(addr);
        Ok(Change {
            addr: addr.clone(),
            deposed: self.deposed.clone(),
            provider: provider.clone(),
            moved_from: self.moved_from.as_ref().map(|AsString(previous_addr)| previous_addr.clone()),
            importing: self.importing.clone(),
            action: self.action,
            create_before_destroy: self.create_before_destroy,
            reason: self.reason,
            before: self.before.0.clone(),
            after: self.after.0.clone(),
            replace: self.replace.iter().map(PathJson::to_path).collect(),
            schema: Schema::new(providers.get_by_type_name(provider.type_name())?, &addr.resource)?,
            warnings: self.warnings.clone(),
            private: hex::decode(&self.private).map_err(malformed)?,
            idempotency_token: self.idempotency_token.clone(),
        })
    }
}

impl DriftJson {
    fn new(drift: Drift) -> Self {
        Self {
            addr: AsString(drift.addr),
            provider: drift.schema.provider.name().into(),
            before: Exact(drift.before),
            after: Exact(drift.after),
        }
    }

    fn to_drift(&self, providers: &Providers) -> Result<Drift, Diagnostic> {
        let AsString(addr) = &self.addr;
        let schema = Schema::new(providers.get_by_type_name(&self.provider)?, &addr.resource)?;
        Ok(Drift { addr: addr.clone(), before: self.before.0.clone(), after: self.after.0.clone(), schema })
    }
}

impl OutputChangeJson {
    fn new(change: OutputChange) -> Self {
        Self { name: change.name, action: change.action, before: Exact(change.before), after: Exact(change.after) }
    }

    fn to_output_change(&self) -> OutputChange {
        OutputChange {
            name: self.name.clone(),
            action: self.action,
            before: self.before.0.clone(),
            after: self.after.0.clone(),
        }
    }
}
