package runtime

import "unsafe"

// The host puts the strings and lists that it passes to Go into an arena, which lies outside Go's heap.
//
// It cannot use the heap. An allocation there may start a garbage collection, which reads the clock, and a component
// must not call the host while the host is asking it for memory.

// bulkheadArena is a range of memory, of which the part before next is in use.
var bulkheadArena struct{ start, next, end uintptr }

// bulkheadAllocate must not grow the goroutine's stack either, since that can enter the scheduler.
//
//go:wasmexport cabi_realloc
//go:nosplit
func bulkheadAllocate(old unsafe.Pointer, oldSize, alignment, size uint32) unsafe.Pointer {
	var address uintptr
	systemstack(func() {
		arena := &bulkheadArena
		address = alignUp(arena.next, uintptr(alignment))
		if arena.start == 0 || address+uintptr(size) > arena.end {
			// The old arena is never freed. Doubling keeps all old arenas together smaller than the new one.
			capacity := alignUp(max(2*(arena.end-arena.start), uintptr(size), 1), physPageSize)
			address = uintptr(sysAllocOS(capacity, "arena"))
			arena.start, arena.end = address, address+capacity
		}
		arena.next = address + uintptr(size)
		memmove(add(nil, address), old, uintptr(min(oldSize, size)))
	})
	return add(nil, address)
}

// BulkheadKeepArena keeps all that has been allocated so far for good. WASI's adapter has its state there.
func BulkheadKeepArena() {
	bulkheadArena.start = bulkheadArena.next
}

// BulkheadResetArena frees what the host has passed, which the caller must have copied.
func BulkheadResetArena() {
	bulkheadArena.next = bulkheadArena.start
}
