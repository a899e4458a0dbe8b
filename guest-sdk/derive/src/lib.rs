//! Derive macros for bulkhead-sdk.
