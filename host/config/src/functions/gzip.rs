//! Functions that compress, with gzip's framing around miniz_oxide's deflate.

use miniz_oxide::deflate::core::{CompressorOxide, TDEFLFlush, compress_to_output, create_comp_flags_from_zip_params};
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};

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

fn gzip(args: &Args) -> Answer {
    let (plain, mut packed) = (args.text(0).as_bytes(), HEADER.to_vec());
    let mut compressor = CompressorOxide::new(create_comp_flags_from_zip_params(6, -15, 0));
    if plain.is_empty() {
        packed.extend(FLUSH);
    } else {
        compress_to_output(&mut compressor, plain, TDEFLFlush::Sync, |bytes| {
            packed.extend(bytes);
            true
        });
    }
    base64([&packed[..], &END, &trailer(plain)].concat())
}

fn trailer(plain: &[u8]) -> Vec<u8> {
    [crc32fast::hash(plain), plain.len() as u32].map(u32::to_le_bytes).concat()
}

/// Several members in a row make one text.
fn gunzip(args: &Args) -> Answer {
    let invalid = || Fault::new("the bytes are not valid gzip").of(0);
    let (packed, mut plain, mut buffer) = (base64_bytes(args)?, Vec::new(), vec![0; 64 << 10]);
    let mut rest = &packed[..];
    loop {
        rest = after_header(rest).ok_or_else(invalid)?;
        let (start, mut state) = (plain.len(), InflateState::new_boxed(DataFormat::Raw));
        loop {
            let step = inflate(&mut state, rest, &mut buffer, MZFlush::None);
            rest = &rest[step.bytes_consumed..];
            plain.extend(&buffer[..step.bytes_written]);
            limits::string(plain.len())?;
            match step.status {
                Ok(MZStatus::StreamEnd) => break,
                Ok(_) if step.bytes_consumed + step.bytes_written > 0 => {}
                _ => return Err(invalid()),
            }
        }
        rest = rest.strip_prefix(&trailer(&plain[start..])[..]).ok_or_else(invalid)?;
        if rest.is_empty() {
            return utf8(plain);
        }
    }
}

fn after_header(bytes: &[u8]) -> Option<&[u8]> {
    let [checksum, extra, name, comment] = [2, 4, 8, 16];
    let (header, mut rest) = bytes.split_at_checked(HEADER.len()).filter(|(header, _)| header[..3] == HEADER[..3])?;
    let has = |flag: &u8| header[3] & flag != 0;
    if has(&extra) {
        let (length, after) = rest.split_first_chunk()?;
        rest = after.get(u16::from_le_bytes(*length).into()..)?;
    }
    for _ in [name, comment].into_iter().filter(has) {
        rest = &rest[rest.iter().position(|byte| *byte == 0)? + 1..];
    }
    rest.get(if has(&checksum) { 2 } else { 0 }..)
}
