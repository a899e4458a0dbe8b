//! Reads and writes Kafka's primitive types, in the classic encoding and in the compact one of "flexible" versions.
//!
//! The `kafka-protocol` crate allocates whatever length a response claims, which lets a broker abort the provider.
//! This module allocates only for bytes that have actually arrived.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

/// Encodes the fields of a request, in one version of its API.
pub(crate) struct Writer {
    pub(crate) version: i16,
    /// Whether lengths are compact, and structures end with tagged fields.
    pub(super) flexible: bool,
    bytes: Vec<u8>,
    /// Whether a string was too long for Kafka, which [`Self::finish`] reports.
    has_oversized_string: bool,
}

impl Writer {
    pub(super) fn new(version: i16) -> Self {
        Self { version, flexible: false, bytes: Vec::new(), has_oversized_string: false }
    }

    pub(super) fn finish(self) -> Result<Vec<u8>> {
        if self.has_oversized_string {
            return Err(Error::new("Kafka takes no text longer than 32767 bytes"));
        }
        Ok(self.bytes)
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

    /// Writes an unsigned integer seven bits at a time, starting with the lowest.
    fn varint(&mut self, mut value: usize) -> &mut Self {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.raw(&[value as u8])
    }

    /// Writes the length of what follows, or null for `None`. The classic encoding takes `classic_width` bytes.
    fn length(&mut self, length: Option<usize>, classic_width: usize) -> &mut Self {
        if self.flexible {
            return self.varint(length.map_or(0, |length| length + 1));
        }
        let bytes = length.map_or(-1, |length| length as i32).to_be_bytes();
        self.raw(&bytes[bytes.len() - classic_width..])
    }

    pub(super) fn string(&mut self, text: &str) -> &mut Self {
        if i16::try_from(text.len()).is_err() {
            self.has_oversized_string = true;
        }
        self.length(Some(text.len()), size_of::<i16>()).raw(text.as_bytes())
    }

    pub(super) fn nullable_string(&mut self, text: Option<&str>) -> &mut Self {
        match text {
            Some(text) => self.string(text),
            None => self.length(None, size_of::<i16>()),
        }
    }

    pub(super) fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.length(Some(bytes.len()), size_of::<i32>()).raw(bytes)
    }

    /// Starts an array of `length` items, or writes a null array for `None`.
    pub(super) fn array_length(&mut self, length: Option<usize>) -> &mut Self {
        self.length(length, size_of::<i32>())
    }

    pub(super) fn i32_array(&mut self, values: &[i32]) -> &mut Self {
        self.array_length(Some(values.len()));
        for value in values {
            self.i32(*value);
        }
        self
    }

    /// Writes an array with one structure for each of `items`.
    pub(super) fn array<T>(&mut self, items: &[T], write_fields: impl Fn(&mut Self, &T)) -> &mut Self {
        self.array_length(Some(items.len()));
        for item in items {
            write_fields(self, item);
            self.end_struct();
        }
        self
    }

    /// Writes an array that holds a single structure.
    pub(super) fn array_of_one(&mut self, write_fields: impl Fn(&mut Self)) -> &mut Self {
        self.array_length(Some(1));
        write_fields(self);
        self.end_struct()
    }

    /// Ends a structure, with no tagged fields.
    pub(super) fn end_struct(&mut self) -> &mut Self {
        if self.flexible { self.i8(0) } else { self }
    }
}

/// Decodes the fields of a response. Its errors complete the sentence "the answer is malformed: …".
pub(crate) struct Reader<'a> {
    pub(crate) version: i16,
    /// Whether lengths are compact, and structures end with tagged fields.
    pub(super) flexible: bool,
    pub(super) remaining: &'a [u8],
    /// How long the broker throttles this client. It is zero until that field has been read.
    pub(super) throttle_time: Duration,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        let Some((taken, remaining)) = self.remaining.split_at_checked(count) else {
            return Err(Error::new("it ends too early"));
        };
        self.remaining = remaining;
        Ok(taken)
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

    /// Reads an unsigned integer of at most five bytes, each of which holds seven bits.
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

    /// Reads the length of what follows, or `None` for null. `read_classic` reads it in the classic encoding.
    fn length(&mut self, read_classic: fn(&mut Self) -> Result<i32>) -> Result<Option<usize>> {
        if self.flexible {
            // A compact length is one more than the real length, and 0 stands for null.
            return Ok(self.varint()?.checked_sub(1));
        }
        Ok(usize::try_from(read_classic(self)?).ok())
    }

    pub(super) fn nullable_string(&mut self) -> Result<Option<&'a str>> {
        let Some(length) = self.length(|reader| reader.i16().map(i32::from))? else {
            return Ok(None);
        };
        Ok(Some(str::from_utf8(self.take(length)?)?))
    }

    pub(super) fn string(&mut self) -> Result<&'a str> {
        self.nullable_string()?.ok_or_else(|| Error::new("a text is missing"))
    }

    pub(super) fn bytes(&mut self) -> Result<&'a [u8]> {
        let length = self.length(Self::i32)?;
        self.take(length.unwrap_or(0))
    }

    fn array_length(&mut self) -> Result<usize> {
        self.length(Self::i32)?.ok_or_else(|| Error::new("a list is missing"))
    }

    pub(super) fn i32_array(&mut self) -> Result<Vec<i32>> {
        let length = self.array_length()?;
        (0..length).map(|_| self.i32()).collect()
    }

    /// Reads an array of structures.
    pub(super) fn array<T>(&mut self, mut read_fields: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let length = self.array_length()?;
        let mut items = Vec::new();
        for _ in 0..length {
            items.push(read_fields(self)?);
            self.end_struct()?;
        }
        Ok(items)
    }

    /// Reads the length of an array, which must hold a single structure because the request did.
    pub(super) fn expect_array_of_one(&mut self) -> Result<()> {
        if self.array_length()? != 1 {
            return Err(Error::new("it does not have exactly one result"));
        }
        Ok(())
    }

    /// Reads the name of what the response is about, which must be the `name` that the request gave.
    pub(super) fn expect_name(&mut self, name: &str) -> Result<()> {
        if self.string()? != name {
            return Err(Error::new("it is about something else"));
        }
        Ok(())
    }

    /// Ends a structure, skipping its tagged fields.
    pub(super) fn end_struct(&mut self) -> Result<()> {
        if !self.flexible {
            return Ok(());
        }
        let tagged_field_count = self.varint()?;
        for _ in 0..tagged_field_count {
            let _tag = self.varint()?;
            let size = self.varint()?;
            self.take(size)?;
        }
        Ok(())
    }
}
