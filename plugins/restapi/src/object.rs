//! The resource `restapi_object`.

use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json};

use crate::absence::{check_api_answers, is_from_api, is_not_found, is_web_page};
use crate::api::{Api, Document};
use crate::drift::Tolerance;
use crate::paths::{with_id, with_query};
use crate::search::Search;
use crate::{Restapi, json, moves};

const SEE_OTHER: u16 = 303;
const REDIRECTED: &str = "The API answered the write with 303 See Other, as a gateway does to ask for a login.";
/// The pauses, in milliseconds, before each read of an object that was just written.
const SETTLING: [u64; 6] = [0, 100, 200, 500, 1000, 2000];
/// How long it is trusted that the objects of a collection can be read, once one of them was.
const READABLE_FOR: Duration = Duration::from_secs(300);
/// The note on an object that was created, and has never been found where it is to be read.
const NEVER_SEEN: &[u8] = br#"{"never_seen":"dHJ1ZQ=="}"#;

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
pub(crate) struct Remote {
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

impl Remote {
    fn new(id: &str, document: &Document, create_response: Option<String>) -> Self {
        let (api_data, api_response) = (json::flatten(&document.json), document.text.clone());
        Self { id: id.to_owned(), api_data, api_response, create_response }
    }
}

/// Whether a write was answered by a 303, which the host may have followed. Only a read can tell if it was made.
fn was_redirected(response: &http::Response) -> bool {
    response.status() == SEE_OTHER || response.header("bulkhead-see-other").is_some()
}

impl Resource for Object {
    type Provider = Restapi;
    type Output = Remote;

    fn create(&mut self, cx: &Context<Restapi>) -> Result<Remote> {
        let (api, data) = (Api::new(cx, self.debug)?, parse(&self.data)?);
        let returns_object = cx.write_returns_object || cx.create_returns_object;
        let named = self.object_id.clone().or_else(|| self.id_in(cx, &data));
        let method = self.create_method.as_ref().unwrap_or(&cx.create_method);
        let created = |id: &str, document: &Document| Remote::new(id, document, Some(document.text.clone()));
        // An id that no path can hold would make an object that cannot be deleted.
        named.as_ref().map(|id| self.located(self.destroy_path.as_ref(), id)).transpose()?;
        match &named {
            Some(id) if self.is_free(&api, id)? => cx.checkpoint(Stage::Intended, self, &created(id, &data.into())),
            None if !returns_object => return Err(unidentifiable()),
            _ => {}
        }

        let path = self.create_path.as_ref().unwrap_or(&self.path);
        let path = self.located(Some(path), named.as_deref().unwrap_or_default())?;
        let response = api.write(method, &path, Some(&self.data))?;
        if let Some(id) = named.as_ref().filter(|_| was_redirected(&response)) {
            return Ok(created(id, &self.settled(&api, id).map_err(|error| error.detail(REDIRECTED))?));
        }
        if let Some(location) = response.header("location").filter(|_| response.status() == SEE_OTHER) {
            let path = location.split('?').next().unwrap_or_default();
            return Err(response.error(&format!("303, and the object could not be read at {path}")));
        }
        let response = response.success()?;
        let remote = match &named {
            Some(id) => {
                cx.checkpoint(Stage::Complete, self, &created(id, &parse(&self.data)?.into()));
                if !returns_object {
                    return self.read_back(&api, id).map(|document| created(id, &document));
                }
                created(id, &api.document(&response)?)
            }
            None => {
                let document = api.document(&response)?;
                let missing = || response.error(&format!("with no `{}`", self.id_attribute(cx))).at(Self::ID_ATTRIBUTE);
                created(&self.id_in(cx, &document.json).ok_or_else(missing)?, &document)
            }
        };
        self.check_readable(&api, &remote);
        Ok(remote)
    }

    fn read(mut self, cx: &Context<Restapi>, remote: Remote) -> Result<Option<(Self, Remote)>> {
        let was_never_seen = cx.private() == NEVER_SEEN;
        let Some(document) = self.fetch(&Api::new(cx, self.debug)?, &remote.id)? else {
            return if was_never_seen { Err(never_seen(&remote.id)) } else { Ok(None) };
        };
        if was_never_seen {
            cx.set_private(Vec::new());
        }
        if self.ignore_all_server_changes != Some(true) {
            self.data = self.tolerance(cx).apply(&parse(&self.data)?, &document.json).to_string();
        }
        Ok(Some((self, Remote::new(&remote.id, &document, remote.create_response))))
    }

    fn delete(&self, cx: &Context<Restapi>, remote: &Remote) -> Result<()> {
        let method = self.destroy_method.as_ref().unwrap_or(&cx.destroy_method);
        let path = self.located(self.destroy_path.as_ref(), &remote.id)?;
        let api = Api::new(cx, self.debug)?;
        let response = api.write(method, &path, self.destroy_data.as_deref())?;
        let says_little = is_not_found(&response) || was_redirected(&response);
        let response = if says_little { response } else { response.success()? };
        // A gateway or a wrong `destroy_path` gives these answers too, so only a read can confirm them.
        if (says_little || is_web_page(&response)) && self.fetch(&api, &remote.id)?.is_some() {
            let error = response.error(&format!("{}, but the object is still there", response.status()));
            return Err(error.hint("check `destroy_path` and `destroy_method`"));
        }
        Ok(())
    }
}

impl Update for Object {
    fn update(&mut self, cx: &Context<Restapi>, _prior: &Self, remote: Remote) -> Result<Remote> {
        let (api, id) = (Api::new(cx, self.debug)?, &remote.id);
        let mut data = parse(&self.data)?;
        if let (Json::Object(data), Ok(Json::Object(last))) = (&mut data, parse(&remote.api_response)) {
            data.extend(last.into_iter().filter(|(key, _)| cx.copy_keys.iter().flatten().any(|copied| copied == key)));
        }
        let method = self.update_method.as_ref().unwrap_or(&cx.update_method);
        let body = self.update_data.clone().filter(|body| !body.is_empty()).unwrap_or_else(|| data.to_string());
        let response = api.write(method, &self.located(self.update_path.as_ref(), id)?, Some(&body))?;
        if was_redirected(&response) {
            let document = self.settled(&api, id)?;
            let tolerance = Tolerance { any_addition: true, ..self.tolerance(cx) };
            if document.json == parse(&remote.api_response)? && tolerance.apply(&data, &document.json) != data {
                return Err(Error::new("the update has not changed the object").detail(REDIRECTED));
            }
            return Ok(Remote::new(id, &document, remote.create_response));
        }
        let response = response.success()?;
        let document = if cx.write_returns_object { api.document(&response)? } else { self.settled(&api, id)? };
        Ok(Remote::new(id, &document, remote.create_response))
    }
}

impl Import for Object {
    fn import(cx: &Context<Restapi>, id: &str) -> Result<Option<(Self, Remote)>> {
        let malformed = || Error::new(format!("{id:?} is not an import id")).hint("write it as /path/to/objects/ID");
        let (path, id) = id.trim_matches('/').rsplit_once('/').ok_or_else(malformed)?;
        let object = Self { path: format!("/{path}"), ..Self::default() };
        Ok(object.fetch(&Api::new(cx, None)?, id)?.map(|document| {
            let remote = Remote::new(id, &document, None);
            (Self { data: document.text, ..object }, remote)
        }))
    }
}

impl Refine for Object {
    fn refine(plan: &mut Plan<Self>, cx: Option<&Context<Restapi>>) -> Result<()> {
        let wanted = plan.get(Self::DATA).map(|data| parse(&data)).transpose()?;
        let id_attribute = plan.get(Self::ID_ATTRIBUTE).zip(cx).map(|(own, cx)| own.unwrap_or(cx.id_attribute.clone()));
        // The outer `None` is an id that is not known yet.
        let data_id = wanted.as_ref().zip(id_attribute.as_ref()).map(|(data, at)| json::text_at(data, at));
        let Some((prior, remote)) = plan.prior() else {
            let is_told = cx.is_some_and(|cx| cx.write_returns_object || cx.create_returns_object);
            let is_unnamed = plan.get(Self::OBJECT_ID) == Some(None) && data_id == Some(None);
            if let Some(id) =
                plan.get(Self::OBJECT_ID).and_then(|id| id.or(data_id.flatten())).filter(|id| !id.is_empty())
            {
                plan.set(Remote::ID, id);
            }
            return if is_unnamed && !is_told { Err(unidentifiable()) } else { Ok(()) };
        };
        let current = parse(&prior.data)?;
        let forces = |path: &String| {
            let before = json::at(&current, path, '.');
            before.is_some() && wanted.as_ref().is_none_or(|wanted| json::at(wanted, path, '.') != before)
        };
        let is_forced = plan.get(Self::FORCE_NEW).flatten().iter().flatten().any(forces);
        let was_named_by_data = id_attribute.and_then(|at| json::text_at(&current, &at)).as_ref() == Some(&remote.id);
        let is_forced = is_forced || (was_named_by_data && data_id.flatten().is_some_and(|id| id != remote.id));
        let is_renamed = plan.get(Self::OBJECT_ID).is_none_or(|id| id.is_some_and(|id| id != remote.id));
        // An imported object's data has its id, which the configuration need not repeat.
        let is_same =
            cx.zip(wanted).is_some_and(|(cx, wanted)| prior.servers_own(cx).apply(&wanted, &current) == wanted);
        let is_moved = match cx.zip(Self::addressed_as_planned(plan)) {
            Some((cx, planned)) if !is_renamed && !is_forced => moves::needs_new_object(
                cx,
                prior,
                &planned,
                &remote.id,
                &parse(&remote.api_response).unwrap_or_default(),
            )?,
            _ => false,
        };
        if is_moved {
            plan.replace(Self::PATH);
        }
        if is_renamed {
            plan.replace(Self::OBJECT_ID);
        }
        if is_same {
            plan.keep(Self::DATA);
        } else if is_forced {
            plan.replace(Self::DATA);
        }
        Ok(())
    }
}

impl Object {
    fn id_attribute<'a>(&'a self, provider: &'a Restapi) -> &'a str {
        self.id_attribute.as_ref().unwrap_or(&provider.id_attribute)
    }

    /// An object with the planned values of all that decides where it is, unless one of them is unknown.
    fn addressed_as_planned(plan: &Plan<Self>) -> Option<Self> {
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

    pub(crate) fn id_in(&self, provider: &Restapi, object: &Json) -> Option<String> {
        json::text_at(object, self.id_attribute(provider)).filter(|id| !id.is_empty())
    }

    /// Tolerates the keys that the server is expected to add: the id, and those that updates copy.
    fn servers_own<'a>(&'a self, provider: &'a Restapi) -> Tolerance<'a> {
        let copied = provider.copy_keys.iter().flatten().map(|key| vec![&**key]);
        let additions = copied.chain([self.id_attribute(provider).split('/').collect()]).collect();
        Tolerance { additions, ..Tolerance::default() }
    }

    /// The path of a request: the `custom` one, or else `path/{id}`.
    pub(crate) fn located(&self, custom: Option<&String>, id: &str) -> Result<String> {
        let path = match custom {
            Some(path) if !path.contains("{id}") => path.clone(),
            _ => with_id(custom.unwrap_or(&self.path), id)?,
        };
        Ok(with_query(&path, self.query_string.as_deref()))
    }

    /// The object with this id, or `None` if the API itself says that there is none.
    pub(crate) fn fetch(&self, api: &Api, id: &str) -> Result<Option<Document>> {
        match self.look_up(api, id)? {
            Lookup::Doubtful(response) => {
                check_api_answers(api, &with_query(&self.path, self.query_string.as_deref()), id, &response)?;
                // A gateway may have found its way back between the two requests.
                Ok(self.look_up(api, id)?.found())
            }
            lookup => Ok(lookup.found()),
        }
    }

    fn look_up(&self, api: &Api, id: &str) -> Result<Lookup> {
        if let Some(ReadSearch { search, .. }) = &self.read_search {
            let path = with_query(&self.path, self.query_string.as_deref());
            let found = search.find(api, &path, &search.search_value.replace("{id}", id))?;
            return Ok(found.map_or(Lookup::Absent, |object| Lookup::Found(object.into())));
        }
        let method = self.read_method.as_ref().unwrap_or(&api.cx.read_method);
        let path = self.located(self.read_path.as_ref(), id)?;
        let response = api.read(method, &path, self.read_data.as_deref())?;
        if !is_not_found(&response) {
            return api.document(&response.success()?).map(Lookup::Found);
        }
        Ok(if is_from_api(api, &path, &response) { Lookup::Absent } else { Lookup::Doubtful(response) })
    }

    /// Notes on a new object if it is not where it will be read. Each plan would otherwise take it for gone,
    /// and make another. One object with a plain id answers for its whole collection.
    fn check_readable(&self, api: &Api, remote: &Remote) {
        let cx = api.cx;
        let is_plain = http::segment(&remote.id).is_ok_and(|escaped| escaped == remote.id);
        let collection = format!("readable {} {:?} {is_plain}", self.path, self.read_path);
        if cx.recall::<()>(&collection).is_some() {
            return;
        }
        cx.checkpoint(Stage::Complete, self, remote);
        match self.look_up(api, &remote.id) {
            Ok(Lookup::Found(_)) => _ = cx.remember(&collection, READABLE_FOR, &()),
            Ok(_) => cx.set_private(NEVER_SEEN.to_vec()),
            // The next plan will say what is wrong with reading it.
            Err(_) => {}
        }
    }

    /// The differences from `data` that are no drift.
    fn tolerance<'a>(&'a self, provider: &'a Restapi) -> Tolerance<'a> {
        Tolerance {
            changes: self.ignore_changes_to.iter().flatten().map(|path| path.split('.').collect()).collect(),
            any_addition: self.ignore_server_additions == Some(true),
            ..self.servers_own(provider)
        }
    }

    /// Reads a new object. If that fails, `data` stands in for it: an error would taint it, and so replace it.
    fn read_back(&self, api: &Api, id: &str) -> Result<Document> {
        self.settled(api, id).or_else(|error| {
            let warning = Error::new("the object was created, but could not be read back").detail(error.to_string());
            api.cx.warn(warning.hint("if the next plan cannot read it either, check `read_path`"));
            api.cx.set_private(NEVER_SEEN.to_vec());
            Ok(parse(&self.data)?.into())
        })
    }

    /// Reads an object that was just written, which the API may not show at once.
    fn settled(&self, api: &Api, id: &str) -> Result<Document> {
        for pause in SETTLING {
            api.cx.sleep(Duration::from_millis(pause));
            if let Some(document) = self.look_up(api, id)?.found() {
                return Ok(document);
            }
        }
        Err(Error::new(format!("the API accepted the object {id:?}, but does not show it")).hint("check `read_path`"))
    }

    /// Whether the API says that no object has this id. It fails if one has, or if there is no telling.
    ///
    /// A page of settings that always exists, at a `read_path` with no id in it, is meant to be overwritten.
    fn is_free(&self, api: &Api, id: &str) -> Result<bool> {
        let may_overwrite = api.cx.overwrite_existing;
        let otherwise = "to write over whatever is there, set the provider's `overwrite_existing`";
        let found = match self.look_up(api, id) {
            Ok(Lookup::Found(found)) => found.json,
            // If it was a gateway that answered, it will turn the create away as well.
            Ok(Lookup::Absent | Lookup::Doubtful(_)) => return Ok(true),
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

/// What a read of one object has shown.
enum Lookup {
    Found(Document),
    Absent,
    /// A "not found" that a gateway could have given.
    Doubtful(http::Response),
}

impl Lookup {
    fn found(self) -> Option<Document> {
        match self {
            Self::Found(document) => Some(document),
            Self::Absent | Self::Doubtful(_) => None,
        }
    }
}

fn never_seen(id: &str) -> Error {
    Error::new(format!("the API created the object {id:?}, but has never shown it where it is read")).hint(
        "correct `path`, `read_path` or `read_search`, and apply with -refresh=false\n\
         if the object is really gone, remove it from the state with `state rm`",
    )
}

fn unidentifiable() -> Error {
    let hint = "put the id in `data` or `object_id`, or set the provider's `write_returns_object`";
    Object::DATA.error("there would be no way to learn the object's id").hint(hint)
}

fn parse(data: &str) -> Result<Json> {
    serde_json::from_str(data).map_err(|error| Object::DATA.error(format!("`data` is not valid JSON: {error}")))
}
