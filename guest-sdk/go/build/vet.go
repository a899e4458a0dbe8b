package main

import "path/filepath"

// vetRuntime runs go vet on these packages of the standard library, and on the replacement for go-plugin.
func vetRuntime(tool *goTool, files *overlay, runtimeDir string, packages []string) error {
	// go vet runs in the folder of each package, so that folder cannot exist only in the overlay.
	replacement := goPluginModule + "=" + filepath.Join(runtimeDir, "modules", goPluginModule)
	if _, err := tool.output("mod", "edit", "-replace="+replacement, filepath.Join(files.scratchDir, "go.mod")); err != nil {
		return err
	}
	_, err := tool.output(tool.withFlags("vet", append(packages, goPluginModule)...)...)
	return err
}
