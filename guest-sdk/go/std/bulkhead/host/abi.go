// Package host is the Go side of the contract in wit/go/go.wit.
//
// The standard library imports this package, so it can use only those packages that do not import syscall.
// WebAssembly has one thread and no preemption, so its variables need no mutex.
package host

import (
	"runtime"
	"strings"
	"structs"
	"unsafe"
)

func init() {
	runtime.BulkheadKeepArena()
}

// A span is a string or a list in the component model's canonical ABI: an address and a number of elements.
type span struct {
	_       structs.HostLayout
	address uint32
	length  uint32
}

func spanOf[T any](elements []T) span {
	return span{address: uint32(uintptr(unsafe.Pointer(unsafe.SliceData(elements)))), length: uint32(len(elements))}
}

// elementsOf returns a view of memory that the host has written. The view is valid until the arena is reset.
func elementsOf[T any](list span) []T {
	return unsafe.Slice((*T)(unsafe.Add(nil, list.address)), list.length)
}

func (s span) copyBytes() []byte {
	return append([]byte{}, elementsOf[byte](s)...)
}

func (s span) copyString() string {
	return string(elementsOf[byte](s))
}

// text makes a string fit to pass to the host, which ends a provider that passes anything but UTF-8.
func text(value string) string {
	return strings.ToValidUTF8(value, "\uFFFD")
}

// An Error says why the host could not do what was asked. The file wit/types.wit lists the codes.
type Error struct {
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

// Timeout reports whether a server took too long. Package net asks every error that.
func (e *Error) Timeout() bool { return e.Code == "timeout" }

// HasCode reports whether err is an Error with this code.
func HasCode(err error, code string) bool {
	hostError, ok := err.(*Error)
	return ok && hostError.Code == code
}

// rawError is the WIT record `error`.
type rawError struct {
	_       structs.HostLayout
	code    span
	message span
}

func (raw *rawError) copy() error {
	return &Error{Code: raw.code.copyString(), Message: raw.message.copyString()}
}

// A variant receives any WIT variant or result that this package uses: the number of its case, and that case's value.
type variant struct {
	_     structs.HostLayout
	which uint8
	value [6]uint32
}

func valueOf[T any](v *variant) *T {
	return (*T)(unsafe.Pointer(&v.value))
}
