//! Decides what a change to an object's paths means. At another path, the same id may belong to an unrelated object.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use crate::Restapi;
use crate::absence::shows_collection;
use crate::api::Api;
use crate::object::Object;
use crate::paths::{collapse_slashes, with_query};

/// Returns whether `planned` puts the object in a collection that does not have it, so that it must be replaced.
///
/// This fails if the new paths lead to something other than `current`, which is the object as it was just read.
pub(crate) fn needs_new_object(
    cx: &Context<Restapi>,
    prior: &Object,
    planned: &Object,
    id: &str,
    current: &Json,
) -> Result<bool> {
    let before = addresses(prior, id)?;
    let after = addresses(planned, id)?;
    if before == after {
        return Ok(false);
    }
    let api = Api::new(cx, None)?;
    let is_in_new_collection = planned.path.trim_matches('/') != prior.path.trim_matches('/');
    let check_is_same_object = |found: &Json, address: &str| {
        if found == current || cx.overwrite_existing || differs_only_in_volatile_keys(&api, prior, id, current, found)?
        {
            return Ok(());
        }
        Err(Error::new(format!("its paths have changed, and a different object is at {address}")).hint(
            "to manage that one instead, remove this one from the state and import it\n\
             if both are the same object, apply once with REST_API_OVERWRITE_EXISTING=true",
        ))
    };

    let [read, writes @ ..] = &after;
    if *read != before[0] {
        match planned.fetch(&api, id)? {
            Some(found) => check_is_same_object(&found.json, read)?,
            None if is_in_new_collection => {
                check_collection_exists(&api, planned)?;
                return Ok(true);
            }
            None => return Err(Error::new(format!("the object is not at {read}, where it would be read from now on"))),
        }
    }
    for address in writes {
        if address == read || before.contains(address) {
            continue;
        }
        // An address that is only for writing may not answer a read, so a failed read proves nothing.
        let response = api.read("GET", address, None)?;
        let found = response.success().and_then(|response| api.document(&response));
        if let Ok(found) = found
            && planned.id_in(cx, &found.json).is_some()
        {
            check_is_same_object(&found.json, address)?;
        }
    }
    Ok(false)
}

/// Returns whether `found` differs from `current` only in volatile keys: those, such as a timestamp, that change from
/// one read of the old address to the next.
fn differs_only_in_volatile_keys(api: &Api, prior: &Object, id: &str, current: &Json, found: &Json) -> Result<bool> {
    let Some(second_read) = prior.fetch(api, id)?.map(|document| document.json) else { return Ok(false) };
    let (Some(found_keys), Some(old_keys)) = (found.as_object(), current.as_object()) else { return Ok(false) };
    let mut keys = found_keys.keys().chain(old_keys.keys());
    Ok(keys.all(|key| found[key] == current[key] || second_read[key] != current[key]))
}

/// Fails unless the planned collection exists. A replacement deletes the old object first, so a mistyped `path` must
/// be caught during the plan.
fn check_collection_exists(api: &Api, planned: &Object) -> Result<()> {
    let collection = with_query(&planned.path, planned.query_string.as_deref());
    let response = api.read(&api.cx.read_method, &collection, None)?;
    if shows_collection(&response) {
        return Ok(());
    }
    let error = response.error(&format!("{}, so there may be no such collection", response.status()));
    Err(error.at(Object::PATH).hint("check `path`; to delete the object and create it there anyway, use -replace"))
}

/// Returns the paths at which an object is read, updated and deleted, in that order.
fn addresses(object: &Object, id: &str) -> Result<[String; 3]> {
    let address = |custom: &Option<String>| {
        object.request_path(custom.as_ref(), id).map(|path| collapse_slashes(&format!("/{path}")))
    };
    Ok([address(&object.read_path)?, address(&object.update_path)?, address(&object.destroy_path)?])
}
