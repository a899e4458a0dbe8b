package syscall

// This file sends the calls that take a descriptor to package bulkhead/files. Standard input and output stay WASI's.

import (
	"bulkhead/files"
	"unsafe"
)

//bulkhead:replace
func Close(descriptor int) error {
	if files.Get(descriptor) == nil {
		return originalClose(descriptor)
	}
	return bulkheadError(files.Close(descriptor))
}

//bulkhead:replace
func Read(descriptor int, buffer []byte) (int, error) {
	file := files.Get(descriptor)
	if file == nil {
		return originalRead(descriptor, buffer)
	}
	count, err := file.ReadAt(buffer, file.Offset)
	file.Offset += int64(count)
	return count, bulkheadError(err)
}

//bulkhead:replace
func Pread(descriptor int, buffer []byte, offset int64) (int, error) {
	file := files.Get(descriptor)
	if file == nil {
		return originalPread(descriptor, buffer, offset)
	}
	count, err := file.ReadAt(buffer, offset)
	return count, bulkheadError(err)
}

//bulkhead:replace
func Write(descriptor int, bytes []byte) (int, error) {
	file := files.Get(descriptor)
	if file == nil {
		return originalWrite(descriptor, bytes)
	}
	end, err := file.WriteAt(bytes, file.Offset)
	if err != nil {
		return 0, bulkheadError(err)
	}
	file.Offset = end
	return len(bytes), nil
}

//bulkhead:replace
func Pwrite(descriptor int, bytes []byte, offset int64) (int, error) {
	file := files.Get(descriptor)
	if file == nil {
		return originalPwrite(descriptor, bytes, offset)
	}
	if _, err := file.WriteAt(bytes, offset); err != nil {
		return 0, bulkheadError(err)
	}
	return len(bytes), nil
}

//bulkhead:replace
func Seek(descriptor int, offset int64, whence int) (int64, error) {
	file := files.Get(descriptor)
	if file == nil {
		return originalSeek(descriptor, offset, whence)
	}
	origins := []int64{0, file.Offset, int64(file.Metadata().Size)}
	if whence < 0 || whence >= len(origins) || origins[whence]+offset < 0 {
		return 0, EINVAL
	}
	file.Offset = origins[whence] + offset
	return file.Offset, nil
}

//bulkhead:replace
func Fstat(descriptor int, stat *Stat_t) error {
	file := files.Get(descriptor)
	if file == nil {
		return originalFstat(descriptor, stat)
	}
	bulkheadFillStat(stat, file.Path, file.Metadata())
	return nil
}

//bulkhead:replace
func Ftruncate(descriptor int, size int64) error {
	file := files.Get(descriptor)
	if file == nil || size < 0 {
		return EINVAL
	}
	return bulkheadError(file.Resize(size))
}

//bulkhead:replace
func Fchmod(descriptor int, mode uint32) error {
	file := files.Get(descriptor)
	if file == nil {
		return EINVAL
	}
	return Chmod(file.Path, mode)
}

//bulkhead:replace
func Fsync(descriptor int) error {
	file := files.Get(descriptor)
	if file == nil {
		return originalFsync(descriptor)
	}
	return bulkheadError(file.Flush())
}

// ReadDir fills buffer with as many whole entries as fit, from the one at position on.
//
//bulkhead:replace
func ReadDir(descriptor int, buffer []byte, position dircookie) (int, error) {
	file := files.Get(descriptor)
	if file == nil || !file.Metadata().IsDirectory {
		return 0, ENOTDIR
	}
	names, err := file.Names()
	if err != nil {
		return 0, bulkheadError(err)
	}
	// An entry is the first 24 bytes of a Dirent, followed by the name. With no type, package os inspects the file.
	const headerSize = 24
	size := 0
	for ; position < dircookie(len(names)) && size+headerSize+len(names[position]) <= len(buffer); position++ {
		entry := Dirent{Next: position + 1, Ino: 1, Namlen: uint32(len(names[position])), Type: FILETYPE_UNKNOWN}
		size += copy(buffer[size:], unsafe.Slice((*byte)(unsafe.Pointer(&entry)), headerSize))
		size += copy(buffer[size:], names[position])
	}
	return size, nil
}
