//! `bulkhead plugin new`: a folder with a small provider that works.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use bulkhead_model::Diagnostic;

use crate::folder::{cannot, check_name};
use crate::options::Language;
use crate::{Author, embedded, js, python};

/// The text of each file, by its path in the new folder.
type Files = BTreeMap<String, String>;

impl Author {
    /// `plugin new`: starts a provider in a new folder.
    pub fn scaffold(&self, name: &str, language: Language) -> Result<(), Diagnostic> {
        check_name(name)?;
        let (root, files) = (self.dir.join(name), files(name, language)?);
        fs::create_dir(&root).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Diagnostic::error(format!("{name} exists already"))
                .hint("choose another name, or another place with `-chdir=DIR`"),
            _ => cannot("create", &root, &error),
        })?;
        // Half a folder would be in the way of the next try.
        write(&root, &files).inspect_err(|_| drop(fs::remove_dir_all(&root)))?;
        let set_up = match language {
            Language::Rust => None,
            Language::Python => Some(python::SET_UP),
            Language::Js => Some(js::SET_UP),
        };
        let steps = ["bulkhead plugin build", "bulkhead plugin check", "bulkhead -chdir=example apply"];
        let steps = String::from_iter(set_up.into_iter().chain(steps).map(|step| format!("  {step}\n")));
        self.console.say(&format!("Created the provider {name}. Next:\n\n  cd {name}\n{steps}"));
        Ok(())
    }
}

fn files(name: &str, language: Language) -> Result<Files, Diagnostic> {
    let own = match language {
        Language::Rust => "rust",
        Language::Python => "python",
        Language::Js => "js",
    };
    let mut files = Files::new();
    for template in ["shared", own].map(|template| format!("host/devtools/templates/{template}")) {
        files.extend(embedded::below(&template).map(|(path, text)| (real_name(path), text.replace("{{name}}", name))));
    }
    if language == Language::Rust {
        files.extend(embedded::sdk()?.into_iter().map(|(path, text)| (format!("sdk/{path}"), text)));
        files.insert("Cargo.lock".into(), embedded::lock_file().into());
    } else {
        files.extend(embedded::below("wit").map(|(path, text)| (format!("wit/{path}"), text.into())));
    }
    Ok(files)
}

/// In this repository, some of a template's files go by other names, so that Cargo and Git pass over them.
fn real_name(path: &str) -> String {
    path.strip_suffix(".in").unwrap_or(path).replace("gitignore", ".gitignore")
}

fn write(root: &Path, files: &Files) -> Result<(), Diagnostic> {
    files.iter().try_for_each(|(path, text)| {
        let file = root.join(path);
        let written = file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, text));
        written.map_err(|error| cannot("write", &file, &error))
    })
}
