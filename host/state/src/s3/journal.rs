//! The folder `<key>.journal/`, which holds one object for each line of the journal.

use bytes::Bytes;

use super::bucket::Bucket;
use crate::remote::JournalFolder;
use crate::store::StoreFuture;

pub(super) struct S3JournalFolder {
    bucket: Bucket,
    /// The start of every key in the folder. It ends in a slash.
    prefix: String,
}

impl S3JournalFolder {
    pub(super) fn new(state_key: &str, bucket: Bucket) -> Self {
        Self { bucket, prefix: format!("{state_key}.journal/") }
    }

    fn key(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}

impl JournalFolder for S3JournalFolder {
    fn location(&self) -> String {
        self.bucket.location()
    }

    fn list(&self) -> StoreFuture<'_, Vec<String>> {
        Box::pin(self.bucket.list("list the journal of", &self.prefix))
    }

    fn get<'a>(&'a self, name: &'a str) -> StoreFuture<'a, Option<Bytes>> {
        Box::pin(async {
            let object = self.bucket.get("read the journal of", &self.key(name)).await?;
            Ok(object.map(|object| object.response.body))
        })
    }

    fn put<'a>(&'a self, name: &'a str, line: Bytes) -> StoreFuture<'a, ()> {
        Box::pin(async { self.bucket.overwrite("write the journal of", &self.key(name), line).await })
    }

    fn delete<'a>(&'a self, name: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async {
            self.bucket.delete("trim the journal of", &self.key(name), None).await?;
            Ok(())
        })
    }
}
