// Command build compiles an unedited Terraform provider to a core WebAssembly module, and changes none of its files.
//
// It works through an overlay, which is Go's way to compile other text than a file has on disk:
//
//   - The files in ../std are added to the standard library, and send its input and output to Bulkhead.
//   - The files in ../modules are added to the provider's dependencies, or take their place.
//
// `bulkhead plugin build` runs this command, and makes a component of its output.
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
)

// A problem is a failure that the user can act on. It is printed as JSON, for Bulkhead to show as a diagnostic.
type problem struct {
	Summary string `json:"summary"`
	Hint    string `json:"hint,omitempty"`
}

func (p *problem) Error() string { return p.Summary }

// The options are all absolute paths.
var (
	runtimeDir = flag.String("runtime", "", "the folder that has std and modules")
	moduleDir  = flag.String("module", "", "the provider's module")
	workingDir = flag.String("working-dir", "", "the folder in which to look for the provider's program first")
	output     = flag.String("output", "", "the file to write; with none, run go vet on the runtime and build nothing")
)

func main() {
	flag.Parse()
	err := run()
	if err == nil {
		return
	}
	if *output == "" {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	report := &problem{Summary: err.Error()}
	errors.As(err, &report)
	if err := json.NewEncoder(os.Stdout).Encode(report); err != nil {
		os.Exit(1)
	}
}

func run() error {
	scratchDir, err := os.MkdirTemp("", "bulkhead-go-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratchDir)

	tool, err := findGo(*moduleDir, scratchDir)
	if err != nil {
		return err
	}
	files := newOverlay(scratchDir)
	packages, err := patchStandardLibrary(tool, files, *runtimeDir)
	if err != nil {
		return err
	}
	if err := patchModules(tool, files, *runtimeDir); err != nil {
		return err
	}
	overlayFile, err := files.save()
	if err != nil {
		return err
	}
	tool.flags = append(tool.flags, "-overlay="+overlayFile)
	if *output == "" {
		return vetRuntime(tool, files, *runtimeDir, packages)
	}
	mainPackage, err := findMainPackage(tool, *workingDir)
	if err != nil {
		return err
	}
	return compile(tool, mainPackage, *output)
}
