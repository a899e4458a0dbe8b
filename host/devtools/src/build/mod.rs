//! `bulkhead plugin build`, which compiles a provider's source to a WebAssembly component and checks that it loads.
//!
//! Each language has a module here, which runs that language's own tools.

mod go;
mod js;
mod python;
mod rust;
mod tool;

use std::fs;
use std::path::Path;

use bulkhead_model::Diagnostic;
use bulkhead_model::schema::ProviderSchema;
use bulkhead_sandbox::Provider;
use bulkhead_views::render::text::counted;
use bulkhead_views::render::{self, Secrets};

use crate::PluginCommands;
use crate::files::{file_error, file_size};
use crate::folder::ProviderFolder;
use crate::options::Language;

/// Returns the shell command that installs the build tools for `language` in a provider's folder, if it needs one.
pub(crate) fn set_up_command(language: Language) -> Option<&'static str> {
    match language {
        Language::Rust | Language::Go => None,
        Language::Python => Some(python::SET_UP_COMMAND),
        Language::Js => Some(js::SET_UP_COMMAND),
    }
}

impl PluginCommands {
    /// Runs `plugin build`: builds the provider in the current folder. `target` is the Rust target to build for.
    pub async fn build(&self, target: Option<&str>) -> Result<(), Diagnostic> {
        let folder = ProviderFolder::find(&self.dir)?;
        let component = folder.component();
        // The last good component stays in place until the new one is known to load.
        let new_component = component.with_extension("new.wasm");
        let provider = match self.build_and_load(&folder, target, &new_component).await {
            Ok(provider) => provider,
            Err(error) => {
                let _ = fs::remove_file(&new_component);
                return Err(error);
            }
        };
        fs::rename(&new_component, &component).map_err(|error| file_error("write", &component, &error))?;

        let name = &folder.name;
        let schema_name = &provider.schema().name;
        if schema_name != name {
            let warning = Diagnostic::warning(format!(
                "the package is named {name:?}, but its provider is named {schema_name:?}"
            ))
            .hint("give both one name: a configuration finds a type's provider by the start of the type's name");
            self.console.print_stderr(&render::diagnostics(&[warning], &Secrets::default()));
        }
        let size = file_size(&component)?;
        self.console.print_stderr(&format!("Built {name}.wasm: {size}, {}.\n", count_types(provider.schema())));
        Ok(())
    }

    /// Builds the component into the file `output`, and loads it.
    async fn build_and_load(
        &self,
        folder: &ProviderFolder,
        target: Option<&str>,
        output: &Path,
    ) -> Result<Provider, Diagnostic> {
        if target.is_some() && folder.language != Language::Rust {
            return Err(Diagnostic::error("`-target` is only for a provider in Rust"));
        }
        match folder.language {
            Language::Rust => self.build_rust(folder, target, output).await?,
            Language::Python => self.build_python(folder, output).await?,
            Language::Js => self.build_js(folder, output).await?,
            Language::Go => self.build_go(folder, output).await?,
        }
        self.load_without_grants(&folder.name, Some(output)).await
    }
}

/// Returns a text such as "2 resource types and 1 data source".
fn count_types(schema: &ProviderSchema) -> String {
    let resources = counted(schema.resources.len(), "resource type");
    match schema.data_sources.len() {
        0 => resources,
        count => format!("{resources} and {}", counted(count, "data source")),
    }
}
