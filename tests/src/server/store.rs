//! The objects of the test server, and what each HTTP method does to them.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::{Request, Response};

#[derive(Default)]
pub(super) struct Store {
    /// Objects by their whole path, such as `/things/1`.
    pub(super) objects: BTreeMap<String, Json>,
    last_id: u64,
    /// The answers to creates, by their idempotency keys.
    answered: BTreeMap<String, Response>,
}

impl Store {
    pub(super) fn answer(&mut self, request: &Request) -> Response {
        let path = request.path.trim_end_matches('/');
        let body = serde_json::from_str(&request.body);
        match (request.method.as_str(), self.objects.get_mut(path), body) {
            ("GET", Some(object), _) => Response::json(200, object),
            ("GET", None, _) => self.list(path),
            ("POST", _, Ok(object @ Json::Object(_))) => match request.header("idempotency-key") {
                Some(key) => {
                    let answer = self.answered.remove(key).unwrap_or_else(|| self.create(path, object));
                    self.answered.entry(key.to_owned()).or_insert(answer).clone()
                }
                None => self.create(path, object),
            },
            ("PUT" | "PATCH", Some(object), Ok(Json::Object(fields))) => {
                if request.method == "PUT" {
                    *object = json!({ "id": object["id"] });
                }
                fields.into_iter().for_each(|(name, value)| object[name] = value);
                Response::json(200, object)
            }
            ("DELETE", Some(_), _) => Response::json(200, &self.objects.remove(path).unwrap_or_default()),
            ("PUT" | "PATCH" | "DELETE", None, _) => refusal(404, "not found"),
            ("POST" | "PUT" | "PATCH", ..) => refusal(400, "the body must be a JSON object"),
            _ => refusal(405, "no such method"),
        }
    }

    /// The objects directly inside `collection`, by id.
    pub(super) fn members(&self, collection: &str) -> BTreeMap<String, Json> {
        let inside = self.objects.iter().filter_map(|(path, object)| {
            let (parent, id) = path.rsplit_once('/')?;
            (parent == collection).then(|| (id.to_owned(), object.clone()))
        });
        inside.collect()
    }

    fn list(&self, collection: &str) -> Response {
        let members = self.members(collection);
        if members.is_empty() {
            refusal(404, "not found")
        } else {
            Response::json(200, &members.into_values().collect())
        }
    }

    fn create(&mut self, collection: &str, mut object: Json) -> Response {
        if object["id"].is_null() {
            self.last_id += 1;
            object["id"] = self.last_id.to_string().into();
        }
        let id = object["id"].as_str().map_or_else(|| object["id"].to_string(), str::to_owned);
        let path = format!("{collection}/{id}");
        if self.objects.contains_key(&path) {
            return refusal(409, "that id is taken");
        }
        Response::json(201, self.objects.entry(path).or_insert(object))
    }
}

fn refusal(status: u16, reason: &str) -> Response {
    Response::json(status, &json!({ "error": reason }))
}
