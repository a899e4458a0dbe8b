package host

import (
	"math"
	"runtime"
	"strings"
	"structs"
)

// The cases of the WIT variant `event`.
const (
	eventTimeout = iota
	eventStop
	eventSucceeded
	eventFailed
)

type rawSuccess struct {
	_       structs.HostLayout
	task    uint32
	number  uint32
	headers span
	bytes   span
}

type rawFailure struct {
	_     structs.HostLayout
	task  uint32
	cause rawError
}

// isStopped is whether the host has stopped the operation. The instance serves no further call after that.
var isStopped bool

//go:wasmimport bulkhead:go/host@1.0.0 wait
func importedWait(nanoseconds uint64, event *variant)

// runUntil runs the goroutines, and brings them the host's events, until isDone returns true.
func runUntil(isDone func() bool) {
	for {
		untilTimer, hasTimer := runtime.BulkheadAwaitIdle()
		unlockIfNoMutexIsHeld()
		switch {
		case isDone():
			return
		case hasTimer && isStopped:
			// A provider that ignores its context may sleep for longer than it has left. With no sleep, its next
			// request fails at once, and it returns the id of the object that it has created.
			runtime.BulkheadSkipTime(untilTimer)
		case hasTimer:
			handleNextEvent(uint64(untilTimer))
		case len(pendingTasks) > 0:
			handleNextEvent(math.MaxUint64)
		default:
			panic("all goroutines are asleep - deadlock!\n\n" + providerStacks())
		}
	}
}

func handleNextEvent(nanoseconds uint64) {
	var event variant
	importedWait(nanoseconds, &event)
	defer runtime.BulkheadResetArena()
	switch event.which {
	case eventTimeout:
	case eventStop:
		stop()
	case eventSucceeded:
		success := valueOf[rawSuccess](&event)
		result := Result{Number: success.number, Bytes: success.bytes.copyBytes()}
		for _, header := range elementsOf[[2]span](success.headers) {
			result.Headers = append(result.Headers, Header{header[0].copyString(), header[1].copyString()})
		}
		finish(success.task, result)
	case eventFailed:
		failure := valueOf[rawFailure](&event)
		finish(failure.task, Result{Err: failure.cause.copy()})
	}
}

// stop fails every task, and asks the provider to return.
func stop() {
	isStopped = true
	for id := range pendingTasks {
		importedAbandon(id)
		finish(id, Result{Err: errStopped})
	}
	if isServing {
		go server.Stop()
	}
}

// providerStacks returns the stacks of all goroutines but this one.
func providerStacks() string {
	buffer := make([]byte, 64<<10)
	_, others, _ := strings.Cut(string(buffer[:runtime.Stack(buffer, true)]), "\n\n")
	return others
}
