//! The data source `nomad_plugin`.

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::Value as Json;

use crate::Nomad;
use crate::api::Api;
use crate::json::Fields;

/// A CSI storage plugin.
#[derive(Schema)]
pub(crate) struct Plugin {
    /// Its id.
    plugin_id: String,
    /// Waits until Nomad knows the plugin.
    #[schema(default = false)]
    wait_for_registration: bool,
    /// Waits until as many controllers and nodes are healthy as are expected.
    #[schema(default = false)]
    wait_for_healthy: bool,
}

#[derive(Schema)]
pub(crate) struct Health {
    /// The plugin's id.
    id: String,
    /// The name that its vendor gave it.
    plugin_provider: String,
    /// Its version.
    plugin_provider_version: String,
    /// Whether it needs a controller.
    controller_required: bool,
    /// How many controllers there should be.
    controllers_expected: i64,
    /// How many of them are healthy.
    controllers_healthy: i64,
    /// How many nodes should run it.
    nodes_expected: i64,
    /// On how many of them it is healthy.
    nodes_healthy: i64,
    /// The nodes that run it.
    nodes: Vec<Node>,
}

#[derive(Schema)]
pub(crate) struct Node {
    name: String,
    healthy: bool,
    healthy_description: String,
}

impl Health {
    fn new(live: &Json) -> Self {
        let node = |(name, node): (&String, &Json)| Node {
            name: name.clone(),
            healthy: node.flag("Healthy"),
            healthy_description: node.text("HealthDescription"),
        };
        Self {
            id: live.text("ID"),
            plugin_provider: live.text("Provider"),
            plugin_provider_version: live.text("Version"),
            controller_required: live.flag("ControllerRequired"),
            controllers_expected: live.number("ControllersExpected"),
            controllers_healthy: live.number("ControllersHealthy"),
            nodes_expected: live.number("NodesExpected"),
            nodes_healthy: live.number("NodesHealthy"),
            nodes: live.entries("Nodes").map(node).collect(),
        }
    }

    fn is_healthy(&self) -> bool {
        self.controllers_healthy == self.controllers_expected && self.nodes_healthy == self.nodes_expected
    }

    fn summary(&self) -> String {
        let Self { controllers_healthy, controllers_expected, nodes_healthy, nodes_expected, .. } = self;
        format!(
            "{controllers_healthy} of {controllers_expected} controllers, {nodes_healthy} of {nodes_expected} nodes"
        )
    }
}

impl DataSource for Plugin {
    type Provider = Nomad;
    type Output = Health;

    fn read(&mut self, cx: &Context<Nomad>) -> Result<Health> {
        let api = Api::new(cx);
        let id = &self.plugin_id;
        let path = ["plugin", "csi", id];
        if !self.wait_for_healthy && !self.wait_for_registration {
            return match api.find("plugin", &path)? {
                Some(live) => Ok(Health::new(&live)),
                None => Err(Self::PLUGIN_ID.error(format!("Nomad has no plugin {id:?}"))),
            };
        }
        let goal = if self.wait_for_healthy { "be healthy" } else { "register" };
        let health = api.watch(&format!("the plugin {id:?} to {goal}"), ("plugin", &path), |live| {
            Ok(match live.as_ref().map(Health::new) {
                Some(health) if health.is_healthy() || !self.wait_for_healthy => Poll::Ready(health),
                Some(health) => Poll::Pending(health.summary()),
                None => Poll::Pending("Nomad does not know it".to_owned()),
            })
        });
        health.map_err(|error| match error.code() {
            Some("timeout") => error.hint("`limits.read_timeout` in the policy bounds the wait"),
            _ => error,
        })
    }
}
