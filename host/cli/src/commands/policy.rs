//! `bulkhead policy`, which shows what providers may do, and writes a policy from what they did.

use std::collections::BTreeMap;
use std::path::PathBuf;

use bulkhead_engine::{BackendOptions, Engine, Project};
use bulkhead_model::{Diagnostic, Diagnostics, ProviderSource, codes};
use bulkhead_provider::Policy;
use bulkhead_provider::audit::read_log;
use bulkhead_provider::policy::{ComponentOrigin, Endpoint, GrantDescription, Suggestion};
use bulkhead_views::Output;
use bulkhead_views::render::{self, Secrets};
use serde_json::Value as Json;

use super::{CommandResult, Context};
use crate::args::PolicyCommand;
use crate::{Exit, bundled};

pub(super) async fn run(command: PolicyCommand, context: &Context) -> CommandResult {
    match command {
        PolicyCommand::Show => show(context).await?,
        PolicyCommand::Suggest { logs } => {
            // A log can be a pipe that nobody writes to, so an interrupt must be able to end the wait.
            let (policy, warnings) = context.interrupt.run_blocking(move || suggest(&logs)).await??;
            context.format.report(&context.console, &warnings, &Secrets::default());
            context.console.print_data(&policy);
        }
    }
    Ok(Exit::Success)
}

/// Returns the policy for these `logs`, and any warnings about them. As for `-audit`, a relative path starts from the
/// directory in which the command was typed.
fn suggest(logs: &[PathBuf]) -> Result<(String, Diagnostics), Diagnostic> {
    let mut suggestion = Suggestion::default();
    let mut warnings = Diagnostics::default();
    for log in logs {
        warnings.extend(read_log(log, |entry| suggestion.add(&entry))?);
    }
    Ok((suggestion.into_text(), warnings))
}

async fn show(context: &Context) -> Result<(), Diagnostics> {
    let dir = context.working_dir()?;
    let policy = Policy::choose(context.operator_policy.as_deref(), &dir)?;
    let project = Project::load(&dir, &policy, &BackendOptions::Unused)?;
    let sandbox = bundled::sandbox(policy, &context.interrupt)?;
    let engine = Engine::new(project, sandbox.clone(), context.interrupt.clone());
    let configuration = engine.describe_configuration().await;

    // These are the `provider` blocks, or the providers that are used without one, by their type names.
    let mut blocks: BTreeMap<&str, Vec<&Json>> = BTreeMap::new();
    for block in configuration["provider_config"].as_object().into_iter().flat_map(|blocks| blocks.values()) {
        let type_name = block["full_name"].as_str().and_then(|source| source.rsplit('/').next());
        blocks.entry(type_name.unwrap_or_default()).or_default().push(block);
    }

    let policy = sandbox.policy();
    let mut sections = vec![describe_policy(policy)];
    for (name, blocks) in blocks {
        sections.push(describe_provider(policy, name, &blocks)?);
    }
    context.console.print(&sections.join("\n"));
    Ok(())
}

fn describe_policy(policy: &Policy) -> String {
    let name = policy.file_name();
    let (heading, readable) = match policy.root() {
        Some(root) => (format!("The configuration, under the operator's policy {name}"), root.display().to_string()),
        None => (format!("The configuration, under its own policy {name}"), "any file".to_owned()),
    };
    let files =
        GrantDescription { key: "files".into(), item: readable, location: Some("by the kind of policy".into()) };
    render::grants::section(&heading, &Vec::from_iter([files].into_iter().chain(policy.describe_project())))
}

fn describe_provider(policy: &Policy, name: &str, blocks: &[&Json]) -> Result<String, Diagnostic> {
    let origin = match policy.grants(name, bundled::PROVIDERS).map(|grants| grants.origin) {
        Ok(ComponentOrigin::Bundled(_)) => "bundled".to_owned(),
        Ok(ComponentOrigin::File { source, .. }) => source,
        Ok(ComponentOrigin::Downloaded(download)) => {
            let version = download.locked.map_or("not locked yet".to_owned(), |locked| locked.version.to_string());
            let signature = if download.keys.is_empty() { "no signature required" } else { "signature required" };
            format!("{}, {version}, {signature}", download.location)
        }
        Err(error) if error.code == Some(codes::UNKNOWN_PROVIDER) => {
            let address = blocks.first().and_then(|block| ProviderSource::parse(block["full_name"].as_str()?));
            if let Some(Ok(Some(download))) = address.map(|address| policy.download_for(&address)) {
                return Ok(format!(
                    "{name} ({}) has not been downloaded. Run `bulkhead init` to see its grants.\n",
                    download.location
                ));
            }
            return Ok(render::grants::section(&format!("{name} (not in the policy, so it cannot run)"), &[]));
        }
        Err(error) => return Err(error),
    };

    let mut grants = policy.describe_grants(name, bundled::PROVIDERS)?;
    for grant in &mut grants {
        let note = match grant.key.as_str() {
            "net_from" | "net_beside" => constant_endpoints(blocks, &grant.item).join(", "),
            "env" if std::env::var_os(&grant.item).is_some() => "set".to_owned(),
            _ => continue,
        };
        if !note.is_empty() {
            grant.item += &format!(" ({note})");
        }
    }
    Ok(render::grants::section(&format!("{name} ({origin})"), &grants))
}

/// Returns the endpoints that `provider` blocks give as constants to the attribute with this dotted name.
fn constant_endpoints(blocks: &[&Json], dotted_name: &str) -> Vec<String> {
    let mut found: Vec<&Json> = blocks.to_vec();
    for key in ["expressions"].into_iter().chain(dotted_name.split('.')).chain(["constant_value"]) {
        let members = found.into_iter().map(|json| &json[key]);
        found = members.flat_map(|json| json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice)).collect();
    }
    found.into_iter().filter_map(|json| Some(Endpoint::parse(json.as_str()?)?.to_string())).collect()
}
