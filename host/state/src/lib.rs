//! Terraform state, its backends and their locks.
