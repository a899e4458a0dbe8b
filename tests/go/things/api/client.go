// Package api is what the test providers share: a client of the tests' REST server, and probes of the sandbox.
package api

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// ErrNotFound means that the server has no such object.
var ErrNotFound = errors.New("not found")

// A Thing is an object on the server.
type Thing struct {
	ID       string            `json:"id,omitempty"`
	Name     string            `json:"name"`
	Size     int64             `json:"size"`
	Tags     map[string]string `json:"tags,omitempty"`
	Ports    []int64           `json:"ports,omitempty"`
	Password string            `json:"password,omitempty"`
	// Busy is set by a test, to keep a create waiting.
	Busy bool `json:"busy,omitempty"`
}

// A Client talks to one server.
type Client struct {
	Endpoint string
	http     *http.Client
}

// Connect returns a client. With a token it logs in first, by POST.
func Connect(ctx context.Context, endpoint, token, authority string) (*Client, error) {
	transport := &http.Transport{}
	if authority != "" {
		pool := x509.NewCertPool()
		pool.AppendCertsFromPEM([]byte(authority))
		transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	client := &Client{Endpoint: endpoint, http: &http.Client{Transport: transport}}
	if token == "" {
		return client, nil
	}
	if err := client.Do(ctx, "POST", "/logins", map[string]string{"token": token}, nil); err != nil {
		return nil, fmt.Errorf("cannot log in with %s: %w", token, err)
	}
	return client, nil
}

// Do sends body as JSON, and decodes the answer into result.
func (c *Client) Do(ctx context.Context, method, path string, body, result any) error {
	var encoded bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&encoded).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, c.Endpoint+path, &encoded)
	if err != nil {
		return err
	}
	response, err := c.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound:
		return ErrNotFound
	case response.StatusCode >= 300:
		return fmt.Errorf("%s %s: %s", method, path, response.Status)
	case result == nil:
		return nil
	}
	return json.NewDecoder(response.Body).Decode(result)
}

// WaitUntilReady polls a new thing. Like many providers, it sleeps for long, and does not watch its context meanwhile.
func (c *Client) WaitUntilReady(ctx context.Context, id string) error {
	for {
		var thing Thing
		if err := c.Do(ctx, "GET", "/things/"+id, nil, &thing); err != nil || !thing.Busy {
			return err
		}
		time.Sleep(30 * time.Second)
	}
}

// Delete deletes a thing, which may be gone already.
func (c *Client) Delete(ctx context.Context, id string) error {
	if err := c.Do(ctx, "DELETE", "/things/"+id, nil, nil); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}
