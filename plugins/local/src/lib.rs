//! Files on the machine that runs Bulkhead.
