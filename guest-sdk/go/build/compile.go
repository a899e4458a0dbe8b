package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
)

// buildFlags make a library with no symbol table, which has its own time zones.
var buildFlags = []string{"-buildmode=c-shared", "-ldflags=-s", "-tags=timetzdata"}

// findMainPackage returns the provider's program: the one in workingDir or in the module's root, or else the only one
// that is a plugin.
func findMainPackage(tool *goTool, workingDir string) (string, error) {
	type goPackage struct {
		ImportPath, Name string
		Deps             []string
	}
	for _, pattern := range []string{workingDir, ".", "./..."} {
		packages, err := query[goPackage](tool, tool.withFlags("list", "-e", "-json=ImportPath,Name,Deps", pattern)...)
		if err != nil {
			return "", err
		}
		var programs []string
		for _, found := range packages {
			// The root is taken on trust, so that a dependency which cannot be downloaded gets Go's own error.
			if found.Name == "main" && (pattern == "." || slices.Contains(found.Deps, goPluginModule)) {
				programs = append(programs, found.ImportPath)
			}
		}
		if len(programs) == 1 {
			return programs[0], nil
		}
		if len(programs) > 1 {
			return "", &problem{
				Summary: "the module has several programs that could be the provider: " + strings.Join(programs, ", "),
				Hint:    "run the command in the folder of the right one",
			}
		}
	}
	return "", &problem{Summary: "the module has no program that serves a Terraform provider"}
}

// compile builds the program. If that fails, the error names the packages that are at fault.
func compile(tool *goTool, mainPackage, output string) error {
	arguments := append(slices.Clone(buildFlags), "-json", "-o", output, mainPackage)
	printed, buildError := tool.output(tool.withFlags("build", arguments...)...)
	events, err := decodeAll[struct{ ImportPath, Action, Output string }](printed)
	if err != nil {
		return err
	}
	var unported []string
	for _, event := range events {
		fmt.Fprint(os.Stderr, event.Output)
		if lacksPort(event.Output) && !slices.Contains(unported, event.ImportPath) {
			unported = append(unported, event.ImportPath)
		}
	}
	if buildError == nil || len(unported) == 0 {
		return buildError
	}
	return &problem{
		Summary: "these packages do not compile for WebAssembly: " + strings.Join(unported, ", "),
		Hint: "if `go build` works, they have no port to GOOS=wasip1\n" +
			"a newer version may have one, and `go mod why PACKAGE` shows what needs each",
	}
}

// lacksPort reports whether the go command's output is what a package gives on a system that it has no files for.
func lacksPort(output string) bool {
	return strings.Contains(output, ": undefined") || strings.Contains(output, "build constraints exclude all Go files")
}
