package bbolt

// WebAssembly's memory is never swapped out by anything that a provider could control.

func mlock(*DB, int) error   { return nil }
func munlock(*DB, int) error { return nil }
