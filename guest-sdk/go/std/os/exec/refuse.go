package exec

import (
	"bulkhead/host"
	"io"
)

const bulkheadCannotStart = "os/exec cannot start a program inside Bulkhead's sandbox"

// Command calls LookPath for a bare name, and Start returns that error.
//
//bulkhead:replace
func LookPath(file string) (string, error) {
	return "", &Error{Name: file, Err: host.Refuse(bulkheadCannotStart)}
}

//bulkhead:replace
func (c *Cmd) Start() error {
	return &Error{Name: c.Path, Err: host.Refuse(bulkheadCannotStart)}
}

// The originals of the three pipes fail with only "not implemented".
//
//bulkhead:replace
func (c *Cmd) StdoutPipe() (io.ReadCloser, error) {
	return nil, c.Start()
}

//bulkhead:replace
func (c *Cmd) StderrPipe() (io.ReadCloser, error) {
	return nil, c.Start()
}

//bulkhead:replace
func (c *Cmd) StdinPipe() (io.WriteCloser, error) {
	return nil, c.Start()
}
