//! A few slots of address space that small components take turns in, so that most instances cost no
//! mapping and no page fault. wasmtime puts a slot back to the component's first image after each use.
//!
//! The pool only saves time. A component that does not fit, an instance that finds every slot taken, and
//! a machine that has no room for the pool all get memory on demand.

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmparser::{Parser, Payload};
use wasmtime::{Enabled, PoolingAllocationConfig};

use super::engine::Backend;

/// Instances at once. Only those that compute gain from a slot, and those are about as many as the cores.
const TURNS: u32 = 16;
/// Each reserves 4 GiB of address space, as any instance does. There are more than the turns because
/// wasmtime searches them a shard at a time, and could otherwise miss the last one as it moves.
const SLOTS: u32 = 2 * TURNS;
const TABLES_PER_SLOT: u32 = 4;
const MAX_TABLE_ELEMENTS: usize = 4096;
/// What a slot may keep of the pages that its last instance wrote.
const RESIDENT: usize = 512 << 10;
/// A larger component would cost more by its second copy than it gains.
const LARGEST_COMPONENT: usize = 4 << 20;

pub(crate) struct Pool {
    pub(crate) backend: Backend,
    turns: Semaphore,
}

/// The right to a slot. It must outlive the store that uses it.
pub(crate) type Turn = SemaphorePermit<'static>;

impl Pool {
    pub(crate) fn reserve() -> Option<Self> {
        // Without the kernel's list of written pages, it is cheaper to drop them all than to clear them.
        let resident = if PoolingAllocationConfig::is_pagemap_scan_available() { RESIDENT } else { 0 };
        let mut slots = PoolingAllocationConfig::new();
        slots
            .total_memories(SLOTS)
            .total_stacks(SLOTS)
            .total_tables(SLOTS * TABLES_PER_SLOT)
            .total_core_instances(u32::MAX)
            .max_memories_per_component(1)
            .max_tables_per_component(TABLES_PER_SLOT)
            .table_elements(MAX_TABLE_ELEMENTS)
            .max_unused_warm_slots(TURNS)
            .pagemap_scan(Enabled::Auto)
            .linear_memory_keep_resident(resident)
            .table_keep_resident(MAX_TABLE_ELEMENTS * size_of::<usize>());
        let backend = Backend::new(slots.into()).inspect_err(|error| tracing::debug!("no pool: {error:#}")).ok()?;
        Some(Self { backend, turns: Semaphore::new(TURNS as usize) })
    }

    /// Whether `component` is small, and could never tell a slot from memory on demand. wasmtime checks
    /// what it starts with; this checks that no table can grow past its slot.
    pub(crate) fn suits(component: &[u8]) -> bool {
        let is_bounded = |table: wasmparser::Table| table.ty.maximum.is_some_and(|it| it <= MAX_TABLE_ELEMENTS as u64);
        component.len() <= LARGEST_COMPONENT
            && Parser::new(0).parse_all(component).all(|payload| match payload {
                Ok(Payload::TableSection(tables)) => tables.into_iter().all(|table| table.is_ok_and(is_bounded)),
                other => other.is_ok(),
            })
    }

    pub(crate) fn try_turn(&'static self) -> Option<Turn> {
        self.turns.try_acquire().ok()
    }
}
