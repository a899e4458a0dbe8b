//! `bulkhead plugin`, as a provider's author meets it.

mod desk;
mod inspect;
mod new;
