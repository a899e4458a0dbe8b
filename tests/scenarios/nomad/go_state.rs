//! State in the form that the Go provider stores.
//!
//! It is written out here from that provider's source, version 2.6.1: its SDK stores an unset string,
//! map or list as an empty one, and it has attributes that this provider only preserves.

use super::*;

fn resource(type_name: &str, name: &str, attributes: &Json) -> Json {
    json!({
        "mode": "managed", "type": type_name, "name": name,
        "provider": "provider[\"registry.terraform.io/hashicorp/nomad\"]",
        "instances": [{ "schema_version": 0, "attributes": attributes, "private": "bnVsbA==" }],
    })
}

#[test]
fn state_of_the_go_provider_plans_no_changes_and_can_be_applied_to() {
    let (project, nomad) = cluster(&[&with_options("hcl2 {}"), TEAM, LOGIN].concat());
    let jobspec = &WEB[WEB.find("    job ").unwrap()..WEB.find("  EOT\n").unwrap()];
    let jobspec: String = jobspec.lines().map(|line| format!("{}\n", &line[4..])).collect();
    nomad.call("PUT", "jobs", &json!({ "Job": nomad.call("POST", "jobs/parse", &json!({ "JobHCL": jobspec })) }));
    let capabilities = json!({ "DisabledTaskDrivers": ["raw_exec"] });
    let team = json!({ "Name": "team", "Meta": { "owner": "ann" }, "Capabilities": capabilities });
    nomad.call("PUT", "namespace/team", &team);
    nomad.call("PUT", "var/app/login", &json!({ "Items": { "password": "first-canary" } }));

    let live = nomad.get("job/web").unwrap();
    let strategy = |stagger, max_parallel, health_check, min_healthy_time, healthy_deadline| {
        json!([{
            "stagger": stagger, "max_parallel": max_parallel, "health_check": health_check, "auto_revert": false,
            "min_healthy_time": min_healthy_time, "healthy_deadline": healthy_deadline, "canary": 0,
        }])
    };
    let groups = json!([{
        "name": "app", "count": 2, "meta": {}, "volumes": [],
        "update_strategy": strategy("30s", 1, "checks", "10s", "5m0s"),
        "task": [{ "name": "main", "driver": "docker", "meta": {}, "volume_mounts": [] }],
    }]);
    let job = json!({
        "jobspec": jobspec, "json": null, "hcl2": [{ "allow_fs": false, "vars": {} }], "timeouts": null,
        "detach": true, "preserve_counts": false, "rerun_if_dead": false, "policy_override": null,
        "deregister_on_destroy": true, "deregister_on_id_change": true, "purge_on_destroy": null,
        "read_allocation_ids": false, "allocation_ids": [], "deployment_id": null, "deployment_status": null,
        "id": "web", "name": "web", "namespace": "default", "region": "global", "type": "service",
        "status": "pending", "status_description": "", "version": 0, "priority": 50, "parent_id": "",
        "modify_index": live["JobModifyIndex"].to_string(), "create_index": live["CreateIndex"],
        "submit_time": live["SubmitTime"].to_string(), "stop": false, "stable": false, "all_at_once": false,
        "datacenters": ["*"], "constraints": [], "periodic_config": [], "task_groups": groups,
        "update_strategy": strategy("30s", 1, "", "0s", "0s"),
    });
    let namespace = json!({
        "id": "team", "name": "team", "description": "", "quota": "", "meta": { "owner": "ann" },
        "node_pool_config": [], "vault_config": [], "consul_config": [],
        "capabilities": [{
            "enabled_task_drivers": [], "disabled_task_drivers": ["raw_exec"],
            "enabled_network_modes": null, "disabled_network_modes": null,
        }],
    });
    let variable = json!({
        "id": "app/login@default", "path": "app/login", "namespace": "default",
        "items": { "password": "first-canary" }, "items_wo": null, "items_wo_version": null,
    });
    let mut resources =
        [("nomad_job", "web", job), ("nomad_namespace", "team", namespace), ("nomad_variable", "login", variable)]
            .map(|(type_name, name, attributes)| resource(type_name, name, &attributes));
    resources[2]["instances"][0]["sensitive_attributes"] = json!([[{ "type": "get_attr", "value": "items" }]]);
    let state =
        json!({ "version": 4, "terraform_version": "1.11.5", "serial": 1, "lineage": "go", "resources": resources });
    project.write("terraform.tfstate", state.to_string()).run(PLAN).exits(0);

    project.edit("main.tf", "web:1", "web:2").edit("main.tf", "ann", "bob").edit("main.tf", "first", "second");
    converge(&project, "0 added, 3 changed, 0 destroyed");
    assert_eq!(project.state()["resources"][0]["instances"][0]["attributes"]["read_allocation_ids"], false);
}
