//! `kafka_acl`.

use super::*;

#[test]
fn an_acl_is_created_replaced_repaired_imported_and_destroyed() {
    let (project, kafka) = direct(&acl("ledger"));
    let list = || kafka.acls("--list --topic ledger --resource-pattern-type any");
    converge(&project, "1 added");
    assert_shows(&list(), &["LITERAL", "principal=User:alice, host=*, operation=READ, permissionType=ALLOW"]);

    kafka.acls("--remove --force --topic ledger --allow-principal User:alice --operation Read");
    converge(&project, "1 added");

    project.edit("main.tf", "Allow\"", "Deny\"\nresource_pattern_type_filter = \"Prefixed\"");
    converge(project.edit("main.tf", "alice", "auth0|alice"), "1 added, 0 changed, 1 destroyed");
    reimport(&project, "kafka_acl.it", "User:auth0|alice|*|Read|Deny|Topic|ledger|Prefixed");
    let replaced = list();
    assert_shows(&replaced, &["PREFIXED", "principal=User:auth0|alice, host=*, operation=READ, permissionType=DENY"]);
    assert!(!replaced.contains("ALLOW"), "{replaced}");

    // A delete must take nothing but its own ACL.
    kafka.acls(
        "--add --topic ledger --resource-pattern-type prefixed --deny-principal User:auth0|alice --operation Write",
    );
    project.run(DESTROY).exits(0);
    let left = list();
    assert!(left.contains("operation=WRITE") && !left.contains("operation=READ"), "{left}");
}

#[test]
fn every_word_means_to_kafka_what_it_says() {
    let words = [
        ("Topic", "All", "TOPIC", "ALL"),
        ("Topic", "Write", "TOPIC", "WRITE"),
        ("Topic", "Create", "TOPIC", "CREATE"),
        ("Topic", "Alter", "TOPIC", "ALTER"),
        ("Topic", "DescribeConfigs", "TOPIC", "DESCRIBE_CONFIGS"),
        ("Topic", "AlterConfigs", "TOPIC", "ALTER_CONFIGS"),
        ("Group", "Delete", "GROUP", "DELETE"),
        ("TransactionalID", "Describe", "TRANSACTIONAL_ID", "DESCRIBE"),
        ("DelegationToken", "Describe", "DELEGATION_TOKEN", "DESCRIBE"),
        ("Cluster", "ClusterAction", "CLUSTER", "CLUSTER_ACTION"),
        ("Cluster", "IdempotentWrite", "CLUSTER", "IDEMPOTENT_WRITE"),
    ];
    let name = |kind, operation| if kind == "Cluster" { "kafka-cluster".into() } else { format!("{kind}{operation}") };
    let main = words.map(|(kind, operation, ..)| {
        let text =
            acl("NAME").replace("Topic", kind).replace("Read", operation).replace("NAME", &name(kind, operation));
        text.replace(r#""it""#, &format!(r#""{kind}{operation}""#)).replace("alice", &format!("{kind}{operation}"))
    });
    let (project, kafka) = direct(&main.concat());
    converge(&project, "11 added");
    let listing = kafka.acls("--list");
    for (kind, operation, resource, code) in words {
        let entry = format!("principal=User:{kind}{operation}, host=*, operation={code},");
        let section = listing.split("Current ACLs").find(|section| section.contains(&entry)).expect(&entry);
        assert_shows(section, &[&format!("resourceType={resource}, name={},", name(kind, operation))]);
    }
}

#[test]
fn an_acl_that_cannot_be_is_refused_before_any_request() {
    let project = project("");
    connect(&project, &[closed_port()], NO_TLS);
    for (from, to, attribute, cause) in [
        ("Read", "Any", "`acl_operation`", "IdempotentWrite"),
        ("User:alice", "alice", "`acl_principal`", "a type and a name"),
        ("Topic", "Cluster", "`resource_name`", "`kafka-cluster`"),
    ] {
        project.write("main.tf", acl("x").replace(from, to)).run(PLAN).exits(1).reports(attribute).reports(cause);
    }
    project.write("main.tf", acl("x")).run("import kafka_acl.it User:alice|Read").exits(1).reports("principal|host|");
}
