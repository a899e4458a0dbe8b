//! Describes the provider operations that are taking long, and what they are waiting for.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use bulkhead_sandbox::Running;
use bulkhead_views::render::style::{BOLD, paint};
use bulkhead_views::render::text::{counted, duration, first_few, one_line};

/// An operation is slow once it has run for this long.
pub(super) const THRESHOLD: Duration = Duration::from_secs(10);

const MAX_LINES: usize = 5;

/// Returns a line for each slow operation, oldest first. If there are many, those that wait for the same thing share
/// a line.
pub(crate) fn describe(mut operations: Vec<Running>) -> Vec<String> {
    operations.retain(|running| running.elapsed >= THRESHOLD);
    operations.sort_by(|left, right| {
        let oldest_first = right.elapsed.as_secs().cmp(&left.elapsed.as_secs());
        oldest_first.then_with(|| left.subject.cmp(&right.subject))
    });
    if operations.len() <= MAX_LINES {
        return operations.iter().map(|running| describe_group(&[running])).collect();
    }

    let mut by_kind_and_cause = BTreeMap::<_, Vec<_>>::new();
    for running in &operations {
        by_kind_and_cause.entry((running.operation, &running.waiting_for)).or_default().push(running);
    }
    let mut groups: Vec<_> = by_kind_and_cause.into_values().collect();
    groups.sort_by_key(|group| Reverse((group.len(), group.first().map(|oldest| oldest.elapsed.as_secs()))));

    let mut lines: Vec<_> = groups.iter().take(MAX_LINES).map(|group| describe_group(group)).collect();
    let omitted: usize = groups.iter().skip(MAX_LINES).map(Vec::len).sum();
    if omitted > 0 {
        lines.push(format!("  and {}", counted(omitted, "more slow operation")));
    }
    lines
}

fn describe_group(group: &[&Running]) -> String {
    let Some(oldest) = group.first() else { return String::new() };
    let subjects = paint(BOLD, first_few(group.iter().map(|running| &running.subject)));
    let activity = match &oldest.waiting_for {
        Some(cause) => format!("waiting for {}", one_line(cause)),
        None => "computing".to_owned(),
    };
    let line = format!("  {subjects}: still in {} after {}, {activity}", oldest.operation, duration(oldest.elapsed));
    match &oldest.progress {
        Some(progress) if group.len() == 1 => format!("{line} ({})", one_line(progress)),
        _ => line,
    }
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;

    use super::*;

    fn running(subject: &str, seconds: u64, waiting_for: &str) -> Running {
        let mut running = Running::new(subject.to_owned(), "read", Duration::from_secs(seconds));
        running.waiting_for = Some(waiting_for.to_owned());
        running
    }

    fn uncolored_lines(running: Vec<Running>) -> Vec<String> {
        describe(running).iter().map(|line| strip_str(line).to_string()).collect()
    }

    #[test]
    fn only_slow_operations_are_named() {
        let mut polling = running("a.c", 75, "a sleep");
        polling.progress = Some("2 of 3 healthy".into());
        assert_eq!(
            uncolored_lines(vec![running("a.a", 9, "x"), running("a.b", 10, "y"), polling]),
            [
                "  a.c: still in read after 1m15s, waiting for a sleep (2 of 3 healthy)",
                "  a.b: still in read after 10s, waiting for y",
            ]
        );
    }

    #[test]
    fn many_are_summarised() {
        let same = (0..9).map(|index| running(&format!("a.n[{index}]"), 12, "the server"));
        let distinct = (0..7).map(|index| running(&format!("b.n[{index}]"), 30, &format!("lock {index}")));
        let lines = uncolored_lines(same.chain(distinct).collect());
        assert_eq!(lines[0], "  a.n[0], a.n[1], a.n[2] and 6 more: still in read after 12s, waiting for the server");
        assert_eq!(lines[MAX_LINES..], ["  and 3 more slow operations"]);
    }
}
