//! `bulkhead plugin new`, which creates a folder with a small provider that works.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use bulkhead_model::Diagnostic;

use crate::build::set_up_command;
use crate::files::file_error;
use crate::folder::check_name;
use crate::options::Language;
use crate::{PluginCommands, embedded};

/// The text of each file, by its path in the new folder.
type Files = BTreeMap<String, String>;

impl PluginCommands {
    /// Runs `plugin new`: creates the folder `name`, with a provider of that name in `language`.
    pub fn scaffold(&self, name: &str, language: Language) -> Result<(), Diagnostic> {
        check_name(name)?;
        let root = self.dir.join(name);
        let files = files_for(name, language)?;
        fs::create_dir(&root).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Diagnostic::error(format!("{name} exists already"))
                .hint("choose another name, or another place with `-chdir=DIR`"),
            _ => file_error("create", &root, &error),
        })?;
        if let Err(error) = write_files(&root, &files) {
            // An incomplete folder would make the next attempt fail too.
            let _ = fs::remove_dir_all(&root);
            return Err(error);
        }
        self.console.print_stderr(&next_steps(name, language));
        Ok(())
    }
}

fn next_steps(name: &str, language: Language) -> String {
    let mut text = format!("Created the provider {name}. Next:\n\n  cd {name}\n");
    if let Some(command) = set_up_command(language) {
        text += &format!("  {command}\n");
    }
    for command in ["bulkhead plugin build", "bulkhead plugin check", "bulkhead -chdir=example apply"] {
        text += &format!("  {command}\n");
    }
    text
}

/// Returns the files of a new provider called `name`.
fn files_for(name: &str, language: Language) -> Result<Files, Diagnostic> {
    let language_template = match language {
        Language::Rust => "rust",
        Language::Python => "python",
        Language::Js => "js",
        Language::Go => return Err(Diagnostic::error("there is no template for a provider in Go")),
    };
    let mut files = Files::new();
    for template in ["shared", language_template] {
        for (path, text) in embedded::files_below(&format!("host/devtools/templates/{template}")) {
            files.insert(target_path(path), text.replace("{{name}}", name));
        }
    }
    if language == Language::Rust {
        for (path, text) in embedded::rust_sdk()? {
            files.insert(format!("sdk/{path}"), text);
        }
        files.insert("Cargo.lock".into(), embedded::lock_file().into());
    } else {
        for (path, text) in embedded::files_below("wit").filter(|(path, _)| !path.starts_with("go/")) {
            files.insert(format!("wit/{path}"), text.into());
        }
    }
    Ok(files)
}

/// Returns the path that a template's file gets in the new folder.
///
/// In this repository, `Cargo.toml` and `.gitignore` have other names, so that Cargo and Git do not act on them.
fn target_path(template_path: &str) -> String {
    template_path.strip_suffix(".in").unwrap_or(template_path).replace("gitignore", ".gitignore")
}

fn write_files(root: &Path, files: &Files) -> Result<(), Diagnostic> {
    for (path, text) in files {
        let file = root.join(path);
        write_with_parents(&file, text).map_err(|error| file_error("write", &file, &error))?;
    }
    Ok(())
}

fn write_with_parents(file: &Path, text: &str) -> io::Result<()> {
    if let Some(parent) = file.parent() {
        fs::create_dir_all(parent)?;
    }
    fs::write(file, text)
}
