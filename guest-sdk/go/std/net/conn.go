package net

import (
	"bulkhead/host"
	"io"
	"os"
	"time"
)

// A bulkheadConn is a TCP connection that the host holds.
type bulkheadConn struct {
	connection host.Connection
	remote     *TCPAddr
	closed     chan struct{}

	readDeadline, writeDeadline pipeDeadline
	// These let one goroutine read, and one write, at a time. A mutex would count as one of the provider's.
	readTurn, writeTurn chan struct{}
	// reading is the read that is under way. It outlives a Read that times out, so that no bytes are lost.
	reading *host.Task
	unread  []byte
}

func newBulkheadConn(connection host.Connection, remote *TCPAddr) *bulkheadConn {
	return &bulkheadConn{
		connection:    connection,
		remote:        remote,
		closed:        make(chan struct{}),
		readDeadline:  makePipeDeadline(),
		writeDeadline: makePipeDeadline(),
		readTurn:      make(chan struct{}, 1),
		writeTurn:     make(chan struct{}, 1),
	}
}

func (c *bulkheadConn) Read(buffer []byte) (int, error) {
	c.readTurn <- struct{}{}
	defer func() { <-c.readTurn }()
	for len(c.unread) == 0 && len(buffer) > 0 {
		if err := c.checkUsable(&c.readDeadline); err != nil {
			return 0, c.wrap("read", err)
		}
		if c.reading == nil {
			c.reading = c.connection.Read()
		}
		result, isDone := c.await(c.reading, &c.readDeadline)
		if !isDone {
			continue
		}
		c.reading = nil
		switch {
		case host.HasCode(result.Err, "ended"):
			// A goroutine that reads in the background goes on in the next operation.
		case result.Err != nil:
			return 0, c.wrap("read", result.Err)
		case len(result.Bytes) == 0:
			return 0, io.EOF
		default:
			c.unread = result.Bytes
		}
	}
	count := copy(buffer, c.unread)
	c.unread = c.unread[count:]
	return count, nil
}

func (c *bulkheadConn) Write(bytes []byte) (int, error) {
	c.writeTurn <- struct{}{}
	defer func() { <-c.writeTurn }()
	if err := c.checkUsable(&c.writeDeadline); err != nil {
		return 0, c.wrap("write", err)
	}
	task := c.connection.Write(bytes)
	for {
		if result, isDone := c.await(task, &c.writeDeadline); isDone && result.Err == nil {
			return len(bytes), nil
		} else if isDone {
			return 0, c.wrap("write", result.Err)
		}
		if err := c.checkUsable(&c.writeDeadline); err != nil {
			// Nobody knows how much was written, so the connection is of no further use.
			task.Abandon()
			c.Close()
			return 0, c.wrap("write", err)
		}
	}
}

// await waits until the task is done, the deadline passes or the connection is closed.
func (c *bulkheadConn) await(task *host.Task, deadline *pipeDeadline) (result host.Result, isDone bool) {
	select {
	case result = <-task.Done:
		return result, true
	case <-deadline.wait():
	case <-c.closed:
	}
	return result, false
}

func (c *bulkheadConn) checkUsable(deadline *pipeDeadline) error {
	if isClosedChan(c.closed) {
		return ErrClosed
	}
	if isClosedChan(deadline.wait()) {
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *bulkheadConn) wrap(operation string, err error) error {
	return &OpError{Op: operation, Net: "tcp", Addr: c.remote, Err: err}
}

func (c *bulkheadConn) Close() error {
	if isClosedChan(c.closed) {
		return c.wrap("close", ErrClosed)
	}
	close(c.closed)
	if c.reading != nil {
		c.reading.Abandon()
	}
	c.connection.Close()
	return nil
}

func (c *bulkheadConn) LocalAddr() Addr  { return &TCPAddr{IP: IPv4zero} }
func (c *bulkheadConn) RemoteAddr() Addr { return c.remote }

func (c *bulkheadConn) SetDeadline(deadline time.Time) error {
	c.readDeadline.set(deadline)
	c.writeDeadline.set(deadline)
	return nil
}

func (c *bulkheadConn) SetReadDeadline(deadline time.Time) error {
	c.readDeadline.set(deadline)
	return nil
}

func (c *bulkheadConn) SetWriteDeadline(deadline time.Time) error {
	c.writeDeadline.set(deadline)
	return nil
}
