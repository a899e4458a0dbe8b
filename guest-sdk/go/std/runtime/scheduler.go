package runtime

// This file lets package bulkhead/host run an event loop, which waits for the host whenever no goroutine can run.

var (
	// bulkheadEventLoop is the goroutine that is parked in BulkheadAwaitIdle, if there is one.
	bulkheadEventLoop guintptr
	// bulkheadNextTimer is the time at which the next timer fires, or 0 if there is no timer.
	bulkheadNextTimer int64
	// bulkheadSkippedTime is how far the monotonic clock is ahead of the host's.
	bulkheadSkippedTime int64
)

// BulkheadAwaitIdle runs the other goroutines until all of them are blocked.
// It returns the nanoseconds until the next timer fires, and whether there is a timer at all.
func BulkheadAwaitIdle() (nanoseconds int64, hasTimer bool) {
	bulkheadEventLoop.set(getg())
	gopark(nil, nil, waitReasonZero, traceBlockGeneric, 1)
	return max(bulkheadNextTimer-nanotime(), 0), bulkheadNextTimer != 0
}

// The scheduler calls beforeIdle when it finds nothing to run, and then runs the goroutine that this returns.
//
//bulkhead:replace
func beforeIdle(now, nextTimer int64) (*g, bool) {
	eventLoop := bulkheadEventLoop.ptr()
	bulkheadEventLoop = 0
	bulkheadNextTimer = nextTimer
	return eventLoop, false
}

// BulkheadSkipTime moves the monotonic clock forward, so that timers fire without a wait.
func BulkheadSkipTime(nanoseconds int64) {
	bulkheadSkippedTime += nanoseconds
}

//bulkhead:replace
func nanotime1() int64 {
	return originalNanotime1() + bulkheadSkippedTime
}

// BulkheadRunMain calls the provider's main function, which nothing else calls in a library.
func BulkheadRunMain() {
	main_main()
}
