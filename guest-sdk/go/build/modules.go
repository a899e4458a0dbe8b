package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const goPluginModule = "github.com/hashicorp/go-plugin"

// A dependency is a module that the provider requires.
type dependency struct{ Path, Version string }

// patchModules applies each folder in modules to the dependency that has its path.
//
// A folder with a go.mod takes the place of its module. Any other is a port, whose files are added to the module.
func patchModules(tool *goTool, files *overlay, runtimeDir string) error {
	manifests, err := query[struct{ Require []dependency }](tool, "mod", "edit", "-json")
	if err != nil {
		return err
	}
	// An old go.mod need not list the dependencies of its dependencies.
	dependencies := append(manifests[0].Require, dependency{Path: goPluginModule})
	isVendored := exists(filepath.Join(tool.moduleDir, "vendor", "modules.txt"))
	modFile := filepath.Join(files.scratchDir, "go.mod")
	if isVendored {
		tool.flags = append(tool.flags, "-mod=vendor")
	} else {
		if err := copyManifest(tool.moduleDir, files.scratchDir); err != nil {
			return err
		}
		tool.flags = append(tool.flags, "-mod=mod", "-modfile="+modFile)
	}

	for _, module := range dependencies {
		patchDir := filepath.Join(runtimeDir, "modules", filepath.FromSlash(module.Path))
		if !exists(patchDir) {
			continue
		}
		if isVendored {
			err = patchVendored(tool, files, module, patchDir)
		} else {
			err = patchDownloaded(tool, files, module, patchDir, modFile)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func patchVendored(tool *goTool, files *overlay, module dependency, patchDir string) error {
	target := filepath.Join(tool.moduleDir, "vendor", filepath.FromSlash(module.Path))
	if !exists(target) {
		return nil
	}
	if isWholeModule(patchDir) {
		if err := files.hideTree(target); err != nil {
			return err
		}
	}
	return files.addTree(target, patchDir)
}

// patchDownloaded replaces a module by a folder that exists only in the overlay, since an overlay cannot change the
// module cache. The folder's path is relative, so that no path of this machine reaches the result.
func patchDownloaded(tool *goTool, files *overlay, module dependency, patchDir, modFile string) error {
	relativeTarget := "./.bulkhead/" + module.Path
	target := filepath.Join(tool.moduleDir, filepath.FromSlash(relativeTarget))
	if !isWholeModule(patchDir) {
		type download struct{ Dir, GoMod string }
		downloads, err := query[download](tool, "mod", "download", "-json", "-modfile="+modFile, module.Path+"@"+module.Version)
		if err != nil {
			return err
		}
		if err := files.addTree(target, downloads[0].Dir); err != nil {
			return err
		}
		// A module from before go.mod has only the one that Go has made up for it.
		files.Replace[filepath.Join(target, "go.mod")] = downloads[0].GoMod
	}
	if err := files.addTree(target, patchDir); err != nil {
		return err
	}
	_, err := tool.output("mod", "edit", "-replace="+module.Path+"="+relativeTarget, modFile)
	return err
}

// copyManifest copies go.mod and go.sum, so that the go command can change them.
func copyManifest(moduleDir, scratchDir string) error {
	for _, name := range []string{"go.mod", "go.sum"} {
		text, err := os.ReadFile(filepath.Join(moduleDir, name))
		if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(name, ".sum") {
			continue
		}
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(scratchDir, name), text, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func isWholeModule(patchDir string) bool {
	return exists(filepath.Join(patchDir, "go.mod"))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
