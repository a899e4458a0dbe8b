//! `bulkhead plugin`, as a provider's author meets it.
