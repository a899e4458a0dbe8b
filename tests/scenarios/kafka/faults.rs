//! Brokers that lag, step down, hang up or talk nonsense: real Kafka, behind a proxy that meddles.

use bulkhead_tests::{KafkaFault, Listener};

use super::*;

/// Gives the topic in a `Metadata` answer this error. The names in these tests start with `fault-`.
#[allow(clippy::ptr_arg, reason = "other edits change the length")]
fn topic_error<const CODE: u8>(answer: &mut Vec<u8>) {
    answer.windows(6).position(|bytes| bytes == b"fault-").inspect(|name| answer[name - 2] = CODE);
}

const UNKNOWN_TOPIC: KafkaFault = KafkaFault::Edit(topic_error::<3>);

#[test]
fn a_new_topic_may_hide_for_three_reads_and_a_deleted_one_stays_deleted() {
    let project = project(&topic("fault-shy"));
    let tap = tap(&project);
    let mut hidden = 0;
    tap.intercept(move |call| {
        hidden = if call.is(KafkaApi::CreateTopics) { 3 } else { hidden };
        (call.is(KafkaApi::Metadata) && hidden > 0).then(|| hidden -= 1).map(|()| UNKNOWN_TOPIC)
    });
    project.run(APPLY).exits(0).prints("1 added");
    let calls = tap.take_calls();
    assert_eq!(count(&calls, KafkaApi::CreateTopics), 1);
    assert!(calls.iter().rev().take_while(|call| call.is(KafkaApi::Metadata)).count() > 3);

    // One lagging broker does not make it gone.
    let mut lags = true;
    tap.intercept(move |call| (call.is(KafkaApi::Metadata) && std::mem::take(&mut lags)).then_some(UNKNOWN_TOPIC));
    project.run(PLAN).exits(0);

    Kafka::shared().topics("--delete --topic fault-shy");
    project.run(PLAN).exits(2).prints("1 to add");
    assert!(!Kafka::shared().topics("--list").contains("fault-shy"));
}

#[test]
fn no_failed_read_is_taken_for_a_deletion() {
    let project = project(&(topic("fault-read") + &acl("fault-read")));
    let tap = tap(&project);
    converge(&project, "2 added");
    let resources = project.state()["resources"].take();
    project.edit("provider.tf", NO_TLS, &format!("{NO_TLS}\ntimeout = 1"));

    let fails = |api, fault: fn() -> KafkaFault, cause: &str| {
        tap.intercept(move |call| call.is(api).then(fault));
        project.run(APPLY).exits(1).reports(cause).never_shows("to add").never_shows("bug in the provider");
        assert_eq!(project.state()["resources"], resources);
    };
    fails(KafkaApi::Metadata, || KafkaFault::Edit(topic_error::<5>), "the topic has no leader");
    fails(KafkaApi::Metadata, || KafkaFault::Edit(topic_error::<200>), "error code 200");
    fails(KafkaApi::Metadata, || KafkaFault::HangUp, &format!("127.0.0.1:{}", tap.port()));
    fails(KafkaApi::Metadata, || KafkaFault::Edit(|answer| answer[3] ^= 1), "belongs to another request");
    for api in [KafkaApi::ApiVersions, KafkaApi::Metadata, KafkaApi::DescribeConfigs, KafkaApi::DescribeAcls] {
        fails(api, || KafkaFault::Edit(|answer| answer.truncate(answer.len() / 2)), "is malformed");
    }
    // No tags, no throttle, and then four thousand million brokers.
    fails(KafkaApi::Metadata, || KafkaFault::Answer(b"\0\0\0\0\0\xff\xff\xff\xff\x0f".into()), "ends too early");
    // No error, and only versions 0 to 3 of Metadata, which could create the topic.
    fails(KafkaApi::ApiVersions, || KafkaFault::Answer(b"\0\0\0\0\0\x01\0\x03\0\0\0\x03".into()), "0 to 3 of Metadata");

    let mut flaky = true;
    tap.intercept(move |call| {
        (call.is(KafkaApi::Metadata) && std::mem::take(&mut flaky)).then_some(KafkaFault::HangUp)
    });
    project.run(PLAN).exits(0);
}

#[test]
fn a_server_that_is_down_or_is_not_kafka_is_named() {
    let (project, kafka) = direct(&topic("fault-down"));
    let down = closed_port();
    let refused = connect(&project, &[down], NO_TLS).run(APPLY).exits(1).never_shows("may have been made");
    refused.reports(&format!("cannot connect to tcp://127.0.0.1:{down}")).reports("refused");
    assert!(addresses(&project).is_empty());

    let web = Listener::start(None, |stream| {
        stream.write_all(b"HTTP/1.1 400 Bad Request\r\n\r\n")?;
        std::io::copy(stream, &mut std::io::sink()).map(drop)
    });
    connect(&project, &[web.port()], NO_TLS).run(APPLY).exits(1).reports("the port of a Kafka broker");

    let [first, second] = kafka.ports.open;
    converge(connect(&project, &[down, first, second], NO_TLS), "1 added");
}

/// Has a broker refuse to create the topic `name`, as one does that is not the controller of a ZooKeeper cluster.
fn deny_being_the_controller(tap: &KafkaTap, name: &str) {
    // No tags, no throttle, one topic, NOT_CONTROLLER and no message.
    let answer = [b"\0\0\0\0\0\x02", &[name.len() as u8 + 1][..], name.as_bytes(), b"\0\x29\0"].concat();
    tap.intercept(move |call| call.is(KafkaApi::CreateTopics).then(|| KafkaFault::Answer(answer.clone())));
}

#[test]
fn a_change_follows_the_controller_once_the_bootstrap_server_has_refused_it() {
    let project = project(&topic("fault-moved"));
    let (bootstrap, former, current, dead) = (tap(&project), tap(&project), tap(&project), closed_port());
    [&bootstrap, &former].into_iter().for_each(|tap| deny_being_the_controller(tap, "fault-moved"));
    bootstrap.advertise(&[former.port(), dead, current.port()]);
    converge(connect(&project, &[bootstrap.port(), former.port(), current.port(), dead], NO_TLS), "1 added");
    assert_eq!([bootstrap, former, current].map(|tap| count(&tap.take_calls(), KafkaApi::CreateTopics)), [1, 1, 1]);
}

#[test]
fn an_advertised_broker_needs_a_grant_too() {
    let project = project(&topic("fault-elsewhere"));
    let (elsewhere, bootstrap) = (tap(&project), tap(&project));
    deny_being_the_controller(&bootstrap, "fault-elsewhere");
    bootstrap.advertise(&[elsewhere.port(); 2]);
    let line = format!(r#"allow.net = ["tcp://127.0.0.1:{}"]"#, elsewhere.port());
    project.run(APPLY).exits(1).reports("advertises this address").reports(&line).never_shows("may have been made");
    assert_eq!(elsewhere.connections(), 0);
    assert!(addresses(&project).is_empty());

    converge(project.write("bulkhead.toml", format!("[providers.kafka]\n{line}\n")), "1 added");
    assert_eq!(count(&elsewhere.take_calls(), KafkaApi::CreateTopics), 1);
}

#[test]
fn a_broker_that_still_has_a_deleted_topic_does_not_bring_it_back() {
    let project = project(&topic("fault-stale"));
    let tap = tap(&project);
    converge(&project, "1 added");
    // The bootstrap server has heard of the delete. The next broker has not, but soon does.
    let mut looks = 0;
    tap.intercept(move |call| {
        let is_about_it = call.is(KafkaApi::Metadata) && call.body().windows(6).any(|bytes| bytes == b"fault-");
        looks += usize::from(is_about_it);
        (is_about_it && looks != 2).then_some(UNKNOWN_TOPIC)
    });
    project.run(PLAN).exits(2).prints("has been deleted").prints("1 to add");
}

#[test]
fn a_topic_is_not_gone_while_no_other_broker_can_be_asked() {
    let (project, kafka) = direct(&topic("fault-alone"));
    converge(connect(&project, &kafka.ports.open[..1], NO_TLS), "1 added");
    kafka.topics("--delete --topic fault-alone");
    let other = format!("tcp://127.0.0.1:{}", kafka.ports.open[1]);
    let mut refused = None;
    wait_until("the delete to show", || refused.insert(project.run(PLAN)).code != Some(0));
    refused.unwrap().exits(1).reports("must confirm that it is absent").reports(&other);
}

/// `ControllerApis.deleteTopics` looks the name up and then deletes the id, and another delete can come in between.
#[test]
fn a_delete_that_another_overtakes_has_succeeded() {
    fn unknown_topic_id(answer: &mut Vec<u8>) {
        let name = answer.windows(10).position(|bytes| bytes == b"fault-race").unwrap();
        answer.splice(name + 10..name + 12, [0, 100]);
    }
    let project = project(&topic("fault-race"));
    let tap = tap(&project);
    project.run(APPLY).exits(0);
    tap.intercept(|call| call.is(KafkaApi::DeleteTopics).then_some(KafkaFault::Edit(unknown_topic_id)));
    project.run(DESTROY).exits(0).prints("1 destroyed");
}

#[test]
fn a_new_topic_that_is_slow_to_show_is_not_tainted() {
    let project = project(&topic("fault-slow"));
    let (tap, mut was_created) = (tap(&project), false);
    tap.intercept(move |call| {
        was_created |= call.is(KafkaApi::CreateTopics);
        (was_created && call.is(KafkaApi::Metadata)).then_some(UNKNOWN_TOPIC)
    });
    project.edit("provider.tf", NO_TLS, &format!("{NO_TLS}\ntimeout = 1"));
    project.run(APPLY).exits(0).reports("the topic was created, but could not be read back");
    tap.intercept(|_| None);
    project.edit("provider.tf", "timeout = 1", "").run(PLAN).exits(0);
}

#[test]
fn a_create_whose_answer_is_lost_is_not_repeated_and_stays_on_record() {
    let project = project(&topic("fault-lost"));
    let tap = tap(&project);
    tap.intercept(|call| call.is(KafkaApi::CreateTopics).then_some(KafkaFault::LoseAnswer));
    project.run(APPLY).exits(1).reports("closed the connection").prints("may have been made");
    assert_eq!(count(&tap.take_calls(), KafkaApi::CreateTopics), 1);
    converge(&project, "0 added, 0 changed, 0 destroyed");
    assert_eq!(addresses(&project), ["kafka_topic.it"]);
}

/// Hides the topic from the next `count` requests for its metadata, as brokers do that are behind the controller.
fn lag_for(tap: &KafkaTap, mut count: usize) {
    tap.intercept(move |call| {
        let is_about_topic = call.is(KafkaApi::Metadata) && call.body().windows(6).any(|bytes| bytes == b"fault-");
        (is_about_topic && count > 0).then(|| count -= 1).map(|()| UNKNOWN_TOPIC)
    });
}

#[test]
fn a_topic_that_no_broker_has_shown_yet_is_not_gone_in_the_next_run() {
    for (name, is_answer_lost) in [("fault-unseen", false), ("fault-unheard", true)] {
        let project = project(&topic(name));
        let (tap, mut was_created) = (tap(&project), false);
        tap.intercept(move |call| {
            was_created |= call.is(KafkaApi::CreateTopics);
            if is_answer_lost {
                return call.is(KafkaApi::CreateTopics).then_some(KafkaFault::LoseAnswer);
            }
            (was_created && call.is(KafkaApi::Metadata)).then_some(UNKNOWN_TOPIC)
        });
        project.edit("provider.tf", NO_TLS, &format!("{NO_TLS}\ntimeout = 1"));
        project.run(APPLY).exits(is_answer_lost.into());
        // Each lookup asks three times, so this outlasts five of them.
        lag_for(&tap, 15);
        converge(project.edit("provider.tf", "timeout = 1", ""), "0 added, 0 changed, 0 destroyed");
        assert_eq!(addresses(&project), ["kafka_topic.it"]);
    }
}

#[test]
fn asking_the_controller_about_a_create_that_never_arrived_creates_nothing() {
    let project = project(&topic("fault-unsent"));
    let tap = tap(&project);
    tap.intercept(|call| call.is(KafkaApi::CreateTopics).then_some(KafkaFault::HangUp));
    project.run(APPLY).exits(1).prints("may have been made");
    tap.intercept(|_| None);
    project.run(PLAN).exits(2).prints("1 to add");
    assert!(!Kafka::shared().topics("--list").contains("fault-unsent"));
}
