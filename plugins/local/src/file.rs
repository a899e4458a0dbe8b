//! The resources `local_file` and `local_sensitive_file`.
//!
//! Neither can be updated in place. A file whose contents have changed counts as gone, so that the
//! next apply writes it again. The host says in the plan when a create will overwrite a file.

use base64::prelude::*;
use bulkhead_sdk::prelude::*;

use crate::Local;
use crate::checksums::Checksums;
use crate::data::read_existing_file;

/// The permission bits of everyone but a file's owner.
const GROUP_AND_OTHERS: u32 = 0o077;

/// A file with the given contents.
#[derive(Schema)]
#[schema(exactly_one_of(content, sensitive_content, content_base64, source))]
#[schema(key_path(filename), key_space = "local_file", disposable)]
pub(crate) struct File {
    /// Where to write the file. Missing directories are created.
    filename: String,
    /// The contents, as text.
    content: Option<String>,
    /// The contents, as text that is hidden from output.
    #[schema(sensitive, deprecated = "use a `local_sensitive_file`")]
    sensitive_content: Option<String>,
    /// The contents, in base64.
    #[schema(pattern = r"^[A-Za-z0-9+/\r\n]*[=\r\n]*$")]
    content_base64: Option<String>,
    /// A file to copy the contents from.
    source: Option<String>,
    /// The mode of the file, in octal, before the umask. With the default, only the owner can read sensitive contents.
    #[schema(default = "0777", pattern = "^0?[0-7]{3}$")]
    file_permission: String,
    /// The mode of the directories that are created, in octal, before the umask.
    #[schema(default = "0777", pattern = "^0?[0-7]{3}$")]
    directory_permission: String,
}

/// A file whose contents are hidden from output, and by default from other users.
#[derive(Schema)]
#[schema(exactly_one_of(content, content_base64, source))]
#[schema(key_path(filename), key_space = "local_file", disposable)]
pub(crate) struct SensitiveFile {
    /// Where to write the file. Missing directories are created.
    filename: String,
    /// The contents, as text.
    #[schema(sensitive)]
    content: Option<String>,
    /// The contents, in base64.
    #[schema(sensitive, pattern = r"^[A-Za-z0-9+/\r\n]*[=\r\n]*$")]
    content_base64: Option<String>,
    /// A file to copy the contents from.
    source: Option<String>,
    /// The mode of the file, in octal, before the umask.
    #[schema(default = "0700", pattern = "^0?[0-7]{3}$")]
    file_permission: String,
    /// The mode of the directories that are created, in octal, before the umask.
    #[schema(default = "0700", pattern = "^0?[0-7]{3}$")]
    directory_permission: String,
}

/// Implements `Resource` for a type that has the methods `text_content`, `is_private` and `file_mode`. The two resource
/// types differ only in those methods and in their schemas.
macro_rules! impl_file_resource {
    ($resource:ty) => {
        impl Resource for $resource {
            type Provider = Local;
            type Output = Checksums;

            fn create(&mut self, cx: &Context<Local>) -> Result<Checksums> {
                let contents = if let Some(encoded) = &self.content_base64 {
                    decode_base64(encoded).map_err(|error| error.at(Self::CONTENT_BASE64))?
                } else if let Some(source) = &self.source {
                    read_existing_file(cx, source).map_err(|error| error.at(Self::SOURCE))?
                } else {
                    self.text_content().unwrap_or_default().as_bytes().to_vec()
                };
                let checksums = Checksums::of(&contents);
                // After a crash, this record makes the file count as created if it has these contents.
                cx.checkpoint(Stage::Intended, self, &checksums);
                let file_mode = self.file_mode(cx)?;
                write_file(cx, &self.filename, &contents, file_mode, &self.directory_permission)
                    .map_err(|error| error.at(Self::FILENAME).rejected())?;
                Ok(checksums)
            }

            fn read(self, cx: &Context<Local>, checksums: Checksums) -> Result<Option<(Self, Checksums)>> {
                let contents = cx.files().read(&self.filename).map_err(|error| error.at(Self::FILENAME))?;
                let Some(contents) = contents else { return Ok(None) };
                let Some(checksums) = checksums.refresh(&contents) else { return Ok(None) };
                // A private file that has been opened up to other users also counts as gone.
                if let Ok(allowed_mode) = self.file_mode(cx)
                    && self.is_private(cx)
                    && is_exposed(cx, &self.filename, allowed_mode)?
                {
                    return Ok(None);
                }
                Ok(Some((self, checksums)))
            }

            fn delete(&self, cx: &Context<Local>, checksums: &Checksums) -> Result<()> {
                let contents = cx.files().read(&self.filename).map_err(|error| error.at(Self::FILENAME))?;
                if contents.is_some_and(|contents| !checksums.matches(&contents)) {
                    let error = Self::FILENAME.error("the file was changed after it was last read");
                    return Err(error.hint("it was not deleted: plan again to see the change"));
                }
                cx.files().remove(&self.filename)
            }
        }
    };
}

impl_file_resource!(File);
impl_file_resource!(SensitiveFile);

impl File {
    /// Returns the contents, if the configuration gives them as text.
    fn text_content(&self) -> Option<&str> {
        self.content.as_deref().or(self.sensitive_content.as_deref())
    }

    /// Returns whether the file must be kept from other users, because its contents are sensitive and
    /// `file_permission` has its default value.
    fn is_private(&self, cx: &Context<Local>) -> bool {
        let has_secret =
            self.sensitive_content.is_some() || cx.is_sensitive(Self::CONTENT) || cx.is_sensitive(Self::CONTENT_BASE64);
        has_secret && self.file_permission == "0777"
    }

    /// Returns the mode to create the file with.
    fn file_mode(&self, cx: &Context<Local>) -> Result<u32> {
        let mode = parse_mode(&self.file_permission)?;
        Ok(if self.is_private(cx) { mode & !GROUP_AND_OTHERS } else { mode })
    }
}

impl SensitiveFile {
    /// Returns the contents, if the configuration gives them as text.
    fn text_content(&self) -> Option<&str> {
        self.content.as_deref()
    }

    /// Returns `true`, because other users must never have more access than `file_permission` gives them.
    fn is_private(&self, _: &Context<Local>) -> bool {
        true
    }

    /// Returns the mode to create the file with.
    fn file_mode(&self, _: &Context<Local>) -> Result<u32> {
        parse_mode(&self.file_permission)
    }
}

fn parse_mode(octal: &str) -> Result<u32> {
    Ok(u32::from_str_radix(octal, 8)?)
}

/// Returns whether other users have more access to the file at `path` than `allowed_mode` gives them.
fn is_exposed(cx: &Context<Local>, path: &str, allowed_mode: u32) -> Result<bool> {
    let Some(metadata) = cx.files().inspect(path)? else { return Ok(false) };
    let excess_permissions = metadata.mode & GROUP_AND_OTHERS & !allowed_mode;
    Ok(excess_permissions != 0)
}

/// Decodes base64. Line breaks are allowed, because the `base64` command writes them.
fn decode_base64(encoded: &str) -> Result<Vec<u8>> {
    BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).map_err(|_| Error::new("this is not valid base64"))
}

/// Writes a file. If its directory turns out to be missing, creates the directory and writes the file again.
fn write_file(
    cx: &Context<Local>,
    path: &str,
    contents: &[u8],
    file_mode: u32,
    directory_permission: &str,
) -> Result<()> {
    let files = cx.files();
    let result = files.write(path, contents, file_mode);
    if let Err(error) = &result
        && error.code() == Some("not-found")
        && let Some((directory, _)) = path.rsplit_once('/')
    {
        files.create_directories(directory, parse_mode(directory_permission)?)?;
        return files.write(path, contents, file_mode);
    }
    result
}

#[cfg(test)]
mod tests {
    use bulkhead_sdk::testing::{Action, Host, json};

    use super::*;

    fn host() -> Host<Local> {
        Host::new(json!({}))
    }

    #[test]
    fn directories_are_made_only_when_they_are_missing() -> Result<()> {
        let host = host();
        host.create::<SensitiveFile>(json!({ "filename": "keys/a", "content_base64": "aGVs\nbG8=\n" }))?;
        assert_eq!(host.take_steps(), ["checkpoint intended", "write keys/a", "mkdir keys", "write keys/a"]);
        assert_eq!(host.file("keys/a").as_deref(), Some("hello"));
        assert_eq!([host.file_mode("keys"), host.file_mode("keys/a")], [Some(0o700); 2]);

        host.create::<File>(json!({ "filename": "keys/b", "source": "keys/a" }))?;
        assert_eq!(host.take_steps(), ["read keys/a", "checkpoint intended", "write keys/b"]);
        Ok(())
    }

    #[test]
    fn an_edited_file_is_gone_but_an_unreadable_one_is_not() -> Result<()> {
        let (host, config) = (host(), json!({ "filename": "motd", "content": "hello" }));
        let file = host.create::<File>(config.clone())?;
        assert_eq!(file["id"], "aaf4c61ddcc5e8a2dabede0f3b482cd9aea9434d");
        assert_eq!(host.plan(&host.read(&file)?.unwrap(), config)?.action(), Action::None);

        host.fail("read motd", "io");
        assert_eq!(host.read(&file).unwrap_err().attribute().as_deref(), Some("filename"));
        host.put_file("motd", "edited");
        assert_eq!(host.read(&file)?, None);
        Ok(())
    }

    #[test]
    fn a_failed_write_leaves_nothing_on_record() {
        let host = host();
        host.fail("write", "denied");
        assert!(host.create::<File>(json!({ "filename": "motd", "content": "" })).is_err());
        assert_eq!(host.last_checkpoint::<File>(), None);
    }
}
