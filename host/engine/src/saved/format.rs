//! The plan file: a line with the format's version and a checksum, and then JSON.

use std::collections::BTreeMap;
use std::time::SystemTime;

use bulkhead_model::{Diagnostic, InstanceAddr, ProviderAddr, Str, Target};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::preconditions::PlanPreconditions;
use super::value::{Exact, Steps, Text};
use crate::providers::Providers;
use crate::{Action, Change, Drift, OutputChange, Plan, PlanMode, Reason, Schema};

const MAGIC: &str = "bulkhead plan ";
const VERSION: u64 = 2;

/// Terraform's and OpenTofu's plans are zip archives.
const ZIP: &[u8] = b"PK\x03\x04";

pub(super) const PLAN_AGAIN: &str = "make a new one with `bulkhead plan -out=FILE`";

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub(super) made: SystemTime,
    pub(super) premises: PlanPreconditions,
    pub(super) variables: BTreeMap<Str, Exact>,
    pub(super) skip_refresh: bool,
    pub(super) targets: Vec<Text<Target>>,
    pub(super) replace: Vec<Text<InstanceAddr>>,
    /// The values of the blocks that providers are configured with.
    pub(super) provider_inputs: BTreeMap<Str, Vec<Exact>>,
    /// The text of the state, unless that is empty. It is only for showing.
    pub(super) prior: Option<String>,
    pub(super) plan: KeptPlan,
}

pub(super) fn is_plan(start: &[u8]) -> bool {
    start.starts_with(MAGIC.as_bytes()) || start.starts_with(ZIP)
}

pub(super) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Contents {
    pub(super) fn write(&self) -> Vec<u8> {
        let body = serde_json::to_vec(self).expect("every key is a string, and the clock is past 1970");
        [format!("{MAGIC}{VERSION} {}\n", sha256(&body)).into_bytes(), body].concat()
    }

    pub(super) fn read(name: &str, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let refusal = |what: &str| Diagnostic::error(format!("{name} {what}")).hint(PLAN_AGAIN);
        let Some(rest) = bytes.strip_prefix(MAGIC.as_bytes()) else {
            let is_theirs = bytes.starts_with(ZIP);
            return Err(refusal(if is_theirs {
                "is a plan of Terraform's or OpenTofu's"
            } else {
                "is not a saved plan"
            }));
        };
        let damaged = || refusal("is damaged or cut short");
        let (line, body) = rest.split_at(rest.iter().position(|byte| *byte == b'\n').ok_or_else(damaged)?);
        let (line, body) = (String::from_utf8_lossy(line), &body[1..]);
        let mut words = line.split(' ');
        match words.next().and_then(|version| version.parse().ok()) {
            Some(1..=VERSION) if words.next() == Some(&sha256(body)) => {
                // Serde's messages quote values, which may be sensitive.
                serde_json::from_slice(body)
                    .map_err(|error| refusal(&format!("is malformed at byte {}", error.column())))
            }
            Some(version) if version > VERSION => Err(refusal("was saved by a newer Bulkhead")
                .detail(format!("Its format is {version}, and this one reads {VERSION}."))),
            _ => Err(damaged()),
        }
    }
}

/// A [`Plan`] without its schemas, and without the warnings that are about no change.
#[derive(Serialize, Deserialize)]
pub(super) struct KeptPlan {
    pub(super) mode: PlanMode,
    /// The summary of each.
    pub(super) errors: Vec<String>,
    blocked: Vec<Str>,
    changes: Vec<KeptChange>,
    drift: Vec<KeptDrift>,
    outputs: Vec<KeptOutput>,
    forgotten: Vec<Text<InstanceAddr>>,
    vanished: Vec<(Text<InstanceAddr>, String)>,
}

#[derive(Serialize, Deserialize)]
struct KeptChange {
    addr: Text<InstanceAddr>,
    deposed: Option<Str>,
    provider: Text<ProviderAddr>,
    moved_from: Option<Text<InstanceAddr>>,
    importing: Option<String>,
    action: Action,
    create_before_destroy: bool,
    reason: Option<Reason>,
    before: Exact,
    after: Exact,
    replace: Vec<Steps>,
    /// Format 1 has none.
    #[serde(default)]
    warnings: Vec<String>,
    /// In hexadecimal.
    private: String,
    token: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct KeptDrift {
    addr: Text<InstanceAddr>,
    provider: String,
    before: Exact,
    after: Exact,
}

#[derive(Serialize, Deserialize)]
struct KeptOutput {
    name: Str,
    action: Action,
    before: Exact,
    after: Exact,
}

impl KeptPlan {
    pub(super) fn of(plan: &Plan) -> Self {
        let drift = plan.drift.iter().cloned().map(|Drift { addr, before, after, schema }| KeptDrift {
            addr: Text(addr),
            provider: schema.provider.name().into(),
            before: Exact(before),
            after: Exact(after),
        });
        let outputs = plan.outputs.iter().cloned().map(|OutputChange { name, action, before, after }| KeptOutput {
            name,
            action,
            before: Exact(before),
            after: Exact(after),
        });
        Self {
            mode: plan.mode,
            errors: plan.diagnostics.iter().filter(|it| it.is_error()).map(|it| it.summary.clone()).collect(),
            blocked: plan.blocked.clone(),
            changes: plan.changes.iter().cloned().map(KeptChange::of).collect(),
            drift: drift.collect(),
            outputs: outputs.collect(),
            vanished: plan.vanished.iter().map(|(addr, name)| (Text(addr.clone()), name.to_string())).collect(),
            forgotten: plan.forgotten.iter().cloned().map(Text).collect(),
        }
    }

    pub(super) fn restore(&self, providers: &Providers) -> Result<Plan, Diagnostic> {
        let drift = self.drift.iter().map(|KeptDrift { addr, provider, before, after }| {
            let schema = Schema::new(providers.named(provider)?, &addr.0.resource)?;
            Ok(Drift { addr: addr.0.clone(), before: before.0.clone(), after: after.0.clone(), schema })
        });
        let outputs = self.outputs.iter().map(|KeptOutput { name, action, before, after }| OutputChange {
            name: name.clone(),
            action: *action,
            before: before.0.clone(),
            after: after.0.clone(),
        });
        Ok(Plan {
            mode: self.mode,
            diagnostics: self.errors.iter().map(Diagnostic::error).collect(),
            blocked: self.blocked.clone(),
            changes: self.changes.iter().map(|change| change.restore(providers)).collect::<Result<_, _>>()?,
            drift: drift.collect::<Result<_, Diagnostic>>()?,
            outputs: outputs.collect(),
            vanished: self.vanished.iter().map(|(Text(addr), name)| (addr.clone(), name.as_str().into())).collect(),
            forgotten: self.forgotten.iter().map(|Text(addr)| addr.clone()).collect(),
        })
    }
}

impl KeptChange {
    fn of(change: Change) -> Self {
        Self {
            addr: Text(change.addr),
            deposed: change.deposed,
            provider: Text(change.provider),
            moved_from: change.moved_from.map(Text),
            importing: change.importing,
            action: change.action,
            create_before_destroy: change.create_before_destroy,
            reason: change.reason,
            before: Exact(change.before),
            after: Exact(change.after),
            replace: change.replace.iter().map(Steps::of).collect(),
            warnings: change.warnings,
            private: hex::encode(change.private),
            token: change.token,
        }
    }

    fn restore(&self, providers: &Providers) -> Result<Change, Diagnostic> {
        let (Text(addr), Text(provider)) = (&self.addr, &self.provider);
        let malformed = |_| Diagnostic::error("its change in the saved plan is malformed").subject(addr);
        Ok(Change {
            addr: addr.clone(),
            deposed: self.deposed.clone(),
            provider: provider.clone(),
            moved_from: self.moved_from.as_ref().map(|Text(old)| old.clone()),
            importing: self.importing.clone(),
            action: self.action,
            create_before_destroy: self.create_before_destroy,
            reason: self.reason,
            before: self.before.0.clone(),
            after: self.after.0.clone(),
            replace: self.replace.iter().map(Steps::path).collect(),
            schema: Schema::new(providers.named(provider.type_name())?, &addr.resource)?,
            warnings: self.warnings.clone(),
            private: hex::decode(&self.private).map_err(malformed)?,
            token: self.token.clone(),
        })
    }
}
