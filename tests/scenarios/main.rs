//! The `bulkhead` binary as its users meet it: whole commands, on real files and a server on loopback.

mod arguments;
mod aws;
mod backends;
mod bad_input;
mod containment;
mod diff;
mod import;
mod inspect;
mod interrupts;
mod kafka;
mod lifecycle;
mod network;
mod nomad;
mod opentofu;
mod ordering;
mod project_rules;
mod prompts;
mod providers;
mod quickstart;
mod restapi;
mod secrets;
mod sensitive;
mod support;
mod untrusted;
mod variables;
