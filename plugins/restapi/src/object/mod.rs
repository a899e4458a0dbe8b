//! The resource `restapi_object`: its schema, and how it is created, read, updated, deleted and imported.

mod plan;
mod read;

use std::collections::BTreeMap;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json};

use self::read::NEVER_SEEN;
use crate::absence::{is_not_found, is_web_page};
use crate::api::{Api, Document};
use crate::drift::Tolerance;
use crate::paths::{with_id, with_query};
use crate::search::Search;
use crate::{Restapi, json};

const SEE_OTHER: u16 = 303;
const REDIRECT_DETAIL: &str = "The API answered the write with 303 See Other, as a gateway does to ask for a login.";

/// One JSON object behind the API.
#[derive(Schema, Default)]
#[schema(key(id), key_path(path))]
pub(crate) struct Object {
    /// The collection's path below the provider's `uri`.
    pub(crate) path: String,
    /// The object, as JSON.
    #[schema(json)]
    data: String,
    /// The object's id, if neither `data` nor the API's answer has it.
    object_id: Option<String>,
    /// Overrides the provider's `id_attribute`.
    id_attribute: Option<String>,
    /// A query for every request.
    pub(crate) query_string: Option<String>,

    /// Where to create the object, if not at `path`. In each path, `{id}` stands for its id.
    create_path: Option<String>,
    /// Where to read it, if not at `path/{id}`.
    pub(crate) read_path: Option<String>,
    /// Where to update it, if not at `path/{id}`.
    pub(crate) update_path: Option<String>,
    /// Where to delete it, if not at `path/{id}`.
    pub(crate) destroy_path: Option<String>,
    /// Overrides the provider's `create_method`.
    create_method: Option<String>,
    /// Overrides the provider's `read_method`.
    read_method: Option<String>,
    /// Overrides the provider's `update_method`.
    update_method: Option<String>,
    /// Overrides the provider's `destroy_method`.
    destroy_method: Option<String>,
    /// A JSON body for reads.
    #[schema(json)]
    read_data: Option<String>,
    /// A JSON body for updates, instead of `data`.
    #[schema(json)]
    update_data: Option<String>,
    /// A JSON body for the delete.
    #[schema(json)]
    destroy_data: Option<String>,
    /// Reads the object by searching the listing at `path`.
    read_search: Option<ReadSearch>,

    /// Keys of `data` whose change replaces the object. `.` separates the keys of nested objects.
    force_new: Option<Vec<String>>,
    /// Keys that the server may change. `.` separates the keys of nested objects.
    ignore_changes_to: Option<Vec<String>>,
    /// Whether the server may add keys.
    ignore_server_additions: Option<bool>,
    /// Whether the server may change anything.
    ignore_all_server_changes: Option<bool>,
    /// Logs each request and response, for `TF_LOG=debug`.
    debug: Option<bool>,
}

#[derive(Schema)]
struct ReadSearch {
    #[schema(flatten)]
    search: Search,
    search_patch: Unsupported<String>,
}

#[derive(Schema)]
pub(crate) struct ObjectOutput {
    /// The object's id.
    #[schema(stable)]
    id: String,
    /// The object's keys, each with its value as text.
    #[schema(echoes = "data")]
    api_data: BTreeMap<String, String>,
    /// The object's JSON.
    #[schema(echoes = "data")]
    api_response: String,
    /// The object's JSON when it was created.
    #[schema(stable, echoes = "data")]
    create_response: Option<String>,
}

impl ObjectOutput {
    fn new(id: &str, document: &Document, create_response: Option<String>) -> Self {
        let api_data = json::flatten(&document.json);
        let api_response = document.text.clone();
        Self { id: id.to_owned(), api_data, api_response, create_response }
    }
}

/// Returns whether a write was answered by a 303. If Bulkhead has followed the redirect, it says so in a header. Only
/// a read can tell whether such a write took effect.
fn was_redirected(response: &http::Response) -> bool {
    response.status() == SEE_OTHER || response.header("bulkhead-see-other").is_some()
}

impl Resource for Object {
    type Provider = Restapi;
    type Output = ObjectOutput;

    fn create(&mut self, cx: &Context<Restapi>) -> Result<ObjectOutput> {
        let api = Api::new(cx, self.debug)?;
        let data = parse_data(&self.data)?;
        let returns_object = cx.write_returns_object || cx.create_returns_object;
        let configured_id = self.object_id.clone().or_else(|| self.id_in(cx, &data));
        let method = self.create_method.as_ref().unwrap_or(&cx.create_method);
        let created = |id: &str, document: &Document| ObjectOutput::new(id, document, Some(document.text.clone()));
        if let Some(id) = &configured_id {
            // An id that no path can hold would make an object that cannot be deleted.
            self.request_path(self.destroy_path.as_ref(), id)?;
            if self.is_free(&api, id)? {
                cx.checkpoint(Stage::Intended, self, &created(id, &data.into()));
            }
        } else if !returns_object {
            return Err(no_id_error());
        }

        let path = self.create_path.as_ref().unwrap_or(&self.path);
        let path = self.request_path(Some(path), configured_id.as_deref().unwrap_or_default())?;
        let response = api.write(method, &path, Some(&self.data))?;
        if was_redirected(&response)
            && let Some(id) = &configured_id
        {
            let document = self.read_after_write(&api, id).map_err(|error| error.detail(REDIRECT_DETAIL))?;
            return Ok(created(id, &document));
        }
        if response.status() == SEE_OTHER
            && let Some(location) = response.header("location")
        {
            let path = location.split('?').next().unwrap_or_default();
            return Err(response.error(&format!("303, and the object could not be read at {path}")));
        }
        let response = response.success()?;
        let output = match &configured_id {
            Some(id) => {
                cx.checkpoint(Stage::Complete, self, &created(id, &parse_data(&self.data)?.into()));
                if !returns_object {
                    let document = self.read_back(&api, id)?;
                    return Ok(created(id, &document));
                }
                created(id, &api.document(&response)?)
            }
            None => {
                let document = api.document(&response)?;
                let Some(id) = self.id_in(cx, &document.json) else {
                    return Err(response.error(&format!("with no `{}`", self.id_attribute(cx))).at(Self::ID_ATTRIBUTE));
                };
                created(&id, &document)
            }
        };
        self.check_readable(&api, &output);
        Ok(output)
    }

    fn read(mut self, cx: &Context<Restapi>, output: ObjectOutput) -> Result<Option<(Self, ObjectOutput)>> {
        let was_never_seen = cx.private() == NEVER_SEEN;
        let Some(document) = self.fetch(&Api::new(cx, self.debug)?, &output.id)? else {
            return if was_never_seen { Err(never_seen_error(&output.id)) } else { Ok(None) };
        };
        if was_never_seen {
            cx.set_private(Vec::new());
        }
        if self.ignore_all_server_changes != Some(true) {
            self.data = self.tolerance(cx).apply(&parse_data(&self.data)?, &document.json).to_string();
        }
        Ok(Some((self, ObjectOutput::new(&output.id, &document, output.create_response))))
    }

    fn delete(&self, cx: &Context<Restapi>, output: &ObjectOutput) -> Result<()> {
        let method = self.destroy_method.as_ref().unwrap_or(&cx.destroy_method);
        let path = self.request_path(self.destroy_path.as_ref(), &output.id)?;
        let api = Api::new(cx, self.debug)?;
        let response = api.write(method, &path, self.destroy_data.as_deref())?;
        let is_inconclusive = is_not_found(&response) || was_redirected(&response);
        let response = if is_inconclusive { response } else { response.success()? };
        // A gateway or a wrong `destroy_path` gives these answers too, so only a read can confirm them.
        if (is_inconclusive || is_web_page(&response)) && self.fetch(&api, &output.id)?.is_some() {
            let error = response.error(&format!("{}, but the object is still there", response.status()));
            return Err(error.hint("check `destroy_path` and `destroy_method`"));
        }
        Ok(())
    }
}

impl Update for Object {
    fn update(&mut self, cx: &Context<Restapi>, _prior: &Self, output: ObjectOutput) -> Result<ObjectOutput> {
        let api = Api::new(cx, self.debug)?;
        let id = &output.id;
        let mut data = parse_data(&self.data)?;
        if let Json::Object(fields) = &mut data
            && let Ok(Json::Object(last_read)) = parse_data(&output.api_response)
        {
            for (key, value) in last_read {
                if cx.copy_keys.as_ref().is_some_and(|copy_keys| copy_keys.contains(&key)) {
                    fields.insert(key, value);
                }
            }
        }
        let method = self.update_method.as_ref().unwrap_or(&cx.update_method);
        let body = match &self.update_data {
            Some(body) if !body.is_empty() => body.clone(),
            _ => data.to_string(),
        };
        let path = self.request_path(self.update_path.as_ref(), id)?;
        let response = api.write(method, &path, Some(&body))?;
        if was_redirected(&response) {
            let document = self.read_after_write(&api, id)?;
            let tolerance = Tolerance { any_addition: true, ..self.tolerance(cx) };
            if document.json == parse_data(&output.api_response)? && tolerance.apply(&data, &document.json) != data {
                return Err(Error::new("the update has not changed the object").detail(REDIRECT_DETAIL));
            }
            return Ok(ObjectOutput::new(id, &document, output.create_response));
        }
        let response = response.success()?;
        let document =
            if cx.write_returns_object { api.document(&response)? } else { self.read_after_write(&api, id)? };
        Ok(ObjectOutput::new(id, &document, output.create_response))
    }
}

impl Import for Object {
    fn import(cx: &Context<Restapi>, id: &str) -> Result<Option<(Self, ObjectOutput)>> {
        let malformed = || Error::new(format!("{id:?} is not an import id")).hint("write it as /path/to/objects/ID");
        let (path, id) = id.trim_matches('/').rsplit_once('/').ok_or_else(malformed)?;
        let object = Self { path: format!("/{path}"), ..Self::default() };
        let Some(document) = object.fetch(&Api::new(cx, None)?, id)? else { return Ok(None) };
        let output = ObjectOutput::new(id, &document, None);
        Ok(Some((Self { data: document.text, ..object }, output)))
    }
}

impl Object {
    fn id_attribute<'a>(&'a self, provider: &'a Restapi) -> &'a str {
        self.id_attribute.as_ref().unwrap_or(&provider.id_attribute)
    }

    /// Returns the id that `object` holds at `id_attribute`, unless it is missing or empty.
    pub(crate) fn id_in(&self, provider: &Restapi, object: &Json) -> Option<String> {
        json::text_at(object, self.id_attribute(provider)).filter(|id| !id.is_empty())
    }

    /// Returns a tolerance for the keys that the server is expected to add: the id, and those that updates copy.
    fn expected_additions<'a>(&'a self, provider: &'a Restapi) -> Tolerance<'a> {
        let copy_keys = provider.copy_keys.as_deref().unwrap_or_default();
        let mut additions: Vec<_> = copy_keys.iter().map(|key| vec![key.as_str()]).collect();
        additions.push(self.id_attribute(provider).split('/').collect());
        Tolerance { additions, ..Tolerance::default() }
    }

    /// Returns the path and query of a request. The path is `custom` if that is set, and `path/{id}` otherwise.
    pub(crate) fn request_path(&self, custom: Option<&String>, id: &str) -> Result<String> {
        let path = match custom {
            Some(path) if !path.contains("{id}") => path.clone(),
            _ => with_id(custom.unwrap_or(&self.path), id)?,
        };
        Ok(with_query(&path, self.query_string.as_deref()))
    }

    /// Returns the differences from `data` that do not count as drift.
    fn tolerance<'a>(&'a self, provider: &'a Restapi) -> Tolerance<'a> {
        Tolerance {
            changes: self.ignore_changes_to.iter().flatten().map(|path| path.split('.').collect()).collect(),
            any_addition: self.ignore_server_additions == Some(true),
            ..self.expected_additions(provider)
        }
    }
}

fn never_seen_error(id: &str) -> Error {
    Error::new(format!("the API created the object {id:?}, but has never shown it where it is read")).hint(
        "correct `path`, `read_path` or `read_search`, and apply with -refresh=false\n\
         if the object is really gone, remove it from the state with `state rm`",
    )
}

fn no_id_error() -> Error {
    let hint = "put the id in `data` or `object_id`, or set the provider's `write_returns_object`";
    Object::DATA.error("there would be no way to learn the object's id").hint(hint)
}

fn parse_data(data: &str) -> Result<Json> {
    serde_json::from_str(data).map_err(|error| Object::DATA.error(format!("`data` is not valid JSON: {error}")))
}
