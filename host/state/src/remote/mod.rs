//! The code that the backends which speak HTTP share: a client, and a journal that is stored as separate objects.

mod client;
mod object_journal;

pub(crate) use client::{Client, Request, Response, Retry, UNLOCK_ACTION, content_md5};
pub(crate) use object_journal::{JournalFolder, JournalWriter, read_journal};
