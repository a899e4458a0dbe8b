//! A few slots of address space that the instances of small components reuse, so that most instances cost no
//! mapping and no page fault. wasmtime resets a slot to the component's initial memory after each use.
//!
//! The pool only saves time. A component that does not fit, an instance that finds every slot taken, and
//! a machine that has no room for the pool all get memory on demand.

use tokio::sync::{Semaphore, SemaphorePermit};
use wasmparser::{Parser, Payload, Table};
use wasmtime::{Enabled, PoolingAllocationConfig};

use super::engine::LinkedEngine;

/// The number of instances that use the pool at once. Only instances that compute gain from a slot, and there are
/// about as many of those as there are cores.
const MAX_POOLED_INSTANCES: u32 = 16;
/// The number of slots. Each reserves 4 GiB of address space, as any instance does. There are more slots than
/// instances because wasmtime searches them a shard at a time, and could otherwise miss the last free one as it moves.
const SLOTS: u32 = 2 * MAX_POOLED_INSTANCES;
const TABLES_PER_SLOT: u32 = 4;
const MAX_TABLE_ELEMENTS: usize = 4096;
/// The bytes that a slot may keep resident, out of the pages that its last instance wrote.
const MAX_RESIDENT_BYTES: usize = 512 << 10;
/// The size of the largest component that uses the pool. For a larger component, the second copy of its code would cost
/// more than the pool saves.
const MAX_COMPONENT_BYTES: usize = 4 << 20;

/// The engine that uses wasmtime's pooling allocator, and the permits for its slots.
pub(super) struct Pool {
    linked_engine: LinkedEngine,
    permits: Semaphore,
}

/// The right to a slot. It must outlive the store that uses the slot.
pub(super) type PoolPermit = SemaphorePermit<'static>;

impl Pool {
    /// Reserves the address space for the pool, or returns `None` if the machine has no room for it.
    pub(super) fn reserve() -> Option<Self> {
        // Without the kernel's list of written pages, it is cheaper to drop them all than to clear them.
        let resident_bytes = if PoolingAllocationConfig::is_pagemap_scan_available() { MAX_RESIDENT_BYTES } else { 0 };
        let mut config = PoolingAllocationConfig::new();
        config
            .total_memories(SLOTS)
            .total_stacks(SLOTS)
            .total_tables(SLOTS * TABLES_PER_SLOT)
            .total_core_instances(u32::MAX)
            .max_memories_per_component(1)
            .max_tables_per_component(TABLES_PER_SLOT)
            .table_elements(MAX_TABLE_ELEMENTS)
            .max_unused_warm_slots(MAX_POOLED_INSTANCES)
            .pagemap_scan(Enabled::Auto)
            .linear_memory_keep_resident(resident_bytes)
            .table_keep_resident(MAX_TABLE_ELEMENTS * size_of::<usize>());
        match LinkedEngine::new(config.into()) {
            Ok(linked_engine) => Some(Self { linked_engine, permits: Semaphore::new(MAX_POOLED_INSTANCES as usize) }),
            Err(error) => {
                tracing::debug!("no pool: {error:#}");
                None
            }
        }
    }

    /// Returns whether `component` is small, and would behave the same in a slot as with memory on demand.
    ///
    /// wasmtime checks the sizes that the component starts with. This checks that no table can outgrow its slot.
    pub(super) fn can_hold(component: &[u8]) -> bool {
        if component.len() > MAX_COMPONENT_BYTES {
            return false;
        }
        Parser::new(0).parse_all(component).all(|payload| match payload {
            Ok(Payload::TableSection(tables)) => tables.into_iter().all(|table| table.is_ok_and(always_fits_slot)),
            Ok(_) => true,
            Err(_) => false,
        })
    }

    pub(super) fn linked_engine(&self) -> &LinkedEngine {
        &self.linked_engine
    }

    /// Returns a permit, unless the pool is full.
    pub(super) fn try_acquire(&'static self) -> Option<PoolPermit> {
        self.permits.try_acquire().ok()
    }
}

fn always_fits_slot(table: Table) -> bool {
    table.ty.maximum.is_some_and(|maximum| maximum <= MAX_TABLE_ELEMENTS as u64)
}
