//! A provider that uses all that contract 1.1 adds. Its objects are files, whose secret is shown only by the create.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

fn main() {}

#[derive(Provider)]
#[provider(resources(Token))]
struct Vault {
    /// The directory of the objects.
    #[schema(location)]
    shelf: String,
    /// Makes a create hang once its object exists.
    stall: Option<bool>,
}

#[derive(Schema)]
#[schema(announces_create, key(name), key_space = "credential", disposable)]
struct Token {
    #[schema(replace)]
    name: String,
    /// For how long its uses are kept on record.
    days: u32,
}

#[derive(Schema)]
struct Issued {
    #[schema(stable, sensitive)]
    secret: String,
}

impl Token {
    fn path(&self, cx: &Context<Vault>) -> String {
        format!("{}/{}", cx.shelf, self.name)
    }

    fn store(&self, cx: &Context<Vault>) -> Result<()> {
        cx.files().write(&self.path(cx), self.days.to_string().as_bytes(), 0o600)
    }
}

impl Resource for Token {
    type Provider = Vault;
    type Output = Issued;

    fn create(&mut self, cx: &Context<Vault>) -> Result<Issued> {
        if cx.files().inspect(&self.path(cx))?.is_some() {
            return Err(Error::new("a token with this name already exists").rejected());
        }
        cx.checkpoint(Stage::Intended, self, &Issued { secret: String::new() });
        self.store(cx)?;
        if cx.stall == Some(true) {
            cx.sleep(Duration::from_secs(600));
        }
        Ok(Issued { secret: format!("canary-of-{}", self.name) })
    }

    fn read(mut self, cx: &Context<Vault>, issued: Issued) -> Result<Option<(Self, Issued)>> {
        let Some(days) = cx.files().read(&self.path(cx))? else { return Ok(None) };
        self.days = String::from_utf8_lossy(&days).parse()?;
        Ok(Some((self, issued)))
    }

    fn delete(&self, cx: &Context<Vault>, _: &Issued) -> Result<()> {
        cx.files().remove(&self.path(cx))
    }
}

impl Update for Token {
    fn update(&mut self, cx: &Context<Vault>, _: &Self, issued: Issued) -> Result<Issued> {
        self.store(cx).map(|()| issued)
    }
}

impl Refine for Token {
    fn refine(plan: &mut Plan<Self>, _: Option<&Context<Vault>>) -> Result<()> {
        if plan.prior().is_some_and(|(prior, _)| plan.get(Self::DAYS).is_none_or(|days| days < prior.days)) {
            plan.discards_data("`days` is lowered");
        }
        Ok(())
    }
}
