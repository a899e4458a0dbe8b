package host

import (
	"runtime"
	"sync"
	"unsafe"
)

// A Task is something that the host does while the goroutines go on.
type Task struct {
	id uint32
	// Done receives the task's result, once.
	Done chan Result
}

// A Result says how a task ended.
type Result struct {
	// Number is the status of a response, or a new connection.
	Number  uint32
	Headers []Header
	Bytes   []byte
	Err     error
}

// A Header is one name and one value of an HTTP message.
type Header struct{ Name, Value string }

// TLS holds the TLS settings of a request, as PEM text. An empty text means the default.
type TLS struct {
	Authorities       string
	Identity          string
	SkipsVerification bool
}

// A Connection is the host's number for an open TCP connection.
type Connection uint32

var (
	// pendingTasks has the tasks that have not ended, by their id.
	pendingTasks = map[uint32]*Task{}
	// holdsLock is whether this instance has the lock that stands in for the provider's mutexes.
	holdsLock bool
	// lockTurn lets one goroutine at a time ask for that lock.
	lockTurn = make(chan struct{}, 1)

	errStopped = &Error{Code: "stopped", Message: "the operation was stopped"}
)

//go:wasmimport bulkhead:go/host@1.0.0 send
func importedSend(
	method, url string,
	headers unsafe.Pointer, headerCount uint32,
	body *byte, bodyLength uint32,
	authorities, identity string, skipsVerification bool,
) uint32

//go:wasmimport bulkhead:go/host@1.0.0 connect
func importedConnect(host string, port uint32) uint32

//go:wasmimport bulkhead:go/host@1.0.0 read
func importedRead(connection Connection) uint32

//go:wasmimport bulkhead:go/host@1.0.0 write
func importedWrite(connection Connection, bytes *byte, length uint32) uint32

//go:wasmimport bulkhead:go/host@1.0.0 close
func importedClose(connection Connection)

//go:wasmimport bulkhead:go/host@1.0.0 lock
func importedLock() uint32

//go:wasmimport bulkhead:go/host@1.0.0 unlock
func importedUnlock()

//go:wasmimport bulkhead:go/host@1.0.0 abandon
func importedAbandon(task uint32)

// start calls an import that starts a task. Once the operation has been stopped, the task fails instead.
func start(call func() uint32) *Task {
	task := &Task{Done: make(chan Result, 1)}
	if isStopped {
		task.Done <- Result{Err: errStopped}
		return task
	}
	task.id = call()
	pendingTasks[task.id] = task
	return task
}

func finish(id uint32, result Result) {
	if task, isPending := pendingTasks[id]; isPending {
		delete(pendingTasks, id)
		task.Done <- result
	}
}

// Abandon gives up on the task, unless it has ended already.
func (task *Task) Abandon() {
	if pendingTasks[task.id] == task {
		delete(pendingTasks, task.id)
		importedAbandon(task.id)
	}
}

// Send sends an HTTP request once.
func Send(method, url string, headers []Header, body []byte, tls TLS) *Task {
	lockIfMutexIsHeld()
	var texts [][]byte
	var spans []span
	for _, header := range headers {
		name, value := []byte(text(header.Name)), []byte(text(header.Value))
		texts = append(texts, name, value)
		spans = append(spans, spanOf(name), spanOf(value))
	}
	// The garbage collector does not see the addresses in a span.
	defer runtime.KeepAlive(texts)
	return start(func() uint32 {
		return importedSend(
			text(method), text(url),
			unsafe.Pointer(unsafe.SliceData(spans)), uint32(len(headers)),
			unsafe.SliceData(body), uint32(len(body)),
			tls.Authorities, tls.Identity, tls.SkipsVerification,
		)
	})
}

// Connect opens a TCP connection.
func Connect(host string, port uint16) *Task {
	return start(func() uint32 { return importedConnect(text(host), uint32(port)) })
}

// Read reads at least one byte. No bytes mean that the server has closed the connection.
func (connection Connection) Read() *Task {
	return start(func() uint32 { return importedRead(connection) })
}

// Write writes all of bytes.
func (connection Connection) Write(bytes []byte) *Task {
	lockIfMutexIsHeld()
	return start(func() uint32 { return importedWrite(connection, unsafe.SliceData(bytes), uint32(len(bytes))) })
}

// Close closes the connection.
func (connection Connection) Close() {
	importedClose(connection)
}

// lockIfMutexIsHeld comes before anything that others can observe.
//
// A provider's mutex excludes only the goroutines of its own instance. So while any mutex is held, the instance also
// takes a lock that it shares with the other instances, and keeps that lock until no mutex is held.
func lockIfMutexIsHeld() {
	if holdsLock || !sync.BulkheadIsAnyMutexHeld() || !isServing {
		return
	}
	lockTurn <- struct{}{}
	if !holdsLock {
		holdsLock = (<-start(importedLock).Done).Err == nil
	}
	<-lockTurn
}

func unlockIfNoMutexIsHeld() {
	if holdsLock && !sync.BulkheadIsAnyMutexHeld() {
		holdsLock = false
		importedUnlock()
	}
}

//go:wasmimport bulkhead:go/host@1.0.0 report-refusal
func importedReportRefusal(message string)

// Refuse returns the error for something that cannot be done in the sandbox, and tells the host about it.
func Refuse(message string) error {
	importedReportRefusal(text(message[:min(len(message), 1000)]))
	return &Error{Code: "refused", Message: message}
}
