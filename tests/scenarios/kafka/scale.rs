//! "Stalled plan": hundreds of topics and ACLs, and a cluster that stops answering.

use bulkhead_tests::KafkaFault;

use super::*;

const TOPICS: usize = 600;
const ACLS: usize = 500;

/// Whether a `Metadata` request of version 9 names one topic, and turns auto-creation off.
fn asks_for_one_topic(call: &KafkaCall) -> bool {
    let [0, 2, length, rest @ ..] = call.body() else { return false };
    let (name, flags) = rest.split_at(usize::from(*length) - 1);
    name.starts_with(b"estate-") && flags == [0; 5]
}

#[test]
fn stalled_plan() {
    let (project, kafka) = direct(&Kafka::estate(TOPICS, ACLS));
    project.run(&format!("{APPLY} -parallelism=32")).exits(0).prints("1100 added");
    assert_eq!(kafka.topics("--list").lines().filter(|name| name.starts_with("estate-")).count(), TOPICS);

    let healthy = tap(&project);
    project.run(&format!("{PLAN} -parallelism=16")).exits(0);
    let (calls, connections) = (healthy.take_calls(), healthy.connections());
    assert!(connections <= 16, "{connections} connections");
    assert!(calls.iter().filter(|call| call.is(KafkaApi::Metadata)).all(asks_for_one_topic));
    // A slow machine may outlast a listing or two.
    let listings = count(&calls, KafkaApi::DescribeAcls);
    assert!((1..=6).contains(&listings), "{listings} listings");
    assert_eq!(calls.len(), 2 * TOPICS + listings + connections);

    // Whatever is asked after the first timeout would wait out another. So the time that a stalled
    // plan takes shows in how many requests it leaves unanswered: one or two for each of 64 reads.
    project.write("bulkhead.toml", "[providers.kafka]\nlimits.idle_timeout = \"5s\"\n");
    for answered in [0, TOPICS] {
        let (stalling, mut seen) = (tap(&project), 0);
        stalling.intercept(move |_| {
            seen += 1;
            (seen > answered).then_some(KafkaFault::Silence)
        });
        let silence = format!("tcp://127.0.0.1:{} sent nothing for 5s", stalling.port());
        project.run(PLAN).exits(1).reports(&silence).reports("idle_timeout").never_shows("to add");
        let unanswered = stalling.take_calls().len() - answered;
        assert!(unanswered <= 2 * (64 + 3), "{unanswered} unanswered requests");
    }

    // This would fail at once if the lock were still held.
    connect(&project, &kafka.ports.open, NO_TLS).write("bulkhead.toml", "").run(PLAN).exits(0);
}
