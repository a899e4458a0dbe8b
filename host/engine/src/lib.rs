//! Plans and applies a configuration.
