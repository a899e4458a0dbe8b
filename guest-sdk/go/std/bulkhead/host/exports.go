package host

import (
	"runtime"
	"unsafe"
)

// A Server answers the calls of Terraform's plugin protocol.
type Server interface {
	// ProtocolVersion returns 5 or 6.
	ProtocolVersion() uint32
	// Call runs one method. The request and the response are in Protocol Buffers.
	Call(method string, request []byte) (response []byte, err error)
	// Stop asks the running call to return soon.
	Stop()
}

var (
	server    Server
	isServing bool

	// The host reads these after exportedCall has returned, so they must outlive it.
	callResult variant
	callBytes  []byte

	afterEachCall []func() error

	// calls go to one goroutine, which keeps its stack. Growing a new one for each call is slow in WebAssembly.
	calls = make(chan func(), 1)
)

// Serve runs the calls from the host. It never returns, so that main's deferred functions do not run.
func Serve(ready Server) {
	server, isServing = ready, true
	for {
		(<-calls)()
	}
}

// AfterEachCall registers work that completes a call. An error from it fails that call.
func AfterEachCall(work func() error) {
	afterEachCall = append(afterEachCall, work)
}

//go:wasmexport bulkhead:go/plugin@1.0.0#start
func exportedStart() uint32 {
	go func() {
		runtime.BulkheadRunMain()
		panic("the provider's main function returned without serving a provider")
	}()
	runUntil(func() bool { return isServing })
	return server.ProtocolVersion()
}

//go:wasmexport bulkhead:go/plugin@1.0.0#call
func exportedCall(methodAddress, methodLength, requestAddress, requestLength uint32) unsafe.Pointer {
	method := span{address: methodAddress, length: methodLength}.copyString()
	request := span{address: requestAddress, length: requestLength}.copyBytes()
	runtime.BulkheadResetArena()
	// The host has released the lock at the end of the last operation.
	holdsLock = false

	var err error
	hasReturned := false
	calls <- func() {
		callBytes, err = server.Call(method, request)
		for _, work := range afterEachCall {
			if workError := work(); err == nil {
				err = workError
			}
		}
		hasReturned = true
	}
	runUntil(func() bool { return hasReturned })

	callResult.which = resultOk
	if err != nil {
		callResult.which, callBytes = resultError, []byte(text(err.Error()))
	}
	*valueOf[span](&callResult) = spanOf(callBytes)
	return unsafe.Pointer(&callResult)
}
