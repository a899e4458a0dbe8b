package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

// oldestMinorVersion is that of the oldest Go whose standard library the files in ../std fit.
const oldestMinorVersion = 26

// A goTool runs the go command in the provider's module, for WebAssembly.
type goTool struct {
	program   string
	root      string
	version   string
	moduleDir string
	env       []string
	// flags go to every command that loads packages.
	flags []string
}

// findGo finds the toolchain that Go chooses for the module, which may be one that it has just downloaded.
func findGo(moduleDir, scratchDir string) (*goTool, error) {
	tool := &goTool{program: "go", moduleDir: moduleDir}
	// The user's own flags, and a workspace around the module, would make the result depend on more than the module.
	tool.env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0", "GOWORK=off", "GOFLAGS=-buildvcs=false")
	tool.env = append(tool.env, "GOEXPERIMENT=", "GOFIPS140=off", "GOWASM=")
	output, err := tool.output("env", "-json", "GOROOT", "GOVERSION")
	if err != nil {
		return nil, err
	}
	var settings struct{ GOROOT, GOVERSION string }
	if err := json.Unmarshal(output, &settings); err != nil {
		return nil, err
	}
	var minorVersion int
	if _, err := fmt.Sscanf(settings.GOVERSION, "go1.%d", &minorVersion); err == nil && minorVersion < oldestMinorVersion {
		return nil, &problem{
			Summary: fmt.Sprintf("building a provider needs Go 1.%d or later, and this is %s", oldestMinorVersion, settings.GOVERSION),
			Hint:    "install a newer Go, as with `micromamba install -c conda-forge go-nocgo`",
		}
	}

	// An overlay cannot change a file in the module cache, which is where Go keeps the toolchains that it downloads.
	// So the build uses a toolchain of its own, which consists of links.
	tool.root, tool.version = filepath.Join(scratchDir, "goroot"), settings.GOVERSION
	if err := linkEntries(filepath.Join(settings.GOROOT, "src"), filepath.Join(tool.root, "src")); err != nil {
		return nil, err
	}
	if err := linkEntries(settings.GOROOT, tool.root); err != nil {
		return nil, err
	}
	tool.program = filepath.Join(tool.root, "bin", "go")
	tool.env = append(tool.env, "GOROOT="+tool.root, "GOTOOLCHAIN=local")
	tool.flags = []string{"-trimpath"}
	return tool, nil
}

// linkEntries gives the folder target a link to each entry of source that it lacks.
func linkEntries(source, target string) error {
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(target, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		err := os.Symlink(filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name()))
		if err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return nil
}

func (tool *goTool) command(arguments ...string) *exec.Cmd {
	command := exec.Command(tool.program, arguments...)
	command.Dir, command.Env, command.Stderr = tool.moduleDir, tool.env, os.Stderr
	return command
}

// withFlags returns the arguments of a command that loads packages, such as "list".
func (tool *goTool) withFlags(name string, arguments ...string) []string {
	return append(append([]string{name}, tool.flags...), arguments...)
}

// output runs a command, and returns what it prints. Its errors and its progress go to the user.
func (tool *goTool) output(arguments ...string) ([]byte, error) {
	output, err := tool.command(arguments...).Output()
	if err != nil {
		return output, fmt.Errorf("`go %s` failed (%w)", arguments[0], err)
	}
	return output, nil
}

// decodeAll decodes the sequence of JSON objects that the go command prints.
func decodeAll[T any](output []byte) ([]T, error) {
	var values []T
	decoder := json.NewDecoder(bytes.NewReader(output))
	for {
		var value T
		if err := decoder.Decode(&value); errors.Is(err, io.EOF) {
			return values, nil
		} else if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
}

// query runs a command that prints JSON objects, and returns those.
func query[T any](tool *goTool, arguments ...string) ([]T, error) {
	output, err := tool.output(arguments...)
	if err != nil {
		return nil, err
	}
	return decodeAll[T](output)
}
