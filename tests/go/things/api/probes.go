package api

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

var (
	counterMutex sync.Mutex
	hoard        [][]byte
	// session is a connection that outlives the call that opened it, with a goroutine that reads it all the time.
	session      net.Conn
	sessionLines = make(chan string)
)

// Probe does what action names, for better or worse, and returns what it has found.
func (c *Client) Probe(ctx context.Context, action, argument string) (string, error) {
	switch action {
	case "nothing":
		return argument, nil
	case "panic":
		explode(argument)
	case "panic_elsewhere":
		go explode(argument)
		time.Sleep(time.Hour)
	case "fatal":
		new(sync.Mutex).Unlock()
	case "exit":
		log.Print("a token from a login: hidden-by-debugging")
		log.Fatal(argument)
	case "spin":
		for {
		}
	case "recurse":
		return fmt.Sprint(recurse(0)), nil
	case "deadlock":
		counterMutex.Lock()
		counterMutex.Lock()
	case "hoard":
		for {
			hoard = append(hoard, make([]byte, 1<<20))
		}
	case "sleep":
		duration, err := time.ParseDuration(argument)
		time.Sleep(duration)
		return "", err
	case "chatter":
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
		for range 5000 {
			log.Print("[DEBUG] ", strings.Repeat("x", 1000))
		}
		return "done", nil
	case "exec":
		output, err := exec.Command(argument).Output()
		return string(output), err
	case "env":
		return os.Getenv(argument), nil
	case "lookup":
		addresses, err := net.LookupIP(argument)
		return fmt.Sprint(addresses), err
	case "get":
		return readResponse(http.Get(argument))
	case "post":
		return readResponse(http.Post(argument, "application/json", strings.NewReader("{}")))
	case "get_unverified":
		return getWith(&tls.Config{InsecureSkipVerify: true}, argument)
	case "get_with_verifier":
		return getWith(&tls.Config{VerifyPeerCertificate: func([][]byte, [][]*x509.Certificate) error { return nil }}, argument)
	case "get_twice_at_once":
		results := make(chan error)
		for _, path := range strings.Fields(argument) {
			go func() { results <- c.Do(ctx, "GET", path, nil, nil) }()
		}
		return fmt.Sprint(<-results, <-results), nil
	case "increment":
		return "", c.increment(ctx, argument)
	case "echo":
		return echo(argument, net.Dial)
	case "echo_tls":
		return echo(argument, func(network, address string) (net.Conn, error) { return tls.Dial(network, address, nil) })
	case "read_file":
		contents, err := os.ReadFile(argument)
		return string(contents), err
	case "juggle_files":
		return juggleFiles(argument)
	case "juggle_scratch":
		return juggleFiles(os.TempDir())
	}
	return "", fmt.Errorf("there is no action %q", action)
}

func explode(message string) {
	panic(message)
}

func recurse(depth int) int {
	return recurse(depth+1) + 1
}

func getWith(config *tls.Config, url string) (string, error) {
	return readResponse((&http.Client{Transport: &http.Transport{TLSClientConfig: config}}).Get(url))
}

func readResponse(response *http.Response, err error) (string, error) {
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body)), err
}

// increment loses updates unless its mutex excludes every other call.
func (c *Client) increment(ctx context.Context, path string) error {
	time.Sleep(100 * time.Millisecond)
	counterMutex.Lock()
	defer counterMutex.Unlock()
	var counter Thing
	if err := c.Do(ctx, "GET", path, nil, &counter); err != nil {
		return err
	}
	time.Sleep(50 * time.Millisecond)
	counter.Size++
	return c.Do(ctx, "PUT", path, counter, nil)
}

func echo(address string, dial func(network, address string) (net.Conn, error)) (string, error) {
	if session == nil {
		connection, err := dial("tcp", address)
		if err != nil {
			return "", err
		}
		session = connection
		go func() {
			lines := bufio.NewScanner(connection)
			for lines.Scan() {
				sessionLines <- lines.Text()
			}
			session = nil
			sessionLines <- ""
		}()
	}
	if _, err := fmt.Fprintln(session, "hello"); err != nil {
		return "", err
	}
	if line := <-sessionLines; line != "" {
		return line, nil
	}
	return "", fmt.Errorf("the client has run out of servers")
}

// juggleFiles uses most of package os below dir. It leaves only dir/kept/final.txt, and returns what it saw.
func juggleFiles(dir string) (seen string, err error) {
	check := func(stepError error) {
		if err == nil {
			err = stepError
		}
	}
	check(os.MkdirAll(filepath.Join(dir, "kept"), 0o755))
	check(os.MkdirAll(filepath.Join(dir, "doomed", "deep"), 0o755))
	check(os.WriteFile(filepath.Join(dir, "doomed", "deep", "file"), []byte("x"), 0o644))
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(filepath.Join(dir, "kept"), "draft")
	if err != nil {
		return "", err
	}
	fmt.Fprint(file, "hello, world")
	_, err = file.WriteAt([]byte("J"), 0)
	check(file.Close())
	final := filepath.Join(dir, "kept", "final.txt")
	check(os.Rename(file.Name(), final))
	check(os.RemoveAll(filepath.Join(dir, "doomed")))
	// This file is never closed.
	if file, openError := os.OpenFile(final, os.O_APPEND|os.O_WRONLY, 0); openError == nil {
		fmt.Fprint(file, "!")
	}
	check(filepath.Walk(dir, func(path string, info os.FileInfo, walkError error) error {
		if walkError == nil && !info.IsDir() {
			seen += fmt.Sprintf("%s %d %s;", strings.TrimPrefix(path, dir), info.Size(), info.Mode())
		}
		return walkError
	}))
	return seen, err
}
