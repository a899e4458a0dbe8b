//! What the backends that speak HTTP have in common: a client, a lease, and a journal of objects.

mod client;
mod lease;
mod segments;

pub(crate) use client::{Client, Repeat, Request, Response, UNLOCK, content_md5};
pub(crate) use lease::{Lease, Moment, lease_length};
pub(crate) use segments::{JournalFolder, Segments, read_journal};
