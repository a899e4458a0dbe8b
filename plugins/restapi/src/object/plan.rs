//! Plans a `restapi_object`: the id of a new one, and whether a change to an existing one replaces it.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use super::{Object, ObjectOutput, no_id_error, parse_data};
use crate::{Restapi, json, moves};

impl Refine for Object {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Restapi>>) -> Result<()> {
        let planned_data = match plan.get(Self::DATA) {
            Some(data) => Some(parse_data(&data)?),
            None => None,
        };
        let id_attribute = match (plan.get(Self::ID_ATTRIBUTE), cx) {
            (Some(configured), Some(cx)) => Some(configured.unwrap_or_else(|| cx.id_attribute.clone())),
            _ => None,
        };
        // `None` means that the id is not known yet, and `Some(None)` that `data` has no id.
        let data_id = match (&planned_data, &id_attribute) {
            (Some(data), Some(id_attribute)) => Some(json::text_at(data, id_attribute)),
            _ => None,
        };
        let Some((prior, output)) = plan.prior() else { return plan_create(plan, cx, data_id) };

        let prior_data = parse_data(&prior.data)?;
        let force_new = plan.get(Self::FORCE_NEW).flatten().unwrap_or_default();
        let force_new_changes = force_new.iter().any(|path| may_change_at(path, &prior_data, planned_data.as_ref()));
        let prior_data_id = id_attribute.and_then(|id_attribute| json::text_at(&prior_data, &id_attribute));
        let id_came_from_data = prior_data_id.as_ref() == Some(&output.id);
        let data_id_changes = id_came_from_data && data_id.flatten().is_some_and(|id| id != output.id);
        let data_forces_replacement = force_new_changes || data_id_changes;

        let object_id_may_change = match plan.get(Self::OBJECT_ID) {
            Some(Some(id)) => id != output.id,
            Some(None) => false,
            // The value is not known until the apply.
            None => true,
        };
        // An imported object's data has its id, which the configuration need not repeat.
        let data_is_unchanged = match (cx, planned_data) {
            (Some(cx), Some(data)) => prior.expected_additions(cx).apply(&data, &prior_data) == data,
            _ => false,
        };
        let path_forces_replacement = match (cx, Self::with_planned_paths(plan)) {
            (Some(cx), Some(planned)) if !object_id_may_change && !data_forces_replacement => {
                let current = parse_data(&output.api_response).unwrap_or_default();
                moves::needs_new_object(cx, prior, &planned, &output.id, &current)?
            }
            _ => false,
        };

        if path_forces_replacement {
            plan.replace(Self::PATH);
        }
        if object_id_may_change {
            plan.replace(Self::OBJECT_ID);
        }
        if data_is_unchanged {
            plan.keep(Self::DATA);
        } else if data_forces_replacement {
            plan.replace(Self::DATA);
        }
        Ok(())
    }
}

/// Plans the id of a new object, if the configuration gives it. Fails if neither it nor the API's response will.
fn plan_create(plan: &mut Plan<Object>, cx: Option<&Context<Restapi>>, data_id: Option<Option<String>>) -> Result<()> {
    let returns_object = cx.is_some_and(|cx| cx.write_returns_object || cx.create_returns_object);
    let has_no_id = plan.get(Object::OBJECT_ID) == Some(None) && data_id == Some(None);
    if let Some(object_id) = plan.get(Object::OBJECT_ID)
        && let Some(id) = object_id.or(data_id.flatten())
        && !id.is_empty()
    {
        plan.set(ObjectOutput::ID, id);
    }
    if has_no_id && !returns_object {
        return Err(no_id_error());
    }
    Ok(())
}

/// Returns whether `prior` has a value at `path` that the plan may change. `planned` is `None` while it is unknown.
fn may_change_at(path: &str, prior: &Json, planned: Option<&Json>) -> bool {
    let before = json::at(prior, path, '.');
    before.is_some() && planned.is_none_or(|planned| json::at(planned, path, '.') != before)
}

impl Object {
    /// Returns an object with the planned values of the attributes that decide where it is, or `None` if one of them
    /// is unknown.
    fn with_planned_paths(plan: &Plan<Self>) -> Option<Self> {
        Some(Self {
            path: plan.get(Self::PATH)?,
            id_attribute: plan.get(Self::ID_ATTRIBUTE)?,
            query_string: plan.get(Self::QUERY_STRING)?,
            read_path: plan.get(Self::READ_PATH)?,
            update_path: plan.get(Self::UPDATE_PATH)?,
            destroy_path: plan.get(Self::DESTROY_PATH)?,
            read_method: plan.get(Self::READ_METHOD)?,
            read_data: plan.get(Self::READ_DATA)?,
            read_search: plan.get(Self::READ_SEARCH)?,
            ..Self::default()
        })
    }
}
