//! What a change to an object's paths means. The same id may be a stranger's object at another path.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use crate::Restapi;
use crate::absence::shows_collection;
use crate::api::Api;
use crate::object::Object;
use crate::paths::{single_slashes, with_query};

/// Whether `planned` puts the object in a collection that does not have it, so that it must be replaced.
///
/// It fails if the new paths lead to something other than `current`, which is the object as it was just read.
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
    let check_is_ours = |found: &Json, address: &str| {
        if found == current || cx.overwrite_existing || is_same_but_for_time(&api, prior, id, current, found)? {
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
            Some(found) => check_is_ours(&found.json, read)?,
            None if is_in_new_collection => return check_collection_exists(&api, planned).map(|()| true),
            None => return Err(Error::new(format!("the object is not at {read}, where it would be read from now on"))),
        }
    }
    // An address that is only for writing may not answer a read, and then it shows nothing either way.
    for address in writes.iter().filter(|address| *address != read && !before.contains(address)) {
        let response = api.read("GET", address, None)?;
        let found = response.success().and_then(|response| api.document(&response));
        if let Some(found) = found.ok().filter(|found| planned.id_in(cx, &found.json).is_some()) {
            check_is_ours(&found.json, address)?;
        }
    }
    Ok(false)
}

/// Whether `found` differs from `current` only in keys that change from one read of the old address to the next.
fn is_same_but_for_time(api: &Api, prior: &Object, id: &str, current: &Json, found: &Json) -> Result<bool> {
    let Some(again) = prior.fetch(api, id)?.map(|document| document.json) else { return Ok(false) };
    let Some((found_keys, old_keys)) = found.as_object().zip(current.as_object()) else { return Ok(false) };
    let mut keys = found_keys.keys().chain(old_keys.keys());
    Ok(keys.all(|key| found[key] == current[key] || again[key] != current[key]))
}

/// The old object is deleted first, so a mistyped `path` must not get that far.
fn check_collection_exists(api: &Api, planned: &Object) -> Result<()> {
    let collection = with_query(&planned.path, planned.query_string.as_deref());
    let answer = api.read(&api.cx.read_method, &collection, None)?;
    if shows_collection(&answer) {
        return Ok(());
    }
    let error = answer.error(&format!("{}, so there may be no such collection", answer.status()));
    Err(error.at(Object::PATH).hint("check `path`; to delete the object and create it there anyway, use -replace"))
}

/// The paths at which an object is read, updated and deleted.
fn addresses(object: &Object, id: &str) -> Result<[String; 3]> {
    let address =
        |custom: &Option<String>| object.located(custom.as_ref(), id).map(|path| single_slashes(&format!("/{path}")));
    Ok([address(&object.read_path)?, address(&object.update_path)?, address(&object.destroy_path)?])
}
