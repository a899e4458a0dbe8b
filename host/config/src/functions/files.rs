//! Functions on files and paths.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use md5::Md5;
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::encodings::{base64_value, hex_value};
use super::file_access::{clean_path, expand_home, read_error};
use super::{Args, Function, FunctionResult, Kind, string_value};
use crate::limits::MAX_STRING_BYTES;

const HASH_BUFFER_BYTES: usize = 64 << 10;

/// The parameters of every function in this file.
const PATH: &[Kind] = &[Kind::String];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("abspath", PATH, Kind::String, abspath),
    Function::new("basename", PATH, Kind::String, basename),
    Function::new("dirname", PATH, Kind::String, dirname),
    Function::new("file", PATH, Kind::String, file),
    Function::new("filebase64", PATH, Kind::String, filebase64),
    Function::new("filebase64sha256", PATH, Kind::String, |args| base64_value(file_digest::<Sha256>(args)?)),
    Function::new("filebase64sha512", PATH, Kind::String, |args| base64_value(file_digest::<Sha512>(args)?)),
    Function::new("fileexists", PATH, Kind::Bool, fileexists),
    Function::new("filemd5", PATH, Kind::String, |args| hex_value(file_digest::<Md5>(args)?)),
    Function::new("filesha1", PATH, Kind::String, |args| hex_value(file_digest::<Sha1>(args)?)),
    Function::new("filesha256", PATH, Kind::String, |args| hex_value(file_digest::<Sha256>(args)?)),
    Function::new("filesha512", PATH, Kind::String, |args| hex_value(file_digest::<Sha512>(args)?)),
    Function::new("pathexpand", PATH, Kind::String, pathexpand),
];

fn abspath(args: &Args) -> FunctionResult {
    let path = args.string(0);
    let joined = Path::new(".").join(&args.files.root).join(path);
    let absolute = std::path::absolute(joined).map_err(|error| read_error(&error, path))?;
    string_value(clean_path(&absolute).to_string_lossy())
}

fn basename(args: &Args) -> FunctionResult {
    let path = args.string(0);
    match path.rsplit('/').find(|segment| !segment.is_empty()) {
        Some(last_segment) => string_value(last_segment),
        None if path.is_empty() => string_value("."),
        None => string_value("/"),
    }
}

fn dirname(args: &Args) -> FunctionResult {
    let path = args.string(0);
    let directory = match path.rfind('/') {
        Some(last_slash) => &path[..=last_slash],
        None => "",
    };
    string_value(clean_path(directory.as_ref()).to_string_lossy())
}

fn file(args: &Args) -> FunctionResult {
    string_value(args.files.read_text(args.string(0), MAX_STRING_BYTES)?)
}

fn filebase64(args: &Args) -> FunctionResult {
    base64_value(args.files.read_bytes(args.string(0), MAX_STRING_BYTES)?)
}

fn fileexists(args: &Args) -> FunctionResult {
    Ok(args.files.find_file(args.string(0))?.is_some().into())
}

fn pathexpand(args: &Args) -> FunctionResult {
    string_value(expand_home(args.string(0))?.to_string_lossy())
}

/// Returns the hash of the file that the first argument names.
fn file_digest<D: Digest>(args: &Args) -> FunctionResult<Vec<u8>> {
    let path = args.string(0);
    let file = args.files.require_file(path)?;
    hash_file::<D>(&file).map_err(|error| read_error(&error, path))
}

/// Hashes a file of any size without holding it in memory.
fn hash_file<D: Digest>(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut hasher = D::new();
    let mut buffer = vec![0; HASH_BUFFER_BYTES];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hasher.finalize().to_vec()),
            length => hasher.update(&buffer[..length]),
        }
    }
}
