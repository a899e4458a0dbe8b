//! The `bulkhead` binary as its users meet it: whole commands, on real files and a server on loopback.

mod arguments;
mod author;
mod automation;
mod aws;
mod backend_config;
mod backends;
mod bad_input;
mod bridge;
mod builtin;
mod containment;
mod crashes;
mod diff;
mod differential;
mod downloads;
mod exec;
#[path = "../frozen/mod.rs"]
mod frozen;
mod import;
mod inspect;
mod interrupts;
mod kafka;
mod language;
mod lifecycle;
mod modules;
mod network;
mod nomad;
mod opentofu;
mod ordering;
mod policy;
mod project_rules;
mod prompts;
mod providers;
mod quickstart;
mod real_apis;
mod reconcile;
mod restapi;
mod safety;
mod sdk_example;
mod secrets;
mod sensitive;
mod state_commands;
mod support;
mod team_commands;
mod unsettled;

mod variables;
