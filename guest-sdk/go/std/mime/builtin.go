package mime

// The original reads the system's lists of file types, which no policy grants. The built-in list remains.
//
//bulkhead:replace
func initMimeUnix() {}
