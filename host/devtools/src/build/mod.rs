//! `bulkhead plugin build`: from a provider's folder to a component that is known to load.

use std::fs;
use std::path::Path;

use bulkhead_model::Diagnostic;
use bulkhead_sandbox::Provider;
use bulkhead_views::render::{self, Secrets};

use crate::Author;
use crate::folder::{Folder, cannot};
use crate::inspect::{contents, size_of};
use crate::options::Language;

impl Author {
    /// `plugin build`: builds this folder's provider.
    pub async fn build(&self, target: Option<&str>) -> Result<(), Diagnostic> {
        let folder = Folder::find(&self.dir)?;
        let (name, component) = (&folder.name, folder.component());
        // The last good component stays until there is another.
        let fresh = component.with_extension("new.wasm");
        let built = self.build_at(&folder, target, &fresh).await;
        let provider = built.inspect_err(|_| drop(fs::remove_file(&fresh)))?;
        fs::rename(&fresh, &component).map_err(|error| cannot("write", &component, &error))?;

        let own = &provider.schema().name;
        if own != name {
            let warning = Diagnostic::warning(format!("the package is named {name:?}, but its provider {own:?}"))
                .hint("give both one name: a configuration finds a type's provider by the start of the type's name");
            self.console.say(&render::diagnostics(&[warning], &Secrets::default()));
        }
        self.console.say(&format!("Built {name}.wasm: {}, {}.\n", size_of(&component)?, contents(provider.schema())));
        Ok(())
    }

    async fn build_at(&self, folder: &Folder, target: Option<&str>, out: &Path) -> Result<Provider, Diagnostic> {
        match folder.language {
            Language::Rust => self.build_rust(folder, target, out).await?,
            _ if target.is_some() => return Err(Diagnostic::error("`-target` is only for a provider in Rust")),
            Language::Python => self.build_python(folder, out).await?,
            Language::Js => self.build_js(folder, out).await?,
        }
        self.load(&folder.name, Some(out)).await
    }
}
