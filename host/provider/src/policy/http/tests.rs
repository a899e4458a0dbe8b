use std::path::Path;

use bulkhead_model::{Source, Value};
use percent_encoding::percent_decode_str;
use url::Url;

use super::*;
use crate::Policy;
use crate::policy::Endpoint;

fn grants(allow: &str) -> Grants {
    let source = Source { name: "policy.toml".into(), text: format!("[providers.a]\nsource = 'a.wasm'\n{allow}") };
    Policy::parse(Path::new("."), Path::new("policy.toml"), source, true).unwrap().grants("a", &[]).unwrap()
}

fn ruled(rule: &str) -> Grants {
    grants(&format!("allow.http = [{rule:?}]"))
}

/// Judges a request such as `GET /things name:value`, to `https://api.test`.
fn judge(grants: &Grants, line: &str, intent: Intent) -> Result<Effect, Diagnostic> {
    let mut words = line.split(' ');
    let method = words.next().unwrap();
    let url = Url::parse(&format!("https://api.test{}", words.next().unwrap())).unwrap();
    let headers: Vec<_> = words.filter_map(|word| word.split_once(':')).collect();
    let headers: Vec<_> = headers.iter().map(|(name, value)| Header { name, value: Some(value.as_bytes()) }).collect();
    let endpoint = &Endpoint::from_url(&url).unwrap();
    let request = HttpRequest {
        method,
        url: &url,
        endpoint,
        headers: &headers,
        login: line.ends_with(" login").then_some(Login::OAuthToken),
    };
    grants.judge_http(&ConfiguredEndpoints::new(&grants.allow, &Value::NULL), &request, intent)
}

#[track_caller]
fn assert_paths(pattern: &str, accepted: &[&str], refused: &[&str]) {
    let grants = ruled(&format!("GET https://api.test{pattern}"));
    for (paths, is_accepted) in [(accepted, true), (refused, false)] {
        for path in paths {
            assert_eq!(judge(&grants, &format!("GET {path}"), Intent::Read).is_ok(), is_accepted, "{pattern} {path}");
        }
    }
}

#[test]
fn a_star_is_one_segment_and_two_stars_are_any_number() {
    assert_paths("/a/*", &["/a/1", "/a/1/", "/%61/1?x=/..", "/a/C%23", "/a/1.2"], &["/a", "/a/", "/a/1/2", "/A/1"]);
    assert_paths("/a/**", &["/a", "/a/1/2", "/a/1%2F2", "/a//1;v=2"], &["/ab", "/", "/a%2F1", "/a;x/1"]);
    assert_paths("/a/**/plan", &["/a/plan", "/a/1%2F2/plan"], &["/a/1%3F/plan", "/a/1;/plan", "/a/plan/x"]);
    assert_paths("/a/*/**/plan", &["/a/1/plan", "/a/1%2F2/plan"], &["/a/plan", "/a//plan", "/a/%2F/plan"]);
    assert_paths("/a/x%2Fy", &["/a/x%2fy"], &["/a/x/y"]);
    assert_paths("/", &["/", ""], &["/a"]);
}

#[test]
fn a_path_that_could_mean_two_things_is_refused() {
    assert_paths("/a/*", &[], &["/a/1%2F2", "/a/1%5C2", "/a/1%252F2", "/a//", "/a/;x", "/a/%20", "/a/1%EF%BC%8F2"]);
    let climbing = ["/a/../b", "/a/%2e%2e/b", "/a/..%2Fb", "/a/..;/b", "/a/%252e%252e/b", "/a/..%20/b", "/a/..%00/b"];
    assert_paths("/a/**", &[], &climbing);
    assert_paths("/a/**", &[], &["/a/%c0%ae%c0%ae/b", "/a/%u002e%u002e/b", "/a/%EF%BC%8E%EF%BC%8E/b", "/a\\..\\b"]);
    assert_paths("/**", &climbing, &[]);
}

#[test]
fn a_header_condition_needs_exactly_one_matching_value() {
    let grants = grants("allow.net = ['https://api.test']\nallow.http_read = ['POST / X-Amz-Target:SQS.Get*']");
    let is_read = |rest: &str| judge(&grants, &format!("POST {rest}"), Intent::Read).is_ok();
    assert!(is_read("/ x-amz-target:SQS.GetUrl"));
    for rest in [
        "/",
        "/ x-amz-target:SQS.Delete",
        "/ x-amz-target:SQS.GetUrl,SQS.Delete",
        "/ x-amz-target:SQS.GetUrl x-amz-target:SQS.Delete",
        "/ x-amz-target:SQS.GetUrl x_amz_target:SQS.Delete",
        "/?Action=Delete x-amz-target:SQS.GetUrl",
    ] {
        assert!(!is_read(rest), "{rest}");
    }
}

#[test]
fn under_an_operators_policy_only_a_token_url_counts_as_a_login() {
    let grants = grants("allow.net = ['https://api.test']");
    for (path, is_read) in [
        ("/oauth/token", true),
        ("/access_token", true),
        ("/jobs/1/stop", false),
        ("/?Action=Delete", false),
        ("/stop;/token", false),
    ] {
        assert_eq!(judge(&grants, &format!("POST {path} login"), Intent::Read).is_ok(), is_read, "{path}");
    }
}

#[test]
fn the_lines_that_a_denial_gives_allow_the_request() {
    for line in ["POST /search", "PUT /a*b/c%2Fd;e/", "REPORT /"] {
        let denial = judge(&ruled("GET https://other.test/**"), line, Intent::Read).unwrap_err();
        let lines: Vec<_> = denial.missing_grants.iter().map(|grant| grant.line.as_str()).collect();
        assert!(matches!(judge(&grants(&lines.join("\n")), line, Intent::Read), Ok(Effect::ListedRead(_))), "{line}");
    }
}

#[test]
fn vague_rules_are_refused() {
    for rule in [
        "https://api.test/**",
        "GET https://api.test",
        "GET api.test/a",
        "GET tcp://api.test:1/a",
        "GET,* /a",
        "GET /a*",
        "GET /a/../b",
        "GET /a?b=c",
        "GET /a b",
        "GET /a b:*c",
    ] {
        assert!(rule.parse::<HttpRule>().is_err(), "{rule}");
    }
    assert!("get, post  https://*.api.test:*/a".parse::<HttpRule>().is_ok());
}

/// Reads a path as a server with some of the known quirks does. Each bit of `quirks` turns one on.
fn read_as_server(path: &str, quirks: u32) -> Vec<String> {
    let has = |bit: u32| quirks & (1 << bit) != 0;
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut path = path.to_owned();
    // A proxy decodes the path, and the server behind it parses the result as a URL.
    for _ in 0..quirks & 3 {
        path = decode(&path).split(['?', '#', '\0']).next().unwrap().to_owned();
    }
    if has(2) {
        path = path.replace('\\', "/").replace('．', ".").replace('／', "/");
    }
    if has(3) {
        path = path.split(';').next().unwrap().to_owned();
    }
    let mut segments = Vec::new();
    for segment in split_path(&path) {
        let segment = if has(4) { segment.split(';').next().unwrap() } else { segment };
        let segment = decode(segment);
        match if has(5) { segment.trim_end() } else { &segment } {
            "." => {}
            "" if has(6) => {}
            ".." => drop(segments.pop()),
            other => segments.push(other.to_owned()),
        }
    }
    segments
}

fn matches_naively(pattern: &[&str], path: &[String]) -> bool {
    match (pattern, path) {
        ([], _) => path.is_empty(),
        (["**", rest @ ..], _) => (0..=path.len()).any(|skipped| matches_naively(rest, &path[skipped..])),
        (_, []) => false,
        ([part, rest @ ..], [segment, others @ ..]) => {
            (part == segment || (*part == "*" && !segment.is_empty())) && matches_naively(rest, others)
        }
    }
}

#[test]
fn no_accepted_url_leaves_its_rule_on_any_server() {
    const TRICKS: [&str; 24] = [
        "a", "b", "A", "%61", "/", "/", "/", ".", "..", "%2e", "%2E%2e", "%252e", "%2F", "%252f", "\\", "%5C", ";",
        "%3B", "%3F", "%23", "%00", "%20", "．", "／",
    ];
    let mut random = fastrand::Rng::with_seed(18);
    let mut accepted_with_tricks = 0;
    for _ in 0..150 {
        let pattern: Vec<&str> = (0..random.usize(1..5)).map(|_| ["a", "b", "*", "**"][random.usize(..4)]).collect();
        let grants = ruled(&format!("GET https://api.test/{}", pattern.join("/")));
        for _ in 0..60 {
            // Most paths follow the pattern, since a random path would hardly ever be accepted.
            let mut path = String::new();
            for part in &pattern {
                path.push('/');
                if !part.starts_with('*') && random.u8(..8) > 0 {
                    path += part;
                } else {
                    path.extend((0..random.usize(..5)).map(|_| TRICKS[random.usize(..TRICKS.len())]));
                }
            }
            if judge(&grants, &format!("GET {path}"), Intent::Read).is_err() {
                continue;
            }
            let url = Url::parse(&format!("https://api.test{path}")).unwrap();
            accepted_with_tricks += usize::from(!RequestPath::new(url.path()).is_plain());
            for quirks in 0..128 {
                let seen = read_as_server(url.path(), quirks);
                assert!(
                    matches_naively(&pattern, &seen),
                    "{pattern:?} accepted {url}, which is {seen:?} to {quirks:b}"
                );
            }
        }
    }
    assert!(accepted_with_tricks > 500, "only {accepted_with_tricks} unusual paths were accepted");
}
