package main

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// An overlay tells the go command which file to read in place of each of some paths.
type overlay struct {
	// Replace has an empty value for a file that is to seem absent.
	Replace    map[string]string
	scratchDir string
}

func newOverlay(scratchDir string) *overlay {
	return &overlay{Replace: map[string]string{}, scratchDir: scratchDir}
}

// addText makes the file at path seem to have this text.
func (o *overlay) addText(path string, text []byte) error {
	copy := filepath.Join(o.scratchDir, strconv.Itoa(len(o.Replace))+"-"+filepath.Base(path))
	o.Replace[path] = copy
	return os.WriteFile(copy, text, 0o600)
}

// addTree makes every file below source seem to be below target too.
func (o *overlay) addTree(target, source string) error {
	return walkFiles(source, func(relativePath string) {
		o.Replace[filepath.Join(target, relativePath)] = filepath.Join(source, relativePath)
	})
}

// hideTree makes every file below dir seem absent.
func (o *overlay) hideTree(dir string) error {
	return walkFiles(dir, func(relativePath string) { o.Replace[filepath.Join(dir, relativePath)] = "" })
}

// save writes the file that the flag -overlay takes, and returns its path.
func (o *overlay) save() (string, error) {
	text, err := json.Marshal(o)
	if err != nil {
		return "", err
	}
	path := filepath.Join(o.scratchDir, "overlay.json")
	return path, os.WriteFile(path, text, 0o600)
}

// walkFiles calls visit with the relative path of each file below dir.
func walkFiles(dir string, visit func(relativePath string)) error {
	return fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			visit(filepath.FromSlash(path))
		}
		return err
	})
}
