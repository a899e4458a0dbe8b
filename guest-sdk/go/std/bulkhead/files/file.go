package files

import (
	"bulkhead/host"
	"slices"
)

// firstDescriptor is far above the descriptors that WASI has for standard input and output.
const firstDescriptor = 1000

// OpenOptions say how a file is opened, as the flags of open(2) do.
type OpenOptions struct {
	Reads, Writes, Appends        bool
	Creates, MustBeNew, Truncates bool
	// Mode holds the permission bits of a new file.
	Mode uint32
}

// A File is an open file or directory.
type File struct {
	Path string
	// Offset is where the next read or write starts.
	Offset int64

	options     OpenOptions
	isDirectory bool
	mode        uint32
	contents    []byte
	// hasChanges is whether contents differ from what the store has.
	hasChanges bool
	// names are those that a directory had when it was first listed.
	names []string
}

var (
	openFiles      = map[int]*File{}
	nextDescriptor = firstDescriptor
)

func init() {
	// A native provider's writes reach the disk even if it never closes its file.
	host.AfterEachCall(func() error {
		for _, file := range openFiles {
			if err := file.Flush(); err != nil {
				return err
			}
		}
		return nil
	})
}

// Get returns the open file with this descriptor, or nil if the descriptor is not one of this package's.
func Get(descriptor int) *File {
	return openFiles[descriptor]
}

// Open opens a file or a directory, and returns its descriptor.
func Open(path string, options OpenOptions) (int, error) {
	store := StoreOf(path)
	metadata, err := store.Inspect(path)
	file := &File{Path: path, options: options, isDirectory: metadata.IsDirectory, mode: metadata.Mode}
	switch {
	case options.Creates && (host.HasCode(err, ErrNotFound.Code) || IsDenial(err)):
		// After a denial the write is denied too, and its error names the grant that the provider really needs.
		file.mode = options.Mode
		if writeError := store.Write(path, nil, file.mode); writeError != nil || host.HasCode(err, ErrNotFound.Code) {
			err = writeError
		}
	case err != nil:
	case options.Creates && options.MustBeNew:
		err = ErrExists
	case metadata.IsDirectory && options.Writes:
		err = ErrIsDirectory
	case metadata.IsDirectory:
	case options.Truncates && options.Writes:
		err = store.Write(path, nil, file.mode)
	default:
		file.contents, err = store.Read(path)
	}
	if err != nil {
		return -1, err
	}
	descriptor := nextDescriptor
	nextDescriptor++
	openFiles[descriptor] = file
	return descriptor, nil
}

// Close writes a file back, and frees its descriptor.
func Close(descriptor int) error {
	file := openFiles[descriptor]
	delete(openFiles, descriptor)
	return file.Flush()
}

// FlushPath writes back every open copy of the file at path, so that whoever looks at it next sees its contents.
func FlushPath(path string) error {
	for _, file := range openFiles {
		if file.Path == path {
			if err := file.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Move tells the open copies of the file at from that it is now at to. An empty path means that it was removed.
func Move(from, to string) {
	for _, file := range openFiles {
		if file.Path == from {
			file.Path = to
		}
	}
}

// Flush writes the file's changes to its store.
func (file *File) Flush() error {
	if !file.hasChanges || file.Path == "" {
		return nil
	}
	file.hasChanges = false
	return StoreOf(file.Path).Write(file.Path, file.contents, file.mode)
}

// Metadata describes the file with its changes.
func (file *File) Metadata() host.Metadata {
	return host.Metadata{IsDirectory: file.isDirectory, Size: uint64(len(file.contents)), Mode: file.mode}
}

// Names returns the names in a directory, in a fixed order.
func (file *File) Names() ([]string, error) {
	if file.names == nil {
		names, err := StoreOf(file.Path).List(file.Path)
		if err != nil {
			return nil, err
		}
		file.names = append([]string{}, names...)
		slices.Sort(file.names)
	}
	return file.names, nil
}

// ReadAt reads from offset on. It reads nothing at the end of the file.
func (file *File) ReadAt(buffer []byte, offset int64) (int, error) {
	if file.isDirectory {
		return 0, ErrIsDirectory
	}
	if !file.options.Reads {
		return 0, ErrWrongAccess
	}
	return copy(buffer, file.contents[min(offset, int64(len(file.contents))):]), nil
}

// WriteAt writes at offset, or at the end of a file that was opened to append. It returns where the write ended.
func (file *File) WriteAt(bytes []byte, offset int64) (int64, error) {
	if file.options.Appends {
		offset = int64(len(file.contents))
	}
	end := offset + int64(len(bytes))
	if err := file.Resize(max(end, int64(len(file.contents)))); err != nil {
		return offset, err
	}
	copy(file.contents[offset:], bytes)
	return end, nil
}

// Resize cuts the file short, or extends it with zeros.
func (file *File) Resize(size int64) error {
	if !file.options.Writes {
		return ErrWrongAccess
	}
	if missing := size - int64(len(file.contents)); missing > 0 {
		file.contents = append(file.contents, make([]byte, missing)...)
	}
	file.contents, file.hasChanges = file.contents[:size], true
	return nil
}

// SetMode gives the open copies of the file at path these permission bits.
func SetMode(path string, mode uint32) {
	for _, file := range openFiles {
		if file.Path == path {
			file.mode = mode
		}
	}
}
