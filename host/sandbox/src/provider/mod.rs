//! The typed handle to a provider. Everyone calls providers through it, so everyone gets the same
//! planning and the same checks.

mod configure;
mod interface;

mod outline;
mod plan;
mod read;
mod rehearsal;

mod write;

use std::sync::Arc;

use bulkhead_model::schema::{Attribute, Hook, ProviderSchema};
use bulkhead_model::{Diagnostic, Diagnostics, Encoded, Mode, Type, Value, codes, printable};
use bulkhead_provider::policy::{Grants, Limit, Origin};
use bulkhead_provider::sensitivity::SensitiveSettings;
use bulkhead_provider::{Answer, Call, Object};

use crate::bindings::resources::Block;
use crate::codec::{Codec, to_wire};
use crate::filesystem::real_path;
use crate::host::Host;
use crate::location::{Location, Stored};
use crate::operation::Operation;
use crate::runtime::Compiled;
use crate::scope::{Plugin, Scope};

/// A loaded provider that has no configuration yet. Clones share everything.
#[derive(Clone)]
pub struct Provider {
    /// The scope in which nothing is granted.
    bare: Arc<Scope>,
    code: Arc<Compiled>,
    schema: Arc<ProviderSchema>,
}

/// A provider with one `provider` block. Clones share its connections and its cache.
///
/// Values go in and come out with their sensitive marks. Calls may run concurrently, and nothing
/// here limits how many do.
#[derive(Clone)]
pub struct Configured {
    provider: Provider,
    scope: Arc<Scope>,
    sensitive_settings: Arc<SensitiveSettings>,
    /// Where its objects live, if its settings say and the sandbox keeps track.
    location: Option<Arc<Location>>,
}

/// Runs `work`, which notes its warnings and gives up at its first errors.
async fn gather<T>(call: &Call, work: impl AsyncFnOnce(&mut Diagnostics) -> Result<T, Diagnostics>) -> Answer<T> {
    let mut diagnostics = Diagnostics::default();
    let value = work(&mut diagnostics).await.map_err(|errors| diagnostics.extend(errors)).ok();
    Answer { value, diagnostics: call.with_subject(diagnostics) }
}

/// Fails with `found` if it has errors, and otherwise adds it to `warnings`.
fn note(warnings: &mut Diagnostics, found: Diagnostics) -> Result<(), Diagnostics> {
    if found.has_errors() {
        return Err(found);
    }
    warnings.extend(found);
    Ok(())
}

impl Provider {
    pub(crate) async fn describe(host: Arc<Host>, grants: Arc<Grants>, code: Compiled) -> Result<Self, Diagnostic> {
        let plugin = Plugin { host, grants: grants.clone(), locks: Arc::default(), endpoints: Default::default() };
        let bare = Scope::new(Arc::new(plugin), None);
        let call = Call::new(format_args!("provider {:?}", grants.name));
        let operation = Operation::new(&bare, &call, "describe", &[]);
        let json = code.run(operation, |guest, store| Box::pin(guest.call_describe(store))).await.0?;
        // Parsed, a schema is many times its text.
        if json.len() as u64 > grants.limits.value / 4 {
            return Err(grants.exceeded(Limit::Value, "the provider's schema, once parsed,"));
        }
        let mut schema = ProviderSchema::parse(&json).map_err(|error| {
            let problem: String = printable(&error.to_string()).chars().take(500).collect();
            Diagnostic::error(format!("cannot use the provider: {problem}")).code(codes::CONTRACT)
        })?;
        if bare.plugin.host.hides_echoes {
            schema.hide_echoes();
        }
        configure::check_attribute_grants(&grants, &schema.provider)?;
        Ok(Self { bare, code: Arc::new(code), schema: Arc::new(schema) })
    }

    /// Its type name, as the policy has it.
    pub fn name(&self) -> &str {
        &self.bare.grants().name
    }

    /// The SHA-256 of its component, in hex.
    pub fn sha256(&self) -> &str {
        &self.code.sha256
    }

    /// Whether it came with the host, rather than from a `source` in the policy.
    #[doc(hidden)]
    pub fn is_bundled(&self) -> bool {
        matches!(self.bare.grants().origin, Origin::Bundled(_))
    }

    /// The schema that the provider gave when it was loaded.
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
            let block = if mode == Mode::Data { Block::Data } else { Block::Managed }(type_name.to_owned());
            let encoded = Encoded::new(config, schema.block.ty());
            diagnostics.extend(self.ask_to_validate(call, block, encoded, &schema.block.mark_sensitive(config)).await);
        }
        call.with_subject(diagnostics)
    }

    fn codec(&self, mode: Mode, type_name: &str, known: &Value) -> Result<Codec, Diagnostic> {
        Codec::new(&self.schema, self.bare.grants(), mode, type_name, known)
    }

    async fn ask_to_validate(&self, call: &Call, block: Block, encoded: Encoded, config: &Value) -> Diagnostics {
        let encoded = to_wire(encoded);
        let (said, report) = self
            .code
            .run(Operation::new(&self.bare, call, "validate", &[config]), |guest, store| {
                Box::pin(async move { guest.call_validate(store, &block, &encoded).await })
            })
            .await;
        report.conclude(said.map_or_else(Diagnostics::from, |said| report.diagnostics(said, config)))
    }
}

impl Configured {
    /// The provider that this configures.
    pub fn provider(&self) -> &Provider {
        &self.provider
    }

    /// Whether the whole `provider` block is known. Until it is, only [`plan`](Self::plan) works.
    pub fn is_known(&self) -> bool {
        self.scope.is_known()
    }

    /// The one absolute path of the file that this provider would reach by `path`.
    fn locate_file(&self, path: &str) -> String {
        let path = self.scope.plugin.host.policy.project().join(path);
        let real = path.parent().and_then(|parent| real_path(parent).ok());
        let real = real.zip(path.file_name()).map(|(parent, name)| parent.join(name));
        real.unwrap_or(path).to_string_lossy().into_owned()
    }

    /// Whether `other` is the same provider, at the same place and with the same login.
    fn sees_objects_of(&self, other: &Self) -> bool {
        if Arc::ptr_eq(&self.scope, &other.scope) {
            return true;
        }
        let (Ok(ours), Ok(theirs)) = (self.scope.settings(), other.scope.settings()) else { return false };
        if self.provider.name() != other.provider.name() {
            return false;
        }
        let block = &self.provider.schema.provider;
        let locations = self.location.as_ref().zip(other.location.as_ref());
        if !block.any(&|attribute| attribute.location) || !locations.is_some_and(|(ours, theirs)| ours.meets(theirs)) {
            return ours.given.same(&theirs.given);
        }
        // Any other text could name an account. Numbers and switches only tune the provider.
        let keep_login = |attribute: &Attribute, value: Value| {
            let is_tuning = matches!(attribute.ty, Type::Number | Type::Bool);
            if attribute.location || is_tuning { Value::NULL } else { value }
        };
        block.map_attributes(&ours.given, &keep_login).same(&block.map_attributes(&theirs.given, &keep_login))
    }

    /// Fails if `object` was found somewhere else than where this configuration points.
    fn check_location(&self, object: &Object) -> Result<Stored, Diagnostic> {
        let stored = Stored::read(&object.private)?;
        if let Some(location) = &self.location {
            location.check(&stored)?;
        }
        Ok(stored)
    }

    /// Prepares a call that reaches outside the sandbox, on the deadline that `inputs[0]` sets.
    fn prepare(
        &self,
        call: &Call,
        name: &'static str,
        codec: &Codec,
        inputs: &[&Value],
    ) -> Result<Operation, Diagnostic> {
        if !self.is_known() {
            let summary = format!("cannot {name}: the provider's configuration is not known until apply");
            return Err(Diagnostic::error(summary).code(codes::UNKNOWN_CONFIGURATION));
        }
        let schema = codec.schema();
        let marked: Vec<Value> = inputs.iter().map(|value| schema.block.mark_sensitive(value)).collect();
        let timeout = schema.timeout(name, marked.first().unwrap_or(&Value::NULL))?;
        Ok(Operation { timeout, inputs: marked, ..Operation::new(&self.scope, call, name, &[]) })
    }
}

impl Configured {
    /// The codec for a managed object. If it exists already, as `prior`, it must live where this provider points.
    fn codec(&self, call: &Call, type_name: &str, known: &Value, prior: Option<&Object>) -> Result<Codec, Diagnostic> {
        let stored = match prior {
            Some(prior) => self.check_location(prior)?,
            None => Stored::default(),
        };
        let location = self.location.clone().map(|location| (location, stored));
        let codec = self.provider.codec(Mode::Managed, type_name, known)?;
        Ok(codec.for_managed_object(call, location))
    }
}
