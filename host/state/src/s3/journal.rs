//! The folder `<key>.journal/`, which holds the journal's lines.

use bytes::Bytes;

use super::bucket::{Bucket, Expect, Put};
use crate::remote::JournalFolder;
use crate::store::Pending;

pub(super) struct Folder {
    bucket: Bucket,
    path: String,
}

impl Folder {
    pub(super) fn beside(key: &str, bucket: Bucket) -> Self {
        Self { bucket, path: format!("{key}.journal/") }
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.path)
    }
}

impl JournalFolder for Folder {
    fn location(&self) -> String {
        self.bucket.api.location.clone()
    }

    fn list(&self) -> Pending<'_, Vec<String>> {
        Box::pin(self.bucket.list("list the journal of", &self.path))
    }

    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        Box::pin(async {
            Ok(self.bucket.get("read the journal of", &self.key(name)).await?.map(|it| it.response.body))
        })
    }

    fn put<'a>(&'a self, name: &'a str, line: Bytes) -> Pending<'a, ()> {
        Box::pin(async {
            match self.bucket.put("write the journal of", &self.key(name), line, &Expect::Anything).await? {
                Put::Stored(_) => Ok(()),
                Put::Conflict(error) => Err(error),
            }
        })
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        Box::pin(async { self.bucket.delete("trim the journal of", &self.key(name), None).await.map(drop) })
    }
}
