//! Packs a provider's package as a zip archive, which is the form that a server offers it in.

use std::io::{Cursor, Write};

use bulkhead_model::Diagnostic;
use zip::result::ZipResult;
use zip::write::SimpleFileOptions;
use zip::{DateTime, ZipArchive, ZipWriter};

use super::package::{COMPONENT, Package, read_own_program};

/// Makes archives. Equal packages give equal bytes, so that making one again changes nobody's lock file.
pub struct Archiver {
    /// An archive of this program alone, so that it is compressed only once.
    program: ZipArchive<Cursor<Vec<u8>>>,
}

impl Archiver {
    /// Reads and compresses this program.
    pub fn new() -> Result<Self, Diagnostic> {
        let program = read_own_program()?;
        let compress = || {
            let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
            writer.start_file("program", file_options(0o755))?;
            writer.write_all(&program)?;
            writer.finish_into_readable()
        };
        Ok(Self { program: compress().map_err(archive_error)? })
    }

    /// Returns the archive of `package`.
    pub fn pack(&mut self, package: &Package) -> Result<Vec<u8>, Diagnostic> {
        self.write(package).map_err(archive_error)
    }

    fn write(&mut self, package: &Package) -> ZipResult<Vec<u8>> {
        let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
        writer.raw_copy_file_rename(self.program.by_index_raw(0)?, package.program_file_name())?;
        if let Some(component) = &package.component {
            writer.start_file(COMPONENT, file_options(0o644))?;
            writer.write_all(component)?;
        }
        Ok(writer.finish()?.into_inner())
    }
}

fn file_options(mode: u32) -> SimpleFileOptions {
    SimpleFileOptions::default().last_modified_time(DateTime::default()).unix_permissions(mode)
}

fn archive_error(error: zip::result::ZipError) -> Diagnostic {
    Diagnostic::error(format!("cannot make a zip archive: {error}"))
}
