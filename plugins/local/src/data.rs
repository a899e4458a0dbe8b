//! The data sources `local_file` and `local_sensitive_file`.

use base64::prelude::*;
use bulkhead_sdk::prelude::*;

use crate::Local;
use crate::checksums::Checksums;

/// Reads a file.
#[derive(Schema)]
pub(crate) struct File {
    /// The file to read. It must exist.
    filename: String,
}

#[derive(Schema)]
pub(crate) struct Contents {
    /// The contents as text, with `�` for whatever is not UTF-8.
    content: String,
    /// The contents, in base64.
    content_base64: String,
    #[schema(flatten)]
    checksums: Checksums,
}

/// Reads a file, and hides its contents from output.
#[derive(Schema)]
pub(crate) struct SensitiveFile {
    /// The file to read. It must exist.
    filename: String,
}

#[derive(Schema)]
pub(crate) struct SensitiveContents {
    /// The contents as text, with `�` for whatever is not UTF-8.
    #[schema(sensitive)]
    content: String,
    /// The contents, in base64.
    #[schema(sensitive)]
    content_base64: String,
    #[schema(flatten)]
    checksums: Checksums,
}

impl DataSource for File {
    type Provider = Local;
    type Output = Contents;

    fn read(&mut self, cx: &Context<Local>) -> Result<Contents> {
        let bytes = read_existing_file(cx, &self.filename).map_err(|error| error.at(Self::FILENAME))?;
        Ok(Contents {
            content: String::from_utf8_lossy(&bytes).into_owned(),
            content_base64: BASE64_STANDARD.encode(&bytes),
            checksums: Checksums::of(&bytes),
        })
    }
}

impl DataSource for SensitiveFile {
    type Provider = Local;
    type Output = SensitiveContents;

    fn read(&mut self, cx: &Context<Local>) -> Result<SensitiveContents> {
        let mut file = File { filename: self.filename.clone() };
        let Contents { content, content_base64, checksums } = file.read(cx)?;
        Ok(SensitiveContents { content, content_base64, checksums })
    }
}

/// Reads the file at `path`, and fails if there is none.
pub(crate) fn read_existing_file(cx: &Context<Local>, path: &str) -> Result<Vec<u8>> {
    cx.files().read(path)?.ok_or_else(|| Error::new(format!("there is no file {path:?}")))
}
