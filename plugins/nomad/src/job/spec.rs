//! From the text of a jobspec to the job in Nomad's JSON. Nomad itself parses HCL.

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
    pub(super) fn with_vars(vars: Vars) -> Option<Self> {
        (!vars.is_empty()).then_some(Self { allow_fs: false, vars })
    }
}

/// A jobspec, with all that decides what it means.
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

    /// The same settings with another text.
    pub(super) fn with_text(self, text: &'a str) -> Self {
        Self { text, ..self }
    }

    /// Finds the mistakes that need no server.
    pub(super) fn check(self) -> Result<()> {
        if self.is_json {
            if !self.vars.is_empty() {
                return Err(Job::HCL2.error("a jobspec in JSON has no variables"));
            }
            return self.parse_json().and_then(Spec::new).map(drop);
        }
        // Nomad's parser passes over a value that no variable takes.
        let words: BTreeSet<_> = self.text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').collect();
        match self.vars.keys().find(|name| name.is_empty() || !words.contains(name.as_str())) {
            Some(name) => Err(Job::HCL2.error(format!("the jobspec has no variable {name:?}"))),
            None => Ok(()),
        }
    }

    pub(super) fn parse(self, cx: &Context<Nomad>) -> Result<Spec> {
        Spec::new(if self.is_json { self.parse_json()? } else { self.parse_hcl(cx)? })
    }

    /// What Nomad keeps beside the job, for its UI and for a later import.
    pub(super) fn submission(self) -> Json {
        json!({ "Source": self.text, "Format": if self.is_json { "json" } else { "hcl2" }, "VariableFlags": self.vars })
    }

    /// The error for Nomad's `complaint` about this jobspec.
    pub(super) fn refused(self, cx: &Context<Nomad>, complaint: &str) -> Error {
        if !is_sensitive(cx) {
            return invalid(complaint.trim());
        }
        let text = if cx.is_sensitive(Job::JOBSPEC) { self.text } else { "" };
        let secrets = censor::values(text).chain(self.vars.values().map(String::as_str));
        invalid(censor::censor(complaint.trim(), secrets))
            .hint("what could be part of a sensitive value is left out; `nomad job validate` shows it all")
    }

    fn parse_json(self) -> Result<Json> {
        let mut root: Json = serde_json::from_str(self.text).map_err(|error| invalid(error.to_string()))?;
        let mut job = root.get_mut("Job").map(Json::take).unwrap_or(root);
        respell(&mut job, &["ID", "Namespace", "Region", "TaskGroups"]);
        for group in job.get_mut("TaskGroups").and_then(Json::as_array_mut).into_iter().flatten() {
            respell(group, &["Name", "Count"]);
        }
        Ok(job)
    }

    /// `-var` takes a value as text unless its variable is a collection, but the API takes only a
    /// file of variables. So each goes as text first, and as an expression if Nomad objects.
    fn parse_hcl(self, cx: &Context<Nomad>) -> Result<Json> {
        let mut expressions = BTreeSet::new();
        loop {
            let line = |(name, value): (&String, &String)| {
                format!("{name} = {}\n", if expressions.contains(name) { value.clone() } else { quote(value) })
            };
            let variables: String = self.vars.iter().map(line).collect();
            let response = send_to_parser(cx, &json!({ "JobHCL": self.text, "Variables": variables }))?;
            if response.status() != 400 {
                return success(response)?.json();
            }
            let (complaint, tried) = (response.text(), expressions.len());
            let collections = self.vars.iter().filter(|(name, value)| {
                value.trim_start().starts_with(['[', '{']) && complaint.contains(&format!("value for {name} is not"))
            });
            expressions.extend(collections.map(|(name, _)| name.clone()));
            if expressions.len() == tried {
                return Err(self.refused(cx, &complaint));
            }
        }
    }
}

/// Nomad reads the keys of a job in any case. This spells those that matter here as `names` does.
fn respell(object: &mut Json, names: &[&str]) {
    let Some(fields) = object.as_object_mut() else { return };
    let usual =
        |key: String| names.iter().find(|name| name.eq_ignore_ascii_case(&key)).map_or(key, |&name| name.into());
    *fields = std::mem::take(fields).into_iter().map(|(key, value)| (usual(key), value)).collect();
}

/// Parsing takes a right in some namespace, and the job's own is not known before it is parsed. So a
/// token that has none in the default namespace is tried in those that it can see.
fn send_to_parser(cx: &Context<Nomad>, body: &Json) -> Result<http::Response> {
    let send = |namespace: &str| {
        Api::new(cx).in_namespace(namespace).request("POST", &["jobs", "parse"]).json(body).idempotent().send()
    };
    let refused = send(DEFAULT_NAMESPACE)?;
    if refused.status() == 403 {
        let visible = Api::new(cx).get(&["namespaces"]).unwrap_or_default();
        for namespace in visible.as_array().into_iter().flatten() {
            let response = send(&namespace.text("Name"))?;
            if response.status() != 403 {
                return Ok(response);
            }
        }
    }
    Ok(refused)
}

/// `text` as an HCL string in which nothing is a template.
fn quote(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | '$' | '%' | '\0'..' ' => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn invalid(why: impl Into<String>) -> Error {
    Job::JOBSPEC.error("the jobspec is invalid").detail(why)
}

impl Spec {
    fn new(mut job: Json) -> Result<Self> {
        let field = |name| Some(job.text(name)).filter(|text| !text.is_empty());
        let id = field("ID").ok_or_else(|| invalid("The job has no `ID`."))?;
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
