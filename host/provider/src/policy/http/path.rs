//! The path in an HTTP rule, and the paths of requests that it matches.
//!
//! Servers disagree about what a path means. One decodes `%2F` before it splits the path, another drops what follows a
//! `;`, and a proxy in front of either may decode the path a second time. So a pattern matches a path only if it would
//! match under each of those readings.

use std::str::FromStr;

use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;

/// The characters at which some server splits a segment in two.
const SEPARATORS: [char; 2] = ['/', '\\'];

/// The characters at which some server takes the path to end.
const TERMINATORS: [char; 3] = [';', '?', '#'];

/// The number of times that a segment is decoded. One that is encoded more often than this is refused.
const MAX_DECODINGS: usize = 4;

/// A path whose segments may be `*`, which is any one segment, or `**`, which is any number of them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct PathPattern(Vec<Part>);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    /// A segment with exactly these bytes, once it is decoded.
    Literal(Vec<u8>),
    AnySegment,
    AnySegments,
}

/// The path of a request, with what servers might make of each segment.
pub(super) struct RequestPath(Vec<Segment>);

struct Segment {
    decoded: Vec<u8>,
    /// Whether a server might see several segments here.
    may_split: bool,
    /// Whether a server might see an empty segment here, or none.
    may_vanish: bool,
    /// Whether a server might ignore the rest of the path.
    may_end_path: bool,
    /// Whether a server might read a part of the segment as `..`, or the segment is too odd to say.
    may_climb: bool,
}

impl RequestPath {
    /// Splits the path of a URL as it is sent. A slash at its end makes no difference.
    pub(super) fn new(path: &str) -> Self {
        Self(split(path).map(Segment::new).collect())
    }

    /// Returns whether some server could read this path as leading anywhere else than it seems to.
    pub(super) fn may_climb(&self) -> bool {
        self.0.iter().any(|segment| segment.may_climb)
    }

    /// Returns whether all servers read this path in the same way.
    pub(super) fn is_plain(&self) -> bool {
        self.0.iter().all(Segment::is_plain)
    }
}

impl Segment {
    fn is_plain(&self) -> bool {
        !self.may_split && !self.may_vanish && !self.may_end_path && !self.may_climb
    }

    fn new(text: &str) -> Self {
        let decoded = percent_decode_str(text).collect();
        let Some(text) = decode_fully(text) else {
            return Self { decoded, may_split: true, may_vanish: true, may_end_path: true, may_climb: true };
        };

        let mut pieces = text.split(|character| SEPARATORS.contains(&character) || TERMINATORS.contains(&character));
        let may_vanish = pieces.clone().next().is_some_and(|first| first.trim().is_empty());
        Self {
            decoded,
            may_split: text.contains(SEPARATORS),
            may_vanish,
            may_end_path: text.contains(TERMINATORS),
            // Windows drops the spaces and the dots at the end of a name.
            may_climb: pieces.any(|piece| piece.contains('.') && piece.trim_matches(['.', ' ']).is_empty()),
        }
    }
}

/// Returns `text` as the most lenient server would read it, or `None` if it is malformed.
fn decode_fully(text: &str) -> Option<String> {
    let mut text = text.to_owned();
    for _ in 0..=MAX_DECODINGS {
        // IIS decodes `%u002e` as a dot.
        if text.contains("%u") || text.contains("%U") {
            return None;
        }
        let decoded = percent_decode_str(&text).decode_utf8().ok()?;
        // Normalization turns a full-width dot or slash into the ordinary one.
        let decoded: String = if decoded.is_ascii() { decoded.into_owned() } else { decoded.nfkc().collect() };
        if decoded.contains(char::is_control) {
            return None;
        }
        if decoded == text {
            return Some(text);
        }
        text = decoded;
    }
    None
}

/// Returns whether all servers read this segment of a path in the same way.
pub(crate) fn is_plain_segment(text: &str) -> bool {
    Segment::new(text).is_plain()
}

/// Returns the segments of a path. The path `/` has none.
pub(crate) fn split(path: &str) -> impl Iterator<Item = &str> {
    path.strip_suffix('/').unwrap_or(path).split('/').skip(1)
}

impl PathPattern {
    /// Returns whether every reading of `path` matches this pattern.
    pub(super) fn matches(&self, path: &RequestPath) -> bool {
        // No path leads out of a whole origin.
        if self.0 == [Part::AnySegments] {
            return true;
        }
        if path.may_climb() {
            return false;
        }

        // `is_reached[n]` says whether the parts so far can match exactly the first `n` segments.
        let mut is_reached = vec![false; path.0.len() + 1];
        is_reached[0] = true;
        for (position, part) in self.0.iter().enumerate() {
            let later_parts = &self.0[position + 1..];
            let before = std::mem::replace(&mut is_reached, vec![false; path.0.len() + 1]);
            if *part == Part::AnySegments {
                is_reached.clone_from(&before);
            }
            for (index, segment) in path.0.iter().enumerate() {
                let may_start_here = if *part == Part::AnySegments { is_reached[index] } else { before[index] };
                is_reached[index + 1] |= may_start_here && part.accepts(segment, later_parts);
            }
        }
        is_reached[path.0.len()]
    }
}

impl Part {
    fn accepts(&self, segment: &Segment, later_parts: &[Self]) -> bool {
        // If the path ended at this segment, the later parts of the pattern would be left unmatched.
        let could_skip_later_parts = segment.may_end_path && !later_parts.is_empty();
        let could_add_segments = segment.may_split && later_parts.first() != Some(&Self::AnySegments);
        match self {
            Self::Literal(bytes) => *bytes == segment.decoded,
            Self::AnySegment => !segment.may_vanish && !could_add_segments && !could_skip_later_parts,
            Self::AnySegments => !could_skip_later_parts,
        }
    }
}

impl FromStr for PathPattern {
    type Err = &'static str;

    fn from_str(path: &str) -> Result<Self, Self::Err> {
        if path.contains(['?', '#']) {
            return Err("a rule has no query, since the query of a request is ignored");
        }
        if RequestPath::new(path).may_climb() {
            return Err("its path has a `.` or `..` segment, or an invalid escape");
        }
        let parts = split(path).map(|segment| match segment {
            "*" => Ok(Part::AnySegment),
            "**" => Ok(Part::AnySegments),
            _ if segment.contains('*') => Err("a `*` or `**` must be a whole segment; write `%2A` for a literal star"),
            _ => Ok(Part::Literal(percent_decode_str(segment).collect())),
        });
        parts.collect::<Result<_, _>>().map(Self)
    }
}
