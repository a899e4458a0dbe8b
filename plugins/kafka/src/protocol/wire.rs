//! Kafka's primitive types, in the classic encoding and in the compact one of "flexible" versions.
//!
//! The `kafka-protocol` crate allocates whatever length an answer claims, which lets a broker abort
//! the guest. Here a length counts only as far as the bytes that follow bear it out.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

/// The fields of a request, in one version of its API.
pub(crate) struct Writer {
    pub(crate) version: i16,
    pub(super) flexible: bool,
    bytes: Vec<u8>,
    too_long: bool,
}

impl Writer {
    pub(super) fn new(version: i16) -> Self {
        Self { version, flexible: false, bytes: Vec::new(), too_long: false }
    }

    pub(super) fn finish(self) -> Result<Vec<u8>> {
        if self.too_long { Err(Error::new("Kafka takes no text longer than 32767 bytes")) } else { Ok(self.bytes) }
    }

    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend(bytes);
        self
    }

    pub(super) fn i8(&mut self, value: i8) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn i16(&mut self, value: i16) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn i32(&mut self, value: i32) -> &mut Self {
        self.raw(&value.to_be_bytes())
    }

    pub(super) fn bool(&mut self, value: bool) -> &mut Self {
        self.i8(value.into())
    }

    /// The length of what follows, or null. A classic one takes `width` bytes.
    fn length(&mut self, length: Option<usize>, width: usize) -> &mut Self {
        if !self.flexible {
            return self.raw(&length.map_or(-1, |length| length as i32).to_be_bytes()[4 - width..]);
        }
        let mut rest = length.map_or(0, |length| length + 1);
        while rest >= 0x80 {
            self.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.raw(&[rest as u8])
    }

    pub(super) fn text(&mut self, text: &str) -> &mut Self {
        self.optional_text(Some(text))
    }

    pub(super) fn optional_text(&mut self, text: Option<&str>) -> &mut Self {
        self.too_long |= text.is_some_and(|text| i16::try_from(text.len()).is_err());
        self.length(text.map(str::len), 2).raw(text.unwrap_or_default().as_bytes())
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.length(Some(bytes.len()), 4).raw(bytes)
    }

    /// Starts an array of this many items, or a null one.
    pub(super) fn count(&mut self, count: Option<usize>) -> &mut Self {
        self.length(count, 4)
    }

    /// An array of structures.
    pub(super) fn each<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) -> &mut Self {
        self.count(Some(items.len()));
        for item in items {
            write(self, item);
            self.end();
        }
        self
    }

    /// An array of one structure.
    pub(super) fn one(&mut self, write: impl Fn(&mut Self)) -> &mut Self {
        self.each(&[()], |out, ()| write(out))
    }

    /// Ends a structure, with no tagged fields.
    pub(super) fn end(&mut self) -> &mut Self {
        if self.flexible { self.i8(0) } else { self }
    }
}

/// What is left of an answer. Its errors complete the sentence "the answer is malformed: …".
pub(crate) struct Reader<'a> {
    pub(crate) version: i16,
    pub(super) flexible: bool,
    pub(super) rest: &'a [u8],
    /// For how long the broker throttles this client, once that field has been read.
    pub(super) throttle_time: Duration,
}

impl<'a> Reader<'a> {
    pub(super) fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let (taken, rest) = self.rest.split_at_checked(count).ok_or_else(|| Error::new("it ends too early"))?;
        self.rest = rest;
        Ok(taken)
    }

    /// Passes over a field of `width` bytes that came with `version`.
    pub(super) fn skip_since(&mut self, version: i16, width: usize) -> Result<()> {
        self.take(if self.version >= version { width } else { 0 }).map(drop)
    }

    pub(super) fn i8(&mut self) -> Result<i8> {
        Ok(i8::from_be_bytes(self.take(1)?.try_into()?))
    }

    pub(super) fn i16(&mut self) -> Result<i16> {
        Ok(i16::from_be_bytes(self.take(2)?.try_into()?))
    }

    pub(super) fn i32(&mut self) -> Result<i32> {
        Ok(i32::from_be_bytes(self.take(4)?.try_into()?))
    }

    pub(super) fn i64(&mut self) -> Result<i64> {
        Ok(i64::from_be_bytes(self.take(8)?.try_into()?))
    }

    fn varint(&mut self) -> Result<usize> {
        let mut value = 0;
        for shift in (0..35).step_by(7) {
            let byte = self.i8()?.cast_unsigned();
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value.try_into()?);
            }
        }
        Err(Error::new("a number in it never ends"))
    }

    fn length(&mut self, classic: fn(&mut Self) -> Result<i32>) -> Result<Option<usize>> {
        if self.flexible { Ok(self.varint()?.checked_sub(1)) } else { Ok(classic(self)?.try_into().ok()) }
    }

    pub(super) fn optional_text(&mut self) -> Result<Option<&'a str>> {
        let length = self.length(|answer| answer.i16().map(i32::from))?;
        length.map(|length| Ok(str::from_utf8(self.take(length)?)?)).transpose()
    }

    pub(super) fn text(&mut self) -> Result<&'a str> {
        self.optional_text()?.ok_or_else(|| Error::new("a text is missing"))
    }

    pub(super) fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.length(Self::i32)?;
        self.take(length.unwrap_or(0))
    }

    fn count(&mut self) -> Result<usize> {
        self.length(Self::i32)?.ok_or_else(|| Error::new("a list is missing"))
    }

    pub(super) fn numbers(&mut self) -> Result<Vec<i32>> {
        (0..self.count()?).map(|_| self.i32()).collect()
    }

    /// An array of structures.
    pub(super) fn each<T>(&mut self, mut read: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        (0..self.count()?).map(|_| read(self).and_then(|item| self.end().map(|()| item))).collect()
    }

    /// Enters an array that must hold one structure, as the request did.
    pub(super) fn only(&mut self) -> Result<&mut Self> {
        if self.count()? == 1 { Ok(self) } else { Err(Error::new("it does not have exactly one result")) }
    }

    /// Reads the name of what the answer is about, which must be what was asked about.
    pub(super) fn about(&mut self, name: &str) -> Result<&mut Self> {
        if self.text()? == name { Ok(self) } else { Err(Error::new("it is about something else")) }
    }

    /// Ends a structure, passing over its tagged fields.
    pub(super) fn end(&mut self) -> Result<()> {
        for _ in 0..if self.flexible { self.varint()? } else { 0 } {
            let (_tag, size) = (self.varint()?, self.varint()?);
            self.take(size)?;
        }
        Ok(())
    }
}
