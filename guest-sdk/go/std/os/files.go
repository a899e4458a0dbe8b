package os

// The originals of these functions use calls that package bulkhead/files lacks, or look at directories above the one
// that they are given, which the policy may not grant.

import (
	"bulkhead/files"
	"syscall"
)

//bulkhead:replace
func tempDir() string {
	return files.ScratchDirectory
}

//bulkhead:replace
func Getwd() (string, error) {
	return syscall.Getwd()
}

//bulkhead:replace
func MkdirAll(path string, mode FileMode) error {
	if err := syscall.BulkheadMkdirAll(path, syscallMode(mode)); err != nil {
		return &PathError{Op: "mkdir", Path: path, Err: err}
	}
	return nil
}

//bulkhead:replace
func removeAll(path string) error {
	if path == "" {
		return nil
	}
	if endsWithDot(path) {
		return &PathError{Op: "RemoveAll", Path: path, Err: syscall.EINVAL}
	}
	// This also removes a symbolic link to a directory, which the rest of this function would follow.
	unlinkError := syscall.Unlink(path)
	if unlinkError == nil || unlinkError == syscall.ENOENT {
		return nil
	}
	if info, err := Stat(path); err != nil || !info.IsDir() {
		return &PathError{Op: "RemoveAll", Path: path, Err: unlinkError}
	}
	// Nothing inside is removed unless the policy would let the directory itself be removed.
	if files.IsDenial(unlinkError) {
		return &PathError{Op: "RemoveAll", Path: path, Err: unlinkError}
	}
	entries, err := ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := removeAll(path + "/" + entry.Name()); err != nil {
			return err
		}
	}
	return Remove(path)
}

//bulkhead:replace
func (f *File) lstatatNolog(name string) (FileInfo, error) {
	return Lstat(joinPath(f.pfd.Path, name))
}

// The original reports the same permissions for every file.
//
//bulkhead:replace
func fillFileStatFromSys(stat *fileStat, name string) {
	originalFillFileStatFromSys(stat, name)
	stat.mode = stat.mode&^ModePerm | FileMode(stat.sys.Mode)&ModePerm
}
