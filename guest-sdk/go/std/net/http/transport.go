package http

import (
	"bulkhead/host"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// RoundTrip sends a request through the host, which has its own connections, proxy settings and timeouts.
// The Client above this follows redirects, so the policy judges each of those too.
//
//bulkhead:replace
func (t *Transport) RoundTrip(request *Request) (*Response, error) {
	if request.URL == nil {
		request.closeBody()
		return nil, errors.New("http: nil Request.URL")
	}
	if scheme := request.URL.Scheme; scheme != "http" && scheme != "https" {
		// The original knows the protocols that the provider has registered, and refuses all others.
		return t.originalRoundTrip(request)
	}
	body, err := bulkheadReadBody(request)
	if err != nil {
		return nil, err
	}
	if request.Host != "" && !strings.EqualFold(request.Host, request.URL.Host) {
		if name := strings.TrimSuffix(strings.TrimSuffix(request.URL.Host, ":443"), ":80"); request.Host != name {
			return nil, host.Refuse(fmt.Sprintf("Bulkhead cannot send a request with Host %q to %s", request.Host, request.URL.Host))
		}
	}
	tls, err := bulkheadTLS(t.TLSClientConfig, request.URL)
	if err != nil {
		return nil, host.Refuse(err.Error())
	}
	ctx := request.Context()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}

	url := request.URL.Scheme + "://" + request.URL.Host + request.URL.RequestURI()
	task := host.Send(valueOrDefault(request.Method, "GET"), url, bulkheadHeaders(request), body, tls)
	select {
	case result := <-task.Done:
		if result.Err != nil {
			return nil, result.Err
		}
		return bulkheadResponse(request, result), nil
	case <-ctx.Done():
		task.Abandon()
		return nil, context.Cause(ctx)
	case <-request.Cancel:
		task.Abandon()
		return nil, errRequestCanceled
	}
}

func bulkheadReadBody(request *Request) ([]byte, error) {
	if request.Body == nil {
		return nil, nil
	}
	defer request.closeBody()
	return io.ReadAll(request.Body)
}

// bulkheadHeaders returns the headers of a request, without those that route or frame it, which the host sets.
func bulkheadHeaders(request *Request) []host.Header {
	var headers []host.Header
	for name, values := range request.Header {
		switch CanonicalHeaderKey(name) {
		case "Host", "Connection", "Content-Length", "Transfer-Encoding", "Te":
			continue
		}
		for _, value := range values {
			headers = append(headers, host.Header{Name: name, Value: strings.TrimSpace(value)})
		}
	}
	if !request.Header.has("User-Agent") {
		headers = append(headers, host.Header{Name: "User-Agent", Value: defaultUserAgent})
	}
	return headers
}

func bulkheadResponse(request *Request, result host.Result) *Response {
	status := int(result.Number)
	response := &Response{
		Status:        strconv.Itoa(status) + " " + StatusText(status),
		StatusCode:    status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        make(Header, len(result.Headers)),
		Body:          NoBody,
		ContentLength: int64(len(result.Bytes)),
		Request:       request,
	}
	for _, header := range result.Headers {
		response.Header.Add(header.Name, header.Value)
	}
	response.Header.Del("Transfer-Encoding")
	if len(result.Bytes) > 0 {
		response.Body = io.NopCloser(bytes.NewReader(result.Bytes))
	}
	if request.Method == "HEAD" {
		length, err := strconv.ParseInt(response.Header.Get("Content-Length"), 10, 64)
		if err != nil {
			length = -1
		}
		response.ContentLength = length
	}
	return response
}
