//! `bulkhead plugin`, as a provider's author meets it.

mod call;
mod check;
mod desk;
mod inspect;
mod languages;
mod new;
mod tutorial;
