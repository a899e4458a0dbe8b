//! Reads one object from the API: to refresh it, to check that its id is free, and to confirm a write.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use super::{Object, ObjectOutput, ReadSearch, parse_data};
use crate::absence::{check_not_found_is_from_api, is_from_api, is_not_found};
use crate::api::{Api, Document};
use crate::paths::with_query;

/// The pauses, in milliseconds, before each read of an object that was just written.
const READ_AFTER_WRITE_PAUSES: [u64; 6] = [0, 100, 200, 500, 1000, 2000];
/// How long the objects of a collection are assumed to be readable, once one of them has been read.
const READABLE_FOR: Duration = Duration::from_secs(300);
/// The private state of an object that was created, but has never been found where it is to be read.
pub(super) const NEVER_SEEN: &[u8] = br#"{"never_seen":"dHJ1ZQ=="}"#;

impl Object {
    /// Returns the object with this id, or `None` if the API itself says that there is none.
    pub(crate) fn fetch(&self, api: &Api, id: &str) -> Result<Option<Document>> {
        match self.read_once(api, id)? {
            ReadResult::UnconfirmedAbsent(response) => {
                check_not_found_is_from_api(api, &with_query(&self.path, self.query_string.as_deref()), id, &response)?;
                // A gateway may have recovered between the two requests, so the object is read again.
                Ok(self.read_once(api, id)?.found())
            }
            result => Ok(result.found()),
        }
    }

    /// Reads the object once, by searching the listing if `read_search` is set, and by its path otherwise.
    fn read_once(&self, api: &Api, id: &str) -> Result<ReadResult> {
        if let Some(ReadSearch { search, .. }) = &self.read_search {
            let path = with_query(&self.path, self.query_string.as_deref());
            let found = search.find(api, &path, &search.search_value.replace("{id}", id))?;
            return Ok(match found {
                Some(object) => ReadResult::Found(object.into()),
                None => ReadResult::Absent,
            });
        }
        let method = self.read_method.as_ref().unwrap_or(&api.cx.read_method);
        let path = self.request_path(self.read_path.as_ref(), id)?;
        let response = api.read(method, &path, self.read_data.as_deref())?;
        if !is_not_found(&response) {
            return api.document(&response.success()?).map(ReadResult::Found);
        }
        Ok(if is_from_api(api, &path, &response) {
            ReadResult::Absent
        } else {
            ReadResult::UnconfirmedAbsent(response)
        })
    }

    /// Marks a new object as [`NEVER_SEEN`] if it is not where it will be read. Each plan would otherwise treat it as
    /// deleted, and create another. Once one object has been read, the check is skipped for others of its collection.
    /// Ids that need escaping in a path are checked separately from those that do not.
    pub(super) fn check_readable(&self, api: &Api, output: &ObjectOutput) {
        let cx = api.cx;
        let is_plain = http::segment(&output.id).is_ok_and(|escaped| escaped == output.id);
        let collection = format!("readable {} {:?} {is_plain}", self.path, self.read_path);
        if cx.recall::<()>(&collection).is_some() {
            return;
        }
        cx.checkpoint(Stage::Complete, self, output);
        match self.read_once(api, &output.id) {
            Ok(ReadResult::Found(_)) => {
                // If this cannot be cached, the check is only repeated for the next object.
                let _ = cx.remember(&collection, READABLE_FOR, &());
            }
            Ok(_) => cx.set_private(NEVER_SEEN.to_vec()),
            // The next plan will say what is wrong with reading it.
            Err(_) => {}
        }
    }

    /// Reads a new object. If that fails, this warns and returns `data` instead, because an error would taint the
    /// object, and the next apply would replace it.
    pub(super) fn read_back(&self, api: &Api, id: &str) -> Result<Document> {
        let error = match self.read_after_write(api, id) {
            Ok(document) => return Ok(document),
            Err(error) => error,
        };
        let warning = Error::new("the object was created, but could not be read back").detail(error.to_string());
        api.cx.warn(warning.hint("if the next plan cannot read it either, check `read_path`"));
        api.cx.set_private(NEVER_SEEN.to_vec());
        Ok(parse_data(&self.data)?.into())
    }

    /// Reads an object that was just written, which the API may not show at once.
    pub(super) fn read_after_write(&self, api: &Api, id: &str) -> Result<Document> {
        for pause in READ_AFTER_WRITE_PAUSES {
            api.cx.sleep(Duration::from_millis(pause));
            if let Some(document) = self.read_once(api, id)?.found() {
                return Ok(document);
            }
        }
        Err(Error::new(format!("the API accepted the object {id:?}, but does not show it")).hint("check `read_path`"))
    }

    /// Returns whether the API says that no object has this id. `false` means that something may be there, and that
    /// the create may overwrite it. This fails if an object that must not be overwritten has the id, or may have it.
    ///
    /// A page of settings that always exists, at a `read_path` with no id in it, is meant to be overwritten.
    pub(super) fn is_free(&self, api: &Api, id: &str) -> Result<bool> {
        let may_overwrite = api.cx.overwrite_existing;
        let otherwise = "to write over whatever is there, set the provider's `overwrite_existing`";
        let found = match self.read_once(api, id) {
            Ok(ReadResult::Found(found)) => found.json,
            // If a gateway gave this answer, it will reject the create as well.
            Ok(ReadResult::Absent | ReadResult::UnconfirmedAbsent(_)) => return Ok(true),
            Err(error) if error.code().is_some() => return Err(error),
            Err(_) if may_overwrite => return Ok(false),
            Err(error) => {
                let error = Error::new(format!("cannot tell whether the id {id:?} is free: {error}"));
                return Err(error.hint(format!("if the API always answers so about a new id: {otherwise}")));
            }
        };
        let is_empty = found.is_null() || found.as_object().is_some_and(|keys| keys.is_empty());
        let is_settings_page = self.read_path.as_ref().is_some_and(|path| !path.contains("{id}") && !path.contains(id))
            && self.id_in(api.cx, &found).as_deref() != Some(id);
        if may_overwrite || is_empty || is_settings_page {
            return Ok(false);
        }
        let hint = format!("to manage it, import it with the id {}/{id}\n{otherwise}", self.path.trim_end_matches('/'));
        Err(Error::new(format!("an object with the id {id:?} already exists")).hint(hint))
    }
}

/// The result of one read of an object.
enum ReadResult {
    Found(Document),
    /// The API itself says that there is no such object.
    Absent,
    /// The response is a "not found" that a gateway in front of the API could have given.
    UnconfirmedAbsent(http::Response),
}

impl ReadResult {
    fn found(self) -> Option<Document> {
        match self {
            Self::Found(document) => Some(document),
            Self::Absent | Self::UnconfirmedAbsent(_) => None,
        }
    }
}
