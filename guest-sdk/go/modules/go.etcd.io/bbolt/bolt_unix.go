package bbolt

// This file takes the place of bbolt's file for Unix. WebAssembly has no mmap, so the database is copied into memory.

import (
	"errors"
	"io"
	"os"
	"strings"
	"time"
	"unsafe"
)

// Older versions of bbolt want these here, and newer ones in internal/common.
const (
	maxMapSize   = 0x7FFFFFFF
	maxAllocSize = 0xFFFFFFF
)

// The host has no file locks, so a database is safe only in the directory that no other worker can see.
func flock(db *DB, _ bool, _ time.Duration) error {
	if !strings.HasPrefix(db.file.Name(), os.TempDir()+"/") {
		return errors.New("in Bulkhead's sandbox, a bbolt database can be only in the temporary directory")
	}
	return nil
}

func funlock(*DB) error { return nil }

func mmap(db *DB, size int) error {
	memory := make([]byte, size)
	if _, err := db.file.ReadAt(memory, 0); err != nil && err != io.EOF {
		return err
	}
	db.dataref, db.datasz = memory, size
	*(*unsafe.Pointer)(unsafe.Pointer(&db.data)) = unsafe.Pointer(&memory[0])
	// A real mapping shows every write to the file.
	db.ops.writeAt = func(bytes []byte, offset int64) (int, error) {
		if offset < int64(size) {
			copy(memory[offset:], bytes)
		}
		return db.file.WriteAt(bytes, offset)
	}
	return nil
}

func munmap(db *DB) error {
	db.dataref, db.data, db.datasz = nil, nil, 0
	return nil
}
