//! Finds out during a plan whether the policy grants a write, so that a plan which passes can be applied.
//!
//! Only the provider knows which request or file a write will ask for. So the host runs the write as a *dry run*, which
//! ends as soon as the write would change something, and keeps only the denials.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::{Diagnostic, Diagnostics, Severity, Value, codes};
use bulkhead_provider::audit::{Access, Connection};
use bulkhead_provider::policy::{Endpoint, Scheme};
use bulkhead_provider::{Call, Object, PlannedWrite};

use super::configure::location_strings;
use super::{Configured, Guest};
use crate::dry_run_state::DryRunOutcome;
use crate::operation::{Operation, Rehearsal};
use crate::operation_kind::OperationKind;
use crate::placeholder;

/// The time that a write may compute or sleep before it first asks for something, if no HTTP rule applies to it.
/// Some writes exist only to wait, and a plan must not wait with them.
const MAX_TIME_TO_FIRST_REQUEST: Duration = Duration::from_secs(2);

/// What a component can ask the host for, going by the functions that it imports.
#[derive(Clone, Copy, Default)]
pub(super) struct Reach {
    http: bool,
    tcp: bool,
    files: bool,
}

impl Reach {
    pub(super) fn from_imports(imports: &BTreeMap<String, BTreeSet<String>>) -> Self {
        let has = |interface: &str| imports.contains_key(interface);
        Self {
            http: has("bulkhead:provider/http") || has("bulkhead:go/host") || has("wasi:http/outgoing-handler"),
            tcp: has("bulkhead:provider/tcp") || has("bulkhead:go/host"),
            files: has("bulkhead:provider/files"),
        }
    }
}

impl Configured {
    /// Returns the denials that a planned `write` would meet before or at its first change.
    pub(super) async fn check_grants(&self, call: &Call, type_name: &str, write: PlannedWrite<'_>) -> Diagnostics {
        let Reach { http, tcp, files } = self.provider.reach;
        if !self.is_known() || !(http || tcp || files) {
            return Diagnostics::default();
        }

        let mut diagnostics = Diagnostics::default();
        if let (Guest::Go(workers), PlannedWrite::Delete { prior }) = (&self.guest, write) {
            (_, diagnostics) = Box::pin(self.plan_delete_in_go(workers, call, type_name, prior)).await;
        }
        if !diagnostics.has_errors() {
            diagnostics.extend(match self.guest {
                Guest::Wit(_) => self.dry_run(call, type_name, write).await.denials,
                Guest::Go(_) => Box::pin(self.find_go_denials(call, type_name, write)).await,
            });
        }
        if !diagnostics.has_errors()
            && let Err(denial) = self.check_configured_endpoints(call)
        {
            diagnostics.extend(call.with_subject(denial));
        }
        diagnostics
    }

    /// Returns the denials that a Go provider's `write` meets.
    ///
    /// A dry run costs a worker, and so a login. Therefore the first object of each type stands for all the others,
    /// unless it asks for a file, which says nothing about theirs.
    async fn find_go_denials(&self, call: &Call, type_name: &str, write: PlannedWrite<'_>) -> Diagnostics {
        let kind = match write {
            PlannedWrite::Create { .. } => OperationKind::Create,
            PlannedWrite::Update { .. } => OperationKind::Update,
            PlannedWrite::Delete { .. } => OperationKind::Delete,
        };
        let shared = self.scope.dry_runs().go_dry_run(type_name, kind);
        let mut is_first = false;
        let first_dry_run = || {
            is_first = true;
            self.dry_run(call, type_name, write)
        };
        let outcome = shared.get_or_init(first_dry_run).await;
        if outcome.is_about_file && !is_first {
            return self.dry_run(call, type_name, write).await.denials;
        }
        call.with_subject(outcome.denials.clone())
    }

    /// Runs `write` as far as its first change, and returns the denials that made it fail before that.
    async fn dry_run(&self, call: &Call, type_name: &str, write: PlannedWrite<'_>) -> DryRunOutcome {
        let state = self.scope.dry_runs();
        if state.has_timed_out() {
            return DryRunOutcome::default();
        }
        let host = self.scope.host();
        let is_create = matches!(write, PlannedWrite::Create { .. });
        let Some(schema) = self.provider.schema.resources.get(type_name) else { return DryRunOutcome::default() };
        let config = match write {
            PlannedWrite::Create { config, .. } | PlannedWrite::Update { config, .. } => config,
            PlannedWrite::Delete { .. } => &Value::NULL,
        };
        // With a part of its configuration missing, a write might ask for something that the real write does not.
        let Some(filled_config) = placeholder::fill_config(&schema.block, config) else {
            return DryRunOutcome::default();
        };

        // A client learns only from its first server which others it needs, and what it must reveal to log in. So one
        // create that promises to change nothing before its first checkpoint may connect.
        let may_connect = is_create
            && schema.announces_create
            && config.is_wholly_known()
            && self.provider.reach.tcp
            && !self.provider.reach.http
            && host.policy().is_operator_policy()
            && state.claim_connection();
        let rehearsal = Arc::new(if may_connect { Rehearsal::of_create(true) } else { Rehearsal::dry_run(is_create) });

        let call = call.clone().journal(rehearsal.clone());
        let fill = |planned: &Object| {
            Object::new(placeholder::fill_planned(&planned.value, config, &filled_config), planned.private.clone())
        };
        let run = async {
            let rehearsal = Some(rehearsal.clone());
            match write {
                PlannedWrite::Create { planned, .. } => {
                    self.create_or_rehearse(&call, type_name, &filled_config, &fill(planned), rehearsal).await
                }
                PlannedWrite::Update { prior, planned, .. } => {
                    self.update_or_rehearse(&call, type_name, &filled_config, prior, &fill(planned), rehearsal).await
                }
                PlannedWrite::Delete { prior } => self.delete_or_rehearse(&call, type_name, prior, rehearsal).await,
            }
        };
        // These dry runs may wait for a server, and have only the usual deadline of a read.
        let may_wait = may_connect || !self.scope.grants().allow.http.is_empty();

        let diagnostics = tokio::select! {
            biased;
            () = host.interrupt().stopped() => call.with_subject(Diagnostic::interrupted()),
            written = Box::pin(run) => unless_succeeded(written.diagnostics),
            () = rehearsal.finished() => Diagnostics::default(),
            () = tokio::time::sleep(MAX_TIME_TO_FIRST_REQUEST), if !may_wait => {
                state.note_timeout();
                Diagnostics::default()
            }
        };
        let denials: Diagnostics = diagnostics.into_iter().filter_map(as_error).collect();
        let is_about_file = rehearsal.has_reached_file() || denials.iter().any(needs_directory);
        DryRunOutcome { denials, is_about_file }
    }

    /// Fails if the `provider` block says where the objects live, and the policy grants none of those endpoints.
    fn check_configured_endpoints(&self, call: &Call) -> Result<(), Diagnostic> {
        let config = self.scope.known_config()?;
        let grants = self.scope.grants();
        let locations = location_strings(&self.provider.schema.provider, config.user_value());
        let endpoints: Vec<Endpoint> = locations.iter().filter_map(|text| Endpoint::parse(text)).collect();
        let is_granted = |endpoint| grants.grants_part_of_endpoint(config.endpoints(), endpoint);
        let Some(endpoint) = endpoints.first().filter(|_| !endpoints.iter().any(is_granted)) else { return Ok(()) };

        let operation = Operation::new(&self.scope, call, OperationKind::Rehearse, Vec::new());
        let denial = grants.endpoint_denial(endpoint).into();
        operation.audit_denial(&denial, || {
            let url = operation.sanitize(&endpoint.to_string());
            let connection = Connection::default();
            match endpoint.scheme {
                Scheme::Tcp => Access::Tcp { endpoint: url, connection },
                _ => Access::Http { method: "*".into(), url, sigv4: None, http_read: None, connection },
            }
        });

        let mut error = Diagnostic::error(operation.sanitize(&denial.message)).code(codes::DENIED);
        error.hint = denial.hint.as_deref().map(|hint| operation.sanitize(hint));
        error.missing_grants = operation.printable_grants(&denial);
        Err(error)
    }
}

fn needs_directory(denial: &Diagnostic) -> bool {
    denial.missing_grants.iter().any(|grant| grant.line.starts_with("allow.dirs"))
}

/// Drops the `diagnostics` of a dry run that succeeded, since its write can do without whatever was denied.
fn unless_succeeded(diagnostics: Diagnostics) -> Diagnostics {
    // The plan of a dry run has null for what the server computes, so even a good answer does not match it.
    let is_failure = |diagnostic: &Diagnostic| diagnostic.is_error() && diagnostic.code != Some(codes::CONTRACT);
    if diagnostics.iter().any(is_failure) { diagnostics } else { Diagnostics::default() }
}

/// Returns a `diagnostic` of a failed dry run if it would also end the real write. A denial counts even if the guest
/// has reported another error in its place.
fn as_error(mut diagnostic: Diagnostic) -> Option<Diagnostic> {
    diagnostic.severity = Severity::Error;
    matches!(diagnostic.code, Some(codes::DENIED | codes::AUDIT | codes::CANCELLED)).then_some(diagnostic)
}
