//! Real Apache Kafka on loopback: two brokers, the first of which is also the controller.

mod tap;

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

pub use self::tap::{KafkaApi, KafkaCall, KafkaFault, KafkaTap};
use crate::{Authority, Process, required_path};

/// These JVMs do little work, so they are tuned to start fast.
const JVM: [&str; 4] = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData", "-Xmx512m"];

/// Formats a node's storage and runs it. A shared cluster is never dropped, so a watcher ends the
/// node and removes its files once stdin closes, which happens however the test's process ends.
const LAUNCH: &str = r#"
    exec 3<&0
    (trap '' INT TERM HUP; read -r _ <&3; kill -KILL $$; sleep 1; rm -rf "$PWD") >/dev/null 2>&1 &
    "$@" kafka.tools.StorageTool format --config server.properties --cluster-id YnVsa2hlYWQtdGVzdHMtMQ \
        --add-scram "SCRAM-SHA-256=[name=scram,password=$PASSWORD]" \
        --add-scram "SCRAM-SHA-512=[name=scram,password=$PASSWORD]" || exit
    exec "$@" kafka.Kafka server.properties
"#;

/// A cluster that checks ACLs, and creates any topic that it is asked about unless told not to.
///
/// Anyone who does not log in is a superuser, as are `plain`, `scram` and the authority's clients.
/// The user `guest`, who logs in with PLAIN, has no rights.
pub struct Kafka {
    nodes: [Process; 2],
    /// Where it listens on `127.0.0.1`.
    pub ports: KafkaPorts,
    /// Who signed its certificate, and whose clients it lets in.
    pub authority: Authority,
}

/// The listeners of a [`Kafka`]. Only the first broker has the secured ones.
pub struct KafkaPorts {
    /// No TLS and no login, for each broker.
    pub open: [u16; 2],
    /// TLS with a client certificate.
    pub mutual_tls: u16,
    /// SASL over TLS.
    pub sasl_tls: u16,
    /// SASL in the clear, which a [`KafkaTap`] can read.
    pub sasl: u16,
}

impl Kafka {
    /// Every user's password.
    pub const PASSWORD: &str = "kafka-canary";

    /// The cluster that all tests share. Each keeps to names of its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Kafka> = LazyLock::new(Kafka::start);
        &SHARED
    }

    /// A cluster that stops when this is dropped.
    pub fn start() -> Self {
        let sockets = [(); 6].map(|()| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port on loopback"));
        let [controller, first, second, mutual_tls, sasl_tls, sasl] =
            sockets.map(|socket| socket.local_addr().expect("a bound address").port());
        let (authority, password) = (Authority::generate(), Self::PASSWORD);
        let common = format!(
            "controller.quorum.voters=1@127.0.0.1:{controller}
            controller.listener.names=CONTROLLER
            inter.broker.listener.name=OPEN
            listener.security.protocol.map=CONTROLLER:PLAINTEXT,OPEN:PLAINTEXT,MUTUAL:SSL,LOGIN:SASL_SSL,BARE:SASL_PLAINTEXT
            log.dirs=data
            log.index.size.max.bytes=4096
            log.cleaner.dedupe.buffer.size=2097152
            broker.session.timeout.ms=120000
            auto.create.topics.enable=true
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS;User:plain;User:scram;User:CN=rcgen self signed cert\n"
        );
        let logins = ["login", "bare"].map(|listener| {
            let (key, modules) = (format!("listener.name.{listener}"), "org.apache.kafka.common.security");
            let users = format!(r#"user_plain="{password}" user_guest="{password}""#);
            format!(
                "{key}.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
                {key}.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required {users};
                {key}.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;
                {key}.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;\n"
            )
        });
        let listeners = [("OPEN", first), ("MUTUAL", mutual_tls), ("LOGIN", sasl_tls), ("BARE", sasl)];
        let listeners = listeners.map(|(name, port)| format!("{name}://127.0.0.1:{port}")).join(",");
        let leader = format!(
            "node.id=1
            process.roles=broker,controller
            listeners={listeners},CONTROLLER://127.0.0.1:{controller}
            ssl.keystore.type=PEM
            ssl.keystore.location=identity.pem
            ssl.truststore.type=PEM
            ssl.truststore.location=ca.pem
            listener.name.mutual.ssl.client.auth=required
            {}",
            logins.concat()
        );
        let follower = format!("node.id=2\nprocess.roles=broker\nlisteners=OPEN://127.0.0.1:{second}\n");
        let nodes = [leader, follower].map(|own| launch(&format!("{common}{own}"), &authority));
        nodes.iter().for_each(|node| node.wait_for("Kafka Server started"));
        Self { nodes, ports: KafkaPorts { open: [first, second], mutual_tls, sasl_tls, sasl }, authority }
    }

    /// What `kafka-topics.sh` prints for these arguments.
    #[track_caller]
    pub fn topics(&self, arguments: &str) -> String {
        self.tool("org.apache.kafka.tools.TopicCommand", arguments)
    }

    /// What `kafka-configs.sh` prints.
    #[track_caller]
    pub fn configs(&self, arguments: &str) -> String {
        self.tool("kafka.admin.ConfigCommand", arguments)
    }

    /// What `kafka-acls.sh` prints.
    #[track_caller]
    pub fn acls(&self, arguments: &str) -> String {
        self.tool("org.apache.kafka.tools.AclCommand", arguments)
    }

    /// What `kafka-reassign-partitions.sh` prints.
    #[track_caller]
    pub fn reassign(&self, arguments: &str) -> String {
        self.tool("org.apache.kafka.tools.reassign.ReassignPartitionsCommand", arguments)
    }

    /// Writes about this many megabytes to a topic.
    #[track_caller]
    pub fn fill(&self, topic: &str, megabytes: usize) {
        let records = format!("--num-records {} --record-size 100000 --throughput -1", megabytes * 10);
        let client = format!("bootstrap.servers=127.0.0.1:{} enable.idempotence=false", self.ports.open[0]);
        java(&format!(
            "org.apache.kafka.tools.ProducerPerformance --topic {topic} {records} --producer-props {client}"
        ));
    }

    #[track_caller]
    fn tool(&self, class: &str, arguments: &str) -> String {
        java(&format!("{class} --bootstrap-server 127.0.0.1:{} {arguments}", self.ports.open[0]))
    }

    /// A `provider` block for these ports, with further `settings`.
    pub fn provider(ports: &[u16], settings: &str) -> String {
        let servers: Vec<_> = ports.iter().map(|port| format!("127.0.0.1:{port}")).collect();
        format!("provider \"kafka\" {{\n  bootstrap_servers = {servers:?}\n  {settings}\n}}\n")
    }

    /// A configuration of this many topics and ACLs, whose names start with `estate-`.
    pub fn estate(topics: usize, acls: usize) -> String {
        format!(
            r#"
            resource "kafka_topic" "estate" {{
              count              = {topics}
              name               = "estate-${{count.index}}"
              partitions         = 1
              replication_factor = 1
              config             = {{ "retention.ms" = 86400000 + count.index }}
            }}
            resource "kafka_acl" "estate" {{
              count               = {acls}
              resource_type       = "Topic"
              resource_name       = "estate-${{count.index}}"
              acl_principal       = "User:service-${{count.index}}"
              acl_host            = "*"
              acl_operation       = "Read"
              acl_permission_type = "Allow"
            }}
            "#
        )
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        for node in &mut self.nodes {
            node.close_stdin();
            node.finish();
        }
    }
}

/// Runs a class with its arguments, and returns what it printed.
#[track_caller]
fn java(line: &str) -> String {
    let mut command = Command::new(required_path("BULKHEAD_TEST_JAVA"));
    command.env_clear().env("CLASSPATH", required_path("BULKHEAD_TEST_KAFKA").join("*")).args(JVM);
    command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error").args(line.split_whitespace());
    Process::start(&mut command).finish().exits(0).stdout
}

fn launch(settings: &str, authority: &Authority) -> Process {
    let (home, (certificate, key)) = (TempDir::new().expect("a temporary directory"), authority.identity("127.0.0.1"));
    for (name, text) in
        [("server.properties", settings), ("ca.pem", &authority.pem()), ("identity.pem", &(key + &certificate))]
    {
        fs::write(home.path().join(name), text).expect("a writable temporary directory");
    }
    let mut command = Command::new("/bin/sh");
    command.current_dir(home.keep()).env_clear().env("PATH", "/usr/bin:/bin").env("PASSWORD", Kafka::PASSWORD);
    command.env("CLASSPATH", required_path("BULKHEAD_TEST_KAFKA").join("*"));
    command.args(["-c", LAUNCH, "kafka"]).arg(required_path("BULKHEAD_TEST_JAVA")).args(JVM);
    let logs = [("defaultLogLevel", "warn"), ("log.kafka.server.KafkaRaftServer", "info")];
    Process::start(command.args(logs.map(|(key, level)| format!("-Dorg.slf4j.simpleLogger.{key}={level}"))))
}
