package syscall

// This file sends the calls that take a path to package bulkhead/files.

import (
	"bulkhead/files"
	"bulkhead/host"
	"path"
)

var bulkheadErrnos = map[string]Errno{
	files.ErrNotFound.Code:    ENOENT,
	files.ErrExists.Code:      EEXIST,
	files.ErrIsDirectory.Code: EISDIR,
	files.ErrNotEmpty.Code:    ENOTEMPTY,
	files.ErrWrongAccess.Code: EBADF,
}

// bulkheadError returns the Errno for err, if there is one. A denial has none, so that its message reaches the user,
// and so that no provider takes it for a missing file.
func bulkheadError(err error) error {
	if hostError, ok := err.(*host.Error); ok {
		if errno, exists := bulkheadErrnos[hostError.Code]; exists {
			return errno
		}
	}
	return err
}

// bulkheadFind returns the absolute form of name and its store, in which the file is up to date.
func bulkheadFind(name string) (string, files.Store, error) {
	if name == "" {
		return "", nil, ENOENT
	}
	if !path.IsAbs(name) {
		name = cwd + "/" + name
	}
	name = path.Clean(name)
	return name, files.StoreOf(name), files.FlushPath(name)
}

// bulkheadAt runs an action on the file with this name.
func bulkheadAt(name string, action func(name string, store files.Store) error) error {
	name, store, err := bulkheadFind(name)
	if err == nil {
		err = action(name, store)
	}
	return bulkheadError(err)
}

func bulkheadFillStat(stat *Stat_t, name string, metadata host.Metadata) {
	*stat = Stat_t{Filetype: FILETYPE_REGULAR_FILE, Nlink: 1, Size: metadata.Size, Mode: int(metadata.Mode)}
	if metadata.IsDirectory {
		stat.Filetype = FILETYPE_DIRECTORY
	}
	// os.SameFile compares inodes, which the host does not report. A hash of the path stands in for one.
	for _, character := range []byte(name) {
		stat.Ino = stat.Ino*1099511628211 + uint64(character)
	}
}

//bulkhead:replace
func Open(name string, flags int, mode uint32) (descriptor int, err error) {
	access := flags & (O_RDONLY | O_WRONLY | O_RDWR)
	options := files.OpenOptions{
		Reads:     access != O_WRONLY,
		Writes:    access != O_RDONLY,
		Appends:   flags&O_APPEND != 0,
		Creates:   flags&O_CREATE != 0,
		MustBeNew: flags&O_EXCL != 0,
		Truncates: flags&O_TRUNC != 0,
		Mode:      mode & 0o777,
	}
	err = bulkheadAt(name, func(name string, _ files.Store) (err error) {
		descriptor, err = files.Open(name, options)
		return err
	})
	return descriptor, err
}

//bulkhead:replace
func Stat(name string, stat *Stat_t) error {
	return bulkheadAt(name, func(name string, store files.Store) error {
		metadata, err := store.Inspect(name)
		bulkheadFillStat(stat, name, metadata)
		return err
	})
}

// The host follows symbolic links itself, so a provider sees none.
//
//bulkhead:replace
func Lstat(name string, stat *Stat_t) error {
	return Stat(name, stat)
}

//bulkhead:replace
func Chdir(name string) error {
	return bulkheadAt(name, func(name string, store files.Store) error {
		metadata, err := store.Inspect(name)
		if err == nil && !metadata.IsDirectory {
			return ENOTDIR
		}
		if err == nil {
			cwd = name
		}
		return err
	})
}

//bulkhead:replace
func Mkdir(name string, mode uint32) error {
	var stat Stat_t
	if Stat(name, &stat) == nil {
		return EEXIST
	}
	return BulkheadMkdirAll(name, mode)
}

// BulkheadMkdirAll creates a directory and its missing parents, without a look at those that exist.
func BulkheadMkdirAll(name string, mode uint32) error {
	return bulkheadAt(name, func(name string, store files.Store) error {
		return store.CreateDirectories(name, mode&0o777)
	})
}

//bulkhead:replace
func Unlink(name string) error {
	return bulkheadAt(name, func(name string, store files.Store) error {
		err := store.Remove(name)
		if err == nil {
			files.Move(name, "")
		}
		return err
	})
}

//bulkhead:replace
func Rmdir(name string) error {
	return bulkheadAt(name, func(name string, store files.Store) error { return store.RemoveDirectory(name) })
}

// Rename cannot rename a directory. To or from the scratch directory, it copies the file and removes the original.
//
//bulkhead:replace
func Rename(from, to string) error {
	return bulkheadAt(from, func(from string, source files.Store) error {
		to, destination, err := bulkheadFind(to)
		if err != nil || to == from {
			return err
		}
		disk, isFromDisk := source.(host.Disk)
		if _, isToDisk := destination.(host.Disk); isFromDisk && isToDisk {
			err = disk.Rename(from, to)
		} else if err = bulkheadCopy(source, from, destination, to, nil); err == nil {
			err = source.Remove(from)
		}
		if err == nil {
			files.Move(to, "")
			files.Move(from, to)
		}
		return err
	})
}

// Chmod writes the file again. The host lets a write take permissions from a file, but not add any.
//
//bulkhead:replace
func Chmod(name string, mode uint32) error {
	mode &= 0o777
	return bulkheadAt(name, func(name string, store files.Store) error {
		if err := bulkheadCopy(store, name, store, name, &mode); err != nil {
			return err
		}
		metadata, err := store.Inspect(name)
		if err == nil && metadata.Mode&0o777 != mode {
			return &host.Error{Code: "invalid", Message: "Bulkhead does not let a provider add permissions to a file"}
		}
		files.SetMode(name, mode)
		return err
	})
}

// bulkheadCopy copies a file. The copy gets this mode, or the original's if mode is nil.
func bulkheadCopy(source files.Store, from string, destination files.Store, to string, mode *uint32) error {
	metadata, err := source.Inspect(from)
	if err != nil {
		return err
	}
	if metadata.IsDirectory {
		return ENOTSUP
	}
	contents, err := source.Read(from)
	if err != nil {
		return err
	}
	if mode == nil {
		mode = &metadata.Mode
	}
	return destination.Write(to, contents, *mode)
}
