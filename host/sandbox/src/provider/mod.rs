//! The typed handles to a provider: [`Provider`] before it has a configuration, and [`Configured`] after.
//!
//! Every caller reaches a provider through these, so every caller gets the same planning and the same checks.

mod configure;
mod dry_run;
mod go_plan;
mod inspect;
mod interface;
mod plan;
mod read;
mod rehearsal;
mod write;

use std::sync::Arc;

use bulkhead_model::schema::{self, Attribute, Hook, ProviderSchema};
use bulkhead_model::{Diagnostic, Diagnostics, Encoded, Mode, Type, Value, codes, printable};
use bulkhead_provider::policy::{ComponentOrigin, Grants, Limit};
use bulkhead_provider::sensitivity::{Redactor, SensitiveSettings};
use bulkhead_provider::{Answer, Call, Object};

use self::dry_run::Reach;
use crate::bindings::resources::Block;
use crate::codec::{Codec, to_wire};
use crate::filesystem::resolve_parent;
use crate::go::Workers;
use crate::host::Host;
use crate::location::{Location, PrivateData};
use crate::operation::Operation;
use crate::operation_kind::OperationKind;
use crate::runtime::{Compiled, CompiledProvider};
use crate::scope::{ConfigScope, ProviderScope};

/// The number of characters that are shown of the reason why a schema is invalid.
const MAX_SCHEMA_ERROR_CHARS: usize = 500;

/// A loaded provider that has no configuration yet. Clones share everything.
#[derive(Clone)]
pub struct Provider {
    /// The scope of the operations that have no configuration, and are granted nothing.
    unconfigured: Arc<ConfigScope>,
    guest: Guest,
    sha256: Arc<str>,
    schema: Arc<ProviderSchema>,
    /// What the provider's component can ask for at all.
    reach: Reach,
}

/// The code that a provider's operations run.
#[derive(Clone)]
enum Guest {
    /// A provider on Bulkhead's own contract, which gets a fresh instance for each operation.
    Wit(Arc<CompiledProvider>),
    /// A Terraform provider in Go, with its workers for one scope.
    Go(Arc<Workers>),
}

/// A provider with one `provider` block. Clones share its connections and its cache.
///
/// Values go in and come out with their sensitive marks. Calls may run concurrently, and nothing
/// here limits how many do.
#[derive(Clone)]
pub struct Configured {
    provider: Provider,
    scope: Arc<ConfigScope>,
    guest: Guest,
    sensitive_settings: Arc<SensitiveSettings>,
    /// Where the provider's objects live, if its settings say so and the sandbox tracks locations.
    location: Option<Arc<Location>>,
}

/// Runs `work`, which adds its warnings to the list that it is given and returns at its first errors.
async fn collect_answer<T>(
    call: &Call,
    work: impl AsyncFnOnce(&mut Diagnostics) -> Result<T, Diagnostics>,
) -> Answer<T> {
    let mut diagnostics = Diagnostics::default();
    let value = match work(&mut diagnostics).await {
        Ok(value) => Some(value),
        Err(errors) => {
            diagnostics.extend(errors);
            None
        }
    };
    Answer { value, diagnostics: call.with_subject(diagnostics) }
}

/// Fails with `diagnostics` if any of them is an error, and otherwise adds them to `warnings`.
fn fail_on_errors(diagnostics: Diagnostics, warnings: &mut Diagnostics) -> Result<(), Diagnostics> {
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    warnings.extend(diagnostics);
    Ok(())
}

impl Provider {
    /// Asks a compiled provider for its schema, and checks the provider's grants against that.
    pub(crate) async fn describe(
        host: Arc<Host>,
        grants: Arc<Grants>,
        compiled: Compiled,
        sha256: String,
    ) -> Result<Self, Diagnostic> {
        let scope = Arc::new(ProviderScope::new(host, grants.clone()));
        let call = Call::new(format_args!("provider {:?}", grants.name));
        let (unconfigured, guest, json) = match compiled {
            Compiled::Wit(compiled) => {
                let unconfigured = ConfigScope::new(scope, None, Redactor::default());
                let operation = Operation::new(&unconfigured, &call, OperationKind::Describe, Vec::new());
                let (result, _) = compiled.run(operation, |guest, store| Box::pin(guest.call_describe(store))).await;
                (unconfigured, Guest::Wit(compiled), result?)
            }
            Compiled::Go(compiled) => {
                // Even these workers have the granted variables, since SDKv2's schema depends on which are set.
                let redactor = Redactor::new(&configure::credentials_among(&configure::go_variables(&scope)), None);
                let unconfigured = ConfigScope::new(scope, None, redactor);
                let (workers, json) = Box::pin(Workers::describe(compiled, &unconfigured, &call)).await?;
                (unconfigured, Guest::Go(Arc::new(workers)), json)
            }
        };
        // A parsed schema takes many times the memory of its text.
        if json.len() as u64 > grants.limits.value / 4 {
            return Err(grants.limit_exceeded(Limit::Value, "the provider's schema, once parsed,"));
        }
        let mut schema = ProviderSchema::parse(&json).map_err(|error| {
            let problem: String = printable(&error.to_string()).chars().take(MAX_SCHEMA_ERROR_CHARS).collect();
            Diagnostic::error(format!("cannot use the provider: {problem}")).code(codes::CONTRACT)
        })?;
        schema.is_go_provider = matches!(guest, Guest::Go(_));
        if unconfigured.host().hides_echoes() {
            schema.hide_echoes();
        }
        configure::check_attribute_grants(&grants, &schema.provider)?;
        let mut provider =
            Self { unconfigured, guest, sha256: sha256.into(), schema: Arc::new(schema), reach: Reach::default() };
        provider.reach = Reach::from_imports(&provider.imports());
        Ok(provider)
    }

    /// Returns the provider's type name, as the policy writes it.
    pub fn name(&self) -> &str {
        &self.grants().name
    }

    /// Returns the SHA-256 of the provider's component, in hex.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Returns whether the provider came with the host, rather than from a `source` in the policy.
    #[doc(hidden)]
    pub fn is_bundled(&self) -> bool {
        matches!(self.grants().origin, ComponentOrigin::Bundled(_))
    }

    /// Returns the schema that the provider gave when it was loaded.
    pub fn schema(&self) -> &ProviderSchema {
        &self.schema
    }

    /// Checks the configuration of a resource or data source, as far as it is known.
    pub async fn validate(&self, call: &Call, mode: Mode, type_name: &str, config: &Value) -> Diagnostics {
        let schema = match self.schema.get(mode, type_name) {
            Ok(schema) => schema,
            Err(error) => return call.with_subject(error),
        };
        let mut diagnostics = schema.validate(config);
        if !diagnostics.has_errors() && schema.implements.contains(&Hook::Validate) {
            let type_name = type_name.to_owned();
            let subject = if mode == Mode::Data { Block::Data(type_name) } else { Block::Managed(type_name) };
            let marked_config = schema.block.mark_sensitive(config);
            diagnostics.extend(self.call_validate(call, subject, &schema.block, config, &marked_config).await);
        }
        call.with_subject(diagnostics)
    }

    /// Asks the guest to validate `for_guest`, a value of `block`. `config` is what the user wrote, with its marks.
    async fn call_validate(
        &self,
        call: &Call,
        subject: Block,
        block: &schema::Block,
        for_guest: &Value,
        config: &Value,
    ) -> Diagnostics {
        let operation = Operation::new(&self.unconfigured, call, OperationKind::Validate, vec![config.clone()]);
        let (result, report) = match &self.guest {
            Guest::Go(workers) => Box::pin(workers.validate(operation, subject, block, for_guest)).await,
            Guest::Wit(compiled) => {
                let wire_config = to_wire(Encoded::new(for_guest, block.ty()));
                let run = compiled.run(operation, |guest, store| {
                    Box::pin(async move { guest.call_validate(store, &subject, &wire_config).await })
                });
                run.await
            }
        };
        let diagnostics = match result {
            Ok(from_guest) => report.convert_diagnostics(from_guest, config),
            Err(error) => error.into(),
        };
        report.finish_diagnostics(diagnostics)
    }

    fn grants(&self) -> &Grants {
        self.unconfigured.grants()
    }

    fn codec(&self, call: &Call, mode: Mode, type_name: &str, baseline: &Value) -> Result<Codec, Diagnostic> {
        Ok(Codec::new(&self.schema, self.grants(), mode, type_name, baseline)?.with_operator_secrets(call))
    }
}

impl Configured {
    /// Returns the provider that this is a configuration of.
    pub fn provider(&self) -> &Provider {
        &self.provider
    }

    /// Returns whether the whole `provider` block is known. Until it is, only [`plan`](Self::plan) works.
    pub fn is_known(&self) -> bool {
        self.scope.is_known()
    }

    /// Returns the canonical absolute path of the file that this provider would reach by `path`.
    fn locate_file(&self, path: &str) -> String {
        let path = self.scope.host().policy().project().join(path);
        resolve_parent(&path).unwrap_or(path).to_string_lossy().into_owned()
    }

    /// Returns whether `other` is the same provider, with the same location and the same credentials.
    fn sees_objects_of(&self, other: &Self) -> bool {
        if Arc::ptr_eq(&self.scope, &other.scope) {
            return true;
        }
        let Ok(our_config) = self.scope.known_config() else { return false };
        let Ok(their_config) = other.scope.known_config() else { return false };
        if self.provider.name() != other.provider.name() {
            return false;
        }
        let block = &self.provider.schema.provider;
        let declares_location = block.any(&|attribute| attribute.location);
        if !declares_location || !self.shares_location_with(other) {
            return our_config.user_value().same(their_config.user_value());
        }
        let our_login = block.map_attributes(our_config.user_value(), &keep_if_login);
        let their_login = block.map_attributes(their_config.user_value(), &keep_if_login);
        our_login.same(&their_login)
    }

    fn shares_location_with(&self, other: &Self) -> bool {
        match (&self.location, &other.location) {
            (Some(ours), Some(theirs)) => ours.overlaps(theirs),
            _ => false,
        }
    }

    /// Returns the codec for a managed object. If the object exists already, as `prior`, this fails unless it lives
    /// where this configuration points.
    fn managed_codec(
        &self,
        call: &Call,
        type_name: &str,
        baseline: &Value,
        prior: Option<&Object>,
    ) -> Result<Codec, Diagnostic> {
        let prior_private = match prior {
            Some(prior) => self.check_location(prior)?,
            None => PrivateData::default(),
        };
        let location = self.location.clone().map(|location| (location, prior_private));
        let codec = self.provider.codec(call, Mode::Managed, type_name, baseline)?;
        Ok(codec.for_managed_object(call, location))
    }

    /// Returns the private data of `object`, and fails if it was found somewhere else than this configuration points.
    fn check_location(&self, object: &Object) -> Result<PrivateData, Diagnostic> {
        let private = PrivateData::parse(&object.private)?;
        if let Some(location) = &self.location {
            location.check(&private)?;
        }
        Ok(private)
    }

    /// Prepares an operation that reaches outside the sandbox, and so needs a configuration that is wholly known.
    ///
    /// The operation's timeout comes from the `timeouts` block of the first of the `inputs`.
    fn prepare_operation(
        &self,
        call: &Call,
        kind: OperationKind,
        codec: &Codec,
        inputs: &[&Value],
    ) -> Result<Operation, Diagnostic> {
        if !self.is_known() {
            let summary = format!("cannot {kind}: the provider's configuration is not known until apply");
            return Err(Diagnostic::error(summary).code(codes::UNKNOWN_CONFIGURATION));
        }
        let schema = codec.schema();
        let marked_inputs: Vec<Value> = inputs.iter().map(|value| schema.block.mark_sensitive(value)).collect();
        let timeout = schema.timeout(kind.as_str(), marked_inputs.first().unwrap_or(&Value::NULL))?;
        Ok(Operation::new(&self.scope, call, kind, marked_inputs).with_resource_timeout(timeout))
    }
}

/// Returns the `value` of a provider's attribute if it could choose an account, and null otherwise.
///
/// Any text other than the location could name an account. Numbers and booleans only tune the provider.
fn keep_if_login(attribute: &Attribute, value: Value) -> Value {
    let is_tuning = matches!(attribute.ty, Type::Number | Type::Bool);
    if attribute.location || is_tuning { Value::NULL } else { value }
}
