//! Bulkhead's providers inside real OpenTofu and Terraform.

mod mirror;
mod protocol;
mod providers;
