//! Objects behind any JSON REST API.
