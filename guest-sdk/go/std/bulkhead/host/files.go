package host

import (
	"runtime"
	"structs"
	"unsafe"
)

// The cases of a WIT result.
const (
	resultOk = iota
	resultError
)

// Metadata describes a file or a directory.
type Metadata struct {
	_           structs.HostLayout
	IsDirectory bool
	Size        uint64
	// Mode holds the Unix permission bits.
	Mode uint32
}

// metadataResult is not a variant, because its 64-bit size gives it another layout.
type metadataResult struct {
	_     structs.HostLayout
	which uint8
	value Metadata
}

//go:wasmimport bulkhead:provider/files@1.1.0 inspect
func importedInspect(path string, result *metadataResult)

//go:wasmimport bulkhead:provider/files@1.1.0 read
func importedReadFile(path string, result *variant)

//go:wasmimport bulkhead:provider/files@1.1.0 write
func importedWriteFile(path string, contents *byte, length, mode uint32, result *variant)

//go:wasmimport bulkhead:provider/files@1.1.0 create-directories
func importedCreateDirectories(path string, mode uint32, result *variant)

//go:wasmimport bulkhead:provider/files@1.1.0 remove
func importedRemove(path string, result *variant)

//go:wasmimport bulkhead:go/host@1.0.0 list-directory
func importedListDirectory(path string, result *variant)

//go:wasmimport bulkhead:go/host@1.0.0 remove-directory
func importedRemoveDirectory(path string, result *variant)

//go:wasmimport bulkhead:go/host@1.0.0 rename
func importedRename(oldPath, newPath string, result *variant)

//go:wasmimport bulkhead:go/host@1.0.0 system-authorities
func importedSystemAuthorities(result *span)

// callForValue calls an import that returns a result, and gives a successful result's list to use.
func callForValue(call func(result *variant), use func(list span)) error {
	lockIfMutexIsHeld()
	var result variant
	call(&result)
	defer runtime.BulkheadResetArena()
	if result.which == resultError {
		return valueOf[rawError](&result).copy()
	}
	use(*valueOf[span](&result))
	return nil
}

// callForChange calls an import that changes a file, unless the operation has been stopped.
func callForChange(call func(result *variant)) error {
	if isStopped {
		return errStopped
	}
	return callForValue(call, func(span) {})
}

// Disk is the user's file system, as far as the policy grants it. Its methods are those of wit/files.wit.
type Disk struct{}

func (Disk) Inspect(path string) (Metadata, error) {
	lockIfMutexIsHeld()
	var result metadataResult
	importedInspect(text(path), &result)
	defer runtime.BulkheadResetArena()
	if result.which == resultError {
		return Metadata{}, (*rawError)(unsafe.Pointer(&result.value)).copy()
	}
	return result.value, nil
}

func (Disk) Read(path string) (contents []byte, err error) {
	read := func(result *variant) { importedReadFile(text(path), result) }
	err = callForValue(read, func(bytes span) { contents = bytes.copyBytes() })
	return contents, err
}

func (Disk) List(path string) (names []string, err error) {
	list := func(result *variant) { importedListDirectory(text(path), result) }
	err = callForValue(list, func(entries span) {
		for _, name := range elementsOf[span](entries) {
			names = append(names, name.copyString())
		}
	})
	return names, err
}

func (Disk) Write(path string, contents []byte, mode uint32) error {
	return callForChange(func(result *variant) {
		importedWriteFile(text(path), unsafe.SliceData(contents), uint32(len(contents)), mode, result)
	})
}

func (Disk) CreateDirectories(path string, mode uint32) error {
	return callForChange(func(result *variant) { importedCreateDirectories(text(path), mode, result) })
}

func (Disk) Remove(path string) error {
	return callForChange(func(result *variant) { importedRemove(text(path), result) })
}

func (Disk) RemoveDirectory(path string) error {
	return callForChange(func(result *variant) { importedRemoveDirectory(text(path), result) })
}

func (Disk) Rename(oldPath, newPath string) error {
	return callForChange(func(result *variant) { importedRename(text(oldPath), text(newPath), result) })
}

// SystemAuthorities returns the certificate authorities of the host's machine, in DER.
func SystemAuthorities() [][]byte {
	var list span
	importedSystemAuthorities(&list)
	defer runtime.BulkheadResetArena()
	var certificates [][]byte
	for _, certificate := range elementsOf[span](list) {
		certificates = append(certificates, certificate.copyBytes())
	}
	return certificates
}
