//! Turns the text of a jobspec into a job in Nomad's JSON. Nomad itself parses HCL.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json, json};

use super::{Job, censor, is_sensitive};
use crate::Nomad;
use crate::api::{Api, DEFAULT_NAMESPACE, success};
use crate::json::Fields;

type Vars = BTreeMap<String, String>;

#[derive(Schema)]
pub(crate) struct Hcl2 {
    /// Not supported: it must be false.
    #[schema(default = false)]
    pub(super) allow_fs: bool,
    /// Values for the jobspec's variables, written as for `nomad job run -var`.
    #[schema(default = Vars::new())]
    vars: Vars,
}

impl Hcl2 {
    /// Returns the `hcl2` blocks that set `vars`: one block, or none if there are no variables.
    pub(super) fn blocks_for(vars: Vars) -> Vec<Self> {
        if vars.is_empty() { Vec::new() } else { vec![Self { allow_fs: false, vars }] }
    }
}

/// The text of a jobspec, with the format and variables that decide what it means.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Source<'a> {
    pub(super) text: &'a str,
    is_json: bool,
    vars: &'a Vars,
}

/// A parsed job, and where it belongs.
#[derive(PartialEq)]
pub(super) struct Spec {
    pub(super) id: String,
    pub(super) namespace: String,
    pub(super) region: Option<String>,
    pub(super) job: Json,
}

impl<'a> Source<'a> {
    pub(super) fn new(text: &'a str, json: Option<bool>, hcl2: &'a [Hcl2]) -> Self {
        static NONE: Vars = Vars::new();
        Self { text, is_json: json == Some(true), vars: hcl2.first().map_or(&NONE, |hcl2| &hcl2.vars) }
    }

    /// Returns a source with the same format and variables, and another text.
    pub(super) fn with_text(self, text: &'a str) -> Self {
        Self { text, ..self }
    }

    /// Finds the mistakes that need no server.
    pub(super) fn check(self) -> Result<()> {
        if self.is_json {
            if !self.vars.is_empty() {
                return Err(Job::HCL2.error("a jobspec in JSON has no variables"));
            }
            Spec::new(self.parse_json()?)?;
            return Ok(());
        }
        // Nomad's parser silently ignores a value for a variable that is not declared.
        let is_separator = |character: char| !character.is_alphanumeric() && character != '_' && character != '-';
        let words: BTreeSet<_> = self.text.split(is_separator).collect();
        match self.vars.keys().find(|name| name.is_empty() || !words.contains(name.as_str())) {
            Some(name) => Err(Job::HCL2.error(format!("the jobspec has no variable {name:?}"))),
            None => Ok(()),
        }
    }

    pub(super) fn parse(self, cx: &Context<Nomad>) -> Result<Spec> {
        Spec::new(if self.is_json { self.parse_json()? } else { self.parse_hcl(cx)? })
    }

    /// Returns the submission: the source that Nomad keeps beside the job, for its UI and for a later import.
    pub(super) fn submission(self) -> Json {
        json!({ "Source": self.text, "Format": if self.is_json { "json" } else { "hcl2" }, "VariableFlags": self.vars })
    }

    /// Returns the error for Nomad's `message` about this jobspec, redacted if the jobspec is sensitive.
    pub(super) fn rejection_error(self, cx: &Context<Nomad>, message: &str) -> Error {
        if !is_sensitive(cx) {
            return invalid_jobspec(message.trim());
        }
        let text = if cx.is_sensitive(Job::JOBSPEC) { self.text } else { "" };
        let secrets = censor::values(text).chain(self.vars.values().map(String::as_str));
        invalid_jobspec(censor::censor(message.trim(), secrets))
            .hint("what could be part of a sensitive value is left out; `nomad job validate` shows it all")
    }

    fn parse_json(self) -> Result<Json> {
        let mut root: Json = serde_json::from_str(self.text).map_err(|error| invalid_jobspec(error.to_string()))?;
        let mut job = root.get_mut("Job").map(Json::take).unwrap_or(root);
        normalize_key_case(&mut job, &["ID", "Namespace", "Region", "TaskGroups"]);
        if let Some(Json::Array(groups)) = job.get_mut("TaskGroups") {
            for group in groups {
                normalize_key_case(group, &["Name", "Count"]);
            }
        }
        Ok(job)
    }

    /// Asks Nomad to parse a jobspec in HCL.
    ///
    /// `-var` takes a value as text unless its variable is a collection, but the API takes only a file of variables.
    /// So each value is sent as text first, and as an expression if Nomad rejects that.
    fn parse_hcl(self, cx: &Context<Nomad>) -> Result<Json> {
        let mut sent_as_expression = BTreeSet::new();
        loop {
            let mut variables = String::new();
            for (name, value) in self.vars {
                let value = if sent_as_expression.contains(name) { value.clone() } else { quote(value) };
                variables.push_str(&format!("{name} = {value}\n"));
            }
            let response = send_to_parser(cx, &json!({ "JobHCL": self.text, "Variables": variables }))?;
            if response.status() != 400 {
                return success(response)?.json();
            }
            let message = response.text();
            let count_before = sent_as_expression.len();
            for (name, value) in self.vars {
                let is_collection = value.trim_start().starts_with(['[', '{']);
                if is_collection && message.contains(&format!("value for {name} is not")) {
                    sent_as_expression.insert(name.clone());
                }
            }
            if sent_as_expression.len() == count_before {
                return Err(self.rejection_error(cx, &message));
            }
        }
    }
}

/// Renames each key of `object` that differs from one of `names` only in case. Nomad accepts keys in any case.
fn normalize_key_case(object: &mut Json, names: &[&str]) {
    let Some(fields) = object.as_object_mut() else { return };
    for (key, value) in std::mem::take(fields) {
        let key = match names.iter().find(|name| name.eq_ignore_ascii_case(&key)) {
            Some(&name) => name.to_owned(),
            None => key,
        };
        fields.insert(key, value);
    }
}

/// Sends a jobspec to Nomad's parser. Parsing needs a permission in some namespace, and the job's own is not known
/// before it is parsed. So a token that is refused in the default namespace is tried in each one that it can see.
fn send_to_parser(cx: &Context<Nomad>, body: &Json) -> Result<http::Response> {
    let send = |namespace: &str| {
        Api::new(cx).in_namespace(namespace).request("POST", &["jobs", "parse"]).json(body).idempotent().send()
    };
    let default_response = send(DEFAULT_NAMESPACE)?;
    if default_response.status() == 403 {
        let visible = Api::new(cx).get(&["namespaces"]).unwrap_or_default();
        let Some(namespaces) = visible.as_array() else { return Ok(default_response) };
        for namespace in namespaces {
            let response = send(&namespace.text("Name"))?;
            if response.status() != 403 {
                return Ok(response);
            }
        }
    }
    Ok(default_response)
}

/// Returns `text` as an HCL string in which nothing is a template.
fn quote(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' | '$' | '%' | '\0'..' ' => format!("\\u{:04x}", u32::from(character)),
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn invalid_jobspec(reason: impl Into<String>) -> Error {
    Job::JOBSPEC.error("the jobspec is invalid").detail(reason)
}

impl Spec {
    fn new(mut job: Json) -> Result<Self> {
        let field = |name| Some(job.text(name)).filter(|text| !text.is_empty());
        let id = field("ID").ok_or_else(|| invalid_jobspec("The job has no `ID`."))?;
        let namespace = field("Namespace").unwrap_or_else(|| DEFAULT_NAMESPACE.to_owned());
        // In a job, "global" stands for whichever region it is sent to.
        let region = field("Region").filter(|region| region != "global");
        job["Namespace"] = namespace.as_str().into();
        Ok(Self { id, namespace, region, job })
    }

    pub(super) fn api<'a>(&self, cx: &'a Context<Nomad>) -> Api<'a> {
        Api::new(cx).in_namespace(&self.namespace).or_in_region(self.region.as_deref())
    }
}
