//! Turns the requests that resources have made into the fewest HTTP rules that allow them and their like.
//!
//! A segment becomes `*` only where the requests show that it names an object. It does if any of these holds:
//!
//! - It follows a collection, which is a path that a resource has sent a POST to.
//! - It differs between the instances of one block.
//! - It ends the path, and differs between resources of one type. The first segment of a path never counts here.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_model::{InstanceAddr, Mode};

use super::HttpRule;
use super::http::split_path;

/// The text that takes the place of a secret in a path.
const REDACTED: &str = "(redacted)";

/// One request that a provider has made, or has tried to make.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct ObservedRequest {
    endpoint: String,
    segments: Vec<String>,
    method: String,
    /// The address of the resource that the request was for.
    address: String,
}

impl ObservedRequest {
    /// Reads a request whose `url` has no query. Returns `None` if no rule can allow it, as when its host is a secret.
    pub(super) fn new(address: &str, method: &str, url: &str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        // A secret may stand for any number of segments.
        let to_pattern =
            |segment: &str| if segment.contains(REDACTED) { "**".into() } else { segment.replace('*', "%2A") };
        let request = Self {
            endpoint: format!("{scheme}://{authority}"),
            segments: split_path(path).map(to_pattern).collect(),
            method: method.to_owned(),
            address: address.to_owned(),
        };

        let rule = format!("{method} {}", request.target());
        let is_one_request = !method.contains(['*', ',', ' ']) && !authority.contains('*') && !url.contains(' ');
        if is_one_request && !authority.contains(REDACTED) && rule.parse::<HttpRule>().is_ok() {
            Some(request)
        } else {
            None
        }
    }

    fn target(&self) -> String {
        format!("{}/{}", self.endpoint, self.segments.join("/"))
    }

    /// Returns the endpoint and the first `length` segments.
    fn prefix(&self, length: usize) -> (&str, &[String]) {
        (&self.endpoint, &self.segments[..length])
    }
}

/// Returns the rules that allow all `requests`, one for each pattern of path.
pub(super) fn rules_for(requests: BTreeSet<ObservedRequest>) -> Vec<String> {
    let mut requests: Vec<_> = requests.into_iter().collect();
    let longest = requests.iter().map(|request| request.segments.len()).max().unwrap_or(0);
    for position in 0..longest {
        for index in requests_that_vary_at(position, &requests) {
            requests[index].segments[position] = "*".into();
        }
    }

    let mut methods_by_target: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for request in &requests {
        methods_by_target.entry(request.target()).or_default().insert(&request.method);
    }
    let to_rule =
        |(target, methods): (String, BTreeSet<&str>)| format!("{} {target}", Vec::from_iter(methods).join(","));
    methods_by_target.into_iter().map(to_rule).collect()
}

/// Returns the indexes of the requests whose segment at `position` names an object.
fn requests_that_vary_at(position: usize, requests: &[ObservedRequest]) -> Vec<usize> {
    let mut collections = BTreeSet::new();
    let mut requests_by_prefix: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, request) in requests.iter().enumerate() {
        if request.segments.len() > position {
            requests_by_prefix.entry(request.prefix(position)).or_default().push(index);
        } else if request.segments.len() == position && position > 0 && request.method == "POST" {
            collections.insert(request.prefix(position));
        }
    }

    let mut varying = Vec::new();
    for (prefix, indexes) in requests_by_prefix {
        let names = names_of_objects(position, indexes.iter().map(|index| &requests[*index]));
        varying.extend(indexes.into_iter().filter(|index| {
            let segment = requests[*index].segments[position].as_str();
            is_matched_by_star(segment) && (collections.contains(&prefix) || names.contains(segment))
        }));
    }
    varying
}

/// Returns the segments at `position` that tell one object from another. All `requests` agree before that position.
fn names_of_objects<'a>(position: usize, requests: impl Iterator<Item = &'a ObservedRequest>) -> BTreeSet<&'a str> {
    // Resources are comparable if they are in the same group. This maps each group's segments to those who use them.
    let mut groups: BTreeMap<String, BTreeMap<&str, BTreeSet<&str>>> = BTreeMap::new();
    for request in requests {
        let Ok(address) = request.address.parse::<InstanceAddr>() else {
            // Terraform tells the bridge only the type of a resource, so each request may be for another resource.
            if position > 0 && position + 1 == request.segments.len() && request.method != "POST" {
                let segment = &request.segments[position];
                groups.entry(request.address.clone()).or_default().entry(segment).or_default().insert(segment);
            }
            continue;
        };
        let mut add_to = |group: String| {
            groups.entry(group).or_default().entry(&request.segments[position]).or_default().insert(&request.address);
        };
        if position == 0 {
            continue;
        }
        add_to(address.module.without_keys().qualify(&address.resource));
        let is_last = position + 1 == request.segments.len();
        if is_last && request.method != "POST" && address.resource.mode == Mode::Managed {
            add_to(address.resource.type_name.to_string());
        }
    }

    let mut names = BTreeSet::new();
    for users_by_segment in groups.values() {
        // A segment that several resources use is a part of the API, and names none of them.
        let own: Vec<_> = users_by_segment.iter().filter(|(_, users)| users.len() == 1).collect();
        let users: BTreeSet<_> = own.iter().flat_map(|(_, users)| *users).collect();
        if users.len() > 1 {
            names.extend(own.into_iter().map(|(segment, _)| *segment));
        }
    }
    names
}

/// Returns whether a `*` is sure to match `segment`, wherever it stands in a rule.
fn is_matched_by_star(segment: &str) -> bool {
    segment != "**" && super::http::is_plain_segment(segment)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules(requests: &[&str]) -> Vec<String> {
        let observe = |line: &&str| {
            let [address, method, path] = line.split(' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
            ObservedRequest::new(address, method, &format!("https://h{path}"))
        };
        rules_for(requests.iter().filter_map(observe).collect())
            .iter()
            .map(|rule| rule.replace("https://h", ""))
            .collect()
    }

    #[test]
    fn only_the_names_of_objects_become_stars() {
        assert_eq!(
            rules(&["a_b.x POST /api/things", "a_b.x GET /api/things/7"]),
            ["POST /api/things", "GET /api/things/*"]
        );
        assert_eq!(
            rules(&["a_b.x GET /v1/job/x", "a_b.y DELETE /v1/job/y", "a_b.x PUT /v1/job/x/plan", "a_b.x PUT /v1/jobs"]),
            ["DELETE,GET /v1/job/*", "PUT /v1/job/*/plan", "PUT /v1/jobs"]
        );
        assert_eq!(rules(&["a_b.x[0] GET /t/0/size", "a_b.x[1] GET /t/1/size"]), ["GET /t/*/size"]);
        assert_eq!(rules(&["a_b GET /t/x", "a_b GET /t/y"]), ["GET /t/*"]);

        for unrelated in [
            ["a_b.x GET /api/things/1", "a_b.y GET /api/users/1"],
            ["a_b.x POST /api/things", "a_b.y POST /api/users"],
            ["a_b.x GET /v1/jobs", "a_c.y GET /v1/nodes"],
            ["a_b.x GET /t/a%2Fb", "a_b.y GET /t/c%2Fd"],
        ] {
            assert!(!rules(&unrelated).concat().contains('*'), "{unrelated:?}");
        }
    }

    #[test]
    fn a_request_cannot_choose_its_own_wildcards() {
        assert_eq!(rules(&["a_b.x GET /**", "a_b.x * /a", "a_b.x GET /a/..%2Fb"]), ["GET /%2A%2A"]);
    }
}
