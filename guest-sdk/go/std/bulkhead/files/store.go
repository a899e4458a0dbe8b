// Package files gives package syscall a file system: the granted part of the user's disk, and a scratch directory.
//
// The host reads and writes whole files, so an open file is a copy in memory, which is written back when it is closed.
// All paths here are absolute.
package files

import (
	"bulkhead/host"
	"path"
	"slices"
	"strings"
)

// ScratchDirectory is the provider's temporary directory. It lies in the instance's own memory, and needs no grant.
const ScratchDirectory = "/.bulkhead-scratch"

// The errors that package syscall turns into an Errno. The host's own error for a missing file has the first code too.
var (
	ErrNotFound    = &host.Error{Code: "not-found"}
	ErrExists      = &host.Error{Code: "exists"}
	ErrIsDirectory = &host.Error{Code: "is-directory"}
	ErrNotEmpty    = &host.Error{Code: "not-empty"}
	ErrWrongAccess = &host.Error{Code: "wrong-access"}
)

// IsDenial reports whether err means that the policy does not grant a file.
func IsDenial(err error) bool {
	return host.HasCode(err, "denied")
}

// A Store holds whole files.
type Store interface {
	Inspect(path string) (host.Metadata, error)
	Read(path string) ([]byte, error)
	List(path string) ([]string, error)
	Write(path string, contents []byte, mode uint32) error
	CreateDirectories(path string, mode uint32) error
	Remove(path string) error
	RemoveDirectory(path string) error
}

// StoreOf returns the store that holds the file at name.
func StoreOf(name string) Store {
	if name == ScratchDirectory || strings.HasPrefix(name, ScratchDirectory+"/") {
		return scratch
	}
	return host.Disk{}
}

// A memoryStore has an entry for each file and directory, by its path.
type memoryStore map[string]memoryEntry

type memoryEntry struct {
	isDirectory bool
	contents    []byte
	mode        uint32
}

var scratch = memoryStore{ScratchDirectory: {isDirectory: true, mode: 0o700}}

func (store memoryStore) Inspect(name string) (host.Metadata, error) {
	entry, exists := store[name]
	if !exists {
		return host.Metadata{}, ErrNotFound
	}
	return host.Metadata{IsDirectory: entry.isDirectory, Size: uint64(len(entry.contents)), Mode: entry.mode}, nil
}

func (store memoryStore) Read(name string) ([]byte, error) {
	entry, exists := store[name]
	if !exists {
		return nil, ErrNotFound
	}
	return slices.Clone(entry.contents), nil
}

func (store memoryStore) List(directory string) ([]string, error) {
	var names []string
	for name := range store {
		if path.Dir(name) == directory {
			names = append(names, path.Base(name))
		}
	}
	return names, nil
}

func (store memoryStore) Write(name string, contents []byte, mode uint32) error {
	if !store[path.Dir(name)].isDirectory {
		return ErrNotFound
	}
	if store[name].isDirectory {
		return ErrIsDirectory
	}
	store[name] = memoryEntry{contents: slices.Clone(contents), mode: mode}
	return nil
}

func (store memoryStore) CreateDirectories(name string, mode uint32) error {
	if entry, exists := store[name]; exists {
		if entry.isDirectory {
			return nil
		}
		return ErrExists
	}
	if err := store.CreateDirectories(path.Dir(name), mode); err != nil {
		return err
	}
	store[name] = memoryEntry{isDirectory: true, mode: mode}
	return nil
}

func (store memoryStore) Remove(name string) error {
	entry, exists := store[name]
	if !exists {
		return ErrNotFound
	}
	if entry.isDirectory {
		return ErrIsDirectory
	}
	delete(store, name)
	return nil
}

func (store memoryStore) RemoveDirectory(name string) error {
	if !store[name].isDirectory {
		return ErrNotFound
	}
	if names, _ := store.List(name); len(names) > 0 || name == ScratchDirectory {
		return ErrNotEmpty
	}
	delete(store, name)
	return nil
}
