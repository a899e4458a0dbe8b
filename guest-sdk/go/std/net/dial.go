package net

import (
	"bulkhead/host"
	"context"
	"net/netip"
	"time"
)

// DialContext opens a TCP connection through the host, which checks its grant and resolves its name.
//
//bulkhead:replace
func (d *Dialer) DialContext(ctx context.Context, network, address string) (Conn, error) {
	fail := func(err error) (Conn, error) { return nil, &OpError{Op: "dial", Net: network, Err: err} }
	if network != "tcp" && network != "tcp4" && network != "tcp6" {
		return fail(host.Refuse("only TCP connections can leave Bulkhead's sandbox"))
	}
	name, service, err := SplitHostPort(address)
	if err != nil {
		return fail(err)
	}
	port, isName := parsePort(service)
	if isName || port < 0 || port > 65535 {
		return fail(&AddrError{Err: "invalid port", Addr: service})
	}
	if deadline := d.deadline(ctx, time.Now()); !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	if name == "" {
		name = "localhost"
	}

	task := host.Connect(name, uint16(port))
	select {
	case result := <-task.Done:
		if result.Err != nil {
			return fail(result.Err)
		}
		return newBulkheadConn(host.Connection(result.Number), &TCPAddr{IP: ParseIP(name), Port: port}), nil
	case <-ctx.Done():
		task.Abandon()
		return nil, &OpError{Op: "dial", Net: network, Addr: bulkheadAddress(address), Err: mapErr(ctx.Err())}
	}
}

// bulkheadAddress is a host and a port as the provider wrote them.
type bulkheadAddress string

func (bulkheadAddress) Network() string        { return "tcp" }
func (address bulkheadAddress) String() string { return string(address) }

// A lookup would tell any name to a DNS server, whatever the policy grants.
//
//bulkhead:replace
func (r *Resolver) lookupIPAddr(_ context.Context, _, name string) ([]IPAddr, error) {
	if address, err := netip.ParseAddr(name); err == nil {
		return []IPAddr{{IP: IP(address.AsSlice()).To16(), Zone: address.Zone()}}, nil
	}
	return nil, bulkheadLookupError(name)
}

//bulkhead:replace
func (r *Resolver) lookupHost(_ context.Context, name string) ([]string, error) {
	return nil, bulkheadLookupError(name)
}

func bulkheadLookupError(name string) error {
	refusal := host.Refuse("a provider in Bulkhead's sandbox can connect to a name, but not look it up")
	return &DNSError{Name: name, Err: refusal.Error()}
}
