//! Functions that compress.

use std::io::{self, Read, Write};

use flate2::bufread::MultiGzDecoder;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};

use super::Sort::Text;
use super::encodings::{base64, base64_bytes, utf8};
use super::{Answer, Args, Fault, Function, function};
use crate::limits;

/// Deflate, with no name or time, from an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
/// An empty block, and an empty last one. Terraform ends with both.
const FLUSH: [u8; 5] = [0, 0, 0, 0xff, 0xff];
const END: [u8; 5] = [1, 0, 0, 0xff, 0xff];

pub(super) const FUNCTIONS: &[Function] =
    &[function("base64gunzip", &[Text], Text, gunzip), function("base64gzip", &[Text], Text, gzip)];

/// The framing is our own, so that short texts come out as Terraform's do, byte for byte.
fn gzip(args: &Args) -> Answer {
    let plain = args.text(0).as_bytes();
    let deflated = deflate(plain).map_err(|error| Fault::new(format!("cannot compress the text: {error}")))?;
    let mut crc = Crc::new();
    crc.update(plain);
    base64([&HEADER[..], &deflated, &END, &crc.sum().to_le_bytes(), &crc.amount().to_le_bytes()].concat())
}

/// All blocks but the last one.
fn deflate(plain: &[u8]) -> io::Result<Vec<u8>> {
    if plain.is_empty() {
        return Ok(FLUSH.to_vec());
    }
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(plain)?;
    encoder.flush_finish()
}

/// Several members in a row make one text.
fn gunzip(args: &Args) -> Answer {
    let (packed, mut plain) = (base64_bytes(args)?, Vec::new());
    let mut decoder = MultiGzDecoder::new(&packed[..]).take(limits::STRING_BYTES as u64 + 1);
    decoder.read_to_end(&mut plain).map_err(|_| Fault::new("the bytes are not valid gzip").of(0))?;
    limits::string(plain.len())?;
    utf8(plain)
}
