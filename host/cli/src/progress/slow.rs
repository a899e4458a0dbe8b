//! Says which operations are taking long, and what they wait for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_sandbox::Running;
use bulkhead_views::render::style::{BOLD, paint};
use bulkhead_views::render::text::{counted, duration, first_few, one_line};

/// An operation is slow from this age on.
pub(super) const THRESHOLD: Duration = Duration::from_secs(10);

const MAX_LINES: usize = 5;

/// What is told of a [`Running`] operation.
struct Operation {
    subject: String,
    name: &'static str,
    elapsed: Duration,
    waiting_for: Option<String>,
    progress: Option<String>,
}

/// A line for each slow operation, oldest first. If there are many, those that wait for the same
/// thing share a line.
pub(crate) fn lines(running: Vec<Running>) -> Vec<String> {
    let operations =
        running.into_iter().map(|Running { subject, operation, elapsed, waiting_for, progress, .. }| Operation {
            subject,
            name: operation,
            elapsed,
            waiting_for,
            progress,
        });
    describe(operations.collect())
}

fn describe(mut running: Vec<Operation>) -> Vec<String> {
    running.retain(|operation| operation.elapsed >= THRESHOLD);
    running.sort_by(|a, b| (b.elapsed.as_secs(), &a.subject).cmp(&(a.elapsed.as_secs(), &b.subject)));
    if running.len() <= MAX_LINES {
        return running.iter().map(|operation| line(&[operation])).collect();
    }
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for operation in &running {
        alike.entry((operation.name, &operation.waiting_for)).or_default().push(operation);
    }
    let mut groups: Vec<_> = alike.into_values().collect();
    groups.sort_by_key(|group| Reverse((group.len(), group.first().map(|oldest| oldest.elapsed.as_secs()))));
    let left_out: usize = groups.iter().skip(MAX_LINES).map(Vec::len).sum();
    let rest = (left_out > 0).then(|| format!("  and {}", counted(left_out, "more slow operation")));
    groups.iter().take(MAX_LINES).map(|group| line(group)).chain(rest).collect()
}

fn line(group: &[&Operation]) -> String {
    let Some(oldest) = group.first() else { return String::new() };
    let subjects = paint(BOLD, first_few(group.iter().map(|operation| &operation.subject)));
    let mut line = format!("  {subjects}: still in {} after {}", oldest.name, duration(oldest.elapsed));
    line +=
        &oldest.waiting_for.as_ref().map_or(", computing".into(), |what| format!(", waiting for {}", one_line(what)));
    line.extend(oldest.progress.iter().filter(|_| group.len() == 1).map(|news| format!(" ({})", one_line(news))));
    line
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;

    use super::*;

    fn running(subject: &str, seconds: u64, waiting_for: &str) -> Operation {
        let (subject, waiting_for) = (subject.to_owned(), Some(waiting_for.to_owned()));
        Operation { subject, name: "read", elapsed: Duration::from_secs(seconds), waiting_for, progress: None }
    }

    fn plain(running: Vec<Operation>) -> Vec<String> {
        describe(running).iter().map(|line| strip_str(line).to_string()).collect()
    }

    #[test]
    fn only_slow_operations_are_named() {
        let polling = Operation { progress: Some("2 of 3 healthy".into()), ..running("a.c", 75, "a sleep") };
        assert_eq!(
            plain(vec![running("a.a", 9, "x"), running("a.b", 10, "y"), polling]),
            [
                "  a.c: still in read after 1m15s, waiting for a sleep (2 of 3 healthy)",
                "  a.b: still in read after 10s, waiting for y",
            ]
        );
    }

    #[test]
    fn many_are_summarised() {
        let same = (0..9).map(|n| running(&format!("a.n[{n}]"), 12, "the server"));
        let distinct = (0..7).map(|n| running(&format!("b.n[{n}]"), 30, &format!("lock {n}")));
        let lines = plain(same.chain(distinct).collect());
        assert_eq!(lines[0], "  a.n[0], a.n[1], a.n[2] and 6 more: still in read after 12s, waiting for the server");
        assert_eq!(lines[MAX_LINES..], ["  and 3 more slow operations"]);
    }
}
