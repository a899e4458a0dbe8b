//! Functions that compress and decompress with gzip.

use std::io::{self, Read, Write};

use flate2::bufread::MultiGzDecoder;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use super::encodings::{base64_value, decode_base64_argument, utf8_value};
use super::{Args, Function, FunctionError, FunctionResult, Kind};
use crate::limits;

/// A gzip header for deflated data that has no name or time, and comes from an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// The empty deflate block that a flush writes. Terraform ends its data with this block, and then with [`FINAL_BLOCK`].
const FLUSH_BLOCK: [u8; 5] = [0, 0, 0, 0xff, 0xff];
/// An empty deflate block that is marked as the last.
const FINAL_BLOCK: [u8; 5] = [1, 0, 0, 0xff, 0xff];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("base64gunzip", &[Kind::String], Kind::String, base64gunzip),
    Function::new("base64gzip", &[Kind::String], Kind::String, base64gzip),
];

/// Compresses a string. The gzip framing is written here, so that a short text gives the same bytes as in Terraform.
fn base64gzip(args: &Args) -> FunctionResult {
    let uncompressed = args.string(0).as_bytes();
    let deflated = deflate_and_flush(uncompressed)
        .map_err(|error| FunctionError::new(format!("cannot compress the text: {error}")))?;
    let mut crc = Crc::new();
    crc.update(uncompressed);
    let checksum = crc.sum().to_le_bytes();
    let length = crc.amount().to_le_bytes();
    base64_value([HEADER.as_slice(), &deflated, &FINAL_BLOCK, &checksum, &length].concat())
}

/// Returns all deflate blocks except the final one.
fn deflate_and_flush(uncompressed: &[u8]) -> io::Result<Vec<u8>> {
    if uncompressed.is_empty() {
        return Ok(FLUSH_BLOCK.to_vec());
    }
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(uncompressed)?;
    encoder.flush_finish()
}

/// Decompresses a string. Several gzip members in a row make one text.
fn base64gunzip(args: &Args) -> FunctionResult {
    let compressed = decode_base64_argument(args)?;
    let mut decoder = MultiGzDecoder::new(compressed.as_slice()).take(limits::MAX_STRING_BYTES as u64 + 1);
    let mut uncompressed = Vec::new();
    if decoder.read_to_end(&mut uncompressed).is_err() {
        return Err(FunctionError::new("the bytes are not valid gzip").at_argument(0));
    }
    limits::check_string_bytes(uncompressed.len())?;
    utf8_value(uncompressed)
}
