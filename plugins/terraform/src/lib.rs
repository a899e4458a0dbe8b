//! `terraform_data` and `terraform_remote_state`, which Terraform and OpenTofu have built in.

use bulkhead_sdk::Dynamic;
use bulkhead_sdk::prelude::*;

/// What Terraform and OpenTofu offer without any provider being installed.
#[derive(Provider)]
#[provider(resources(Data), data_sources(RemoteState))]
struct Terraform {}

/// A value with the life cycle of a resource. It exists only in the state.
#[derive(Schema)]
#[schema(idempotent_create, disposable)]
struct Data {
    /// A value to store, which `output` gives back after apply.
    input: Option<Dynamic>,
    /// A value whose change replaces the object.
    #[schema(replace)]
    triggers_replace: Option<Dynamic>,
}

#[derive(Schema)]
struct Stored {
    /// Random, and new after each replacement.
    #[schema(stable)]
    id: String,
    /// The `input` as it was last applied.
    #[schema(echoes = "input")]
    output: Option<Dynamic>,
}

/// Returns random hexadecimal digits, in groups like those of a UUID.
fn random_id(cx: &Context<Terraform>) -> String {
    let random_hex = |byte_count| cx.random(byte_count).iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let bytes_per_group = [4, 2, 2, 2, 6];
    bytes_per_group.map(random_hex).join("-")
}

impl Resource for Data {
    type Provider = Terraform;
    type Output = Stored;

    fn create(&mut self, cx: &Context<Terraform>) -> Result<Stored> {
        Ok(Stored { id: random_id(cx), output: self.input.clone() })
    }

    fn read(self, _: &Context<Terraform>, stored: Stored) -> Result<Option<(Self, Stored)>> {
        Ok(Some((self, stored)))
    }

    fn delete(&self, _: &Context<Terraform>, _: &Stored) -> Result<()> {
        Ok(())
    }
}

impl Update for Data {
    fn update(&mut self, _: &Context<Terraform>, _: &Self, stored: Stored) -> Result<Stored> {
        Ok(Stored { output: self.input.clone(), ..stored })
    }
}

impl Import for Data {
    fn import(_: &Context<Terraform>, id: &str) -> Result<Option<(Self, Stored)>> {
        let data = Self { input: None, triggers_replace: None };
        let stored = Stored { id: id.to_owned(), output: None };
        Ok(Some((data, stored)))
    }
}

impl Refine for Data {
    /// Plans a null `output`, rather than an unknown one, for a new object that has no `input`.
    fn refine(plan: &mut Plan<Self>, _: Option<&Context<Terraform>>) -> Result<()> {
        if plan.prior().is_none() && plan.get(Self::INPUT) == Some(None) {
            plan.set(Stored::OUTPUT, None);
        }
        Ok(())
    }
}

/// The outputs of another project's state, which is read with no lock.
#[derive(Schema)]
struct RemoteState {
    /// The kind of backend, such as `s3`.
    backend: String,
    /// The settings that the other project's `backend` block has.
    config: Option<Dynamic>,
    /// The values to use for outputs that the state lacks.
    defaults: Option<Dynamic>,
    /// The workspace, if it is not the default one.
    workspace: Option<String>,
}

#[derive(Schema)]
struct RemoteOutputs {
    /// An object with the outputs of the state's root module.
    outputs: Option<Dynamic>,
}

impl DataSource for RemoteState {
    type Provider = Terraform;
    type Output = RemoteOutputs;

    /// No provider can reach a backend. Bulkhead's engine takes only the schema from here, and reads the state itself.
    fn read(&mut self, _: &Context<Terraform>) -> Result<RemoteOutputs> {
        Err(Error::new("`terraform_remote_state` can be read only in a plan or an apply"))
    }
}
