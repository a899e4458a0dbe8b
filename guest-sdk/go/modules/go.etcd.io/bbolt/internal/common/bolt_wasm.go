package common

// These are the limits that bbolt has on 32-bit systems.
const (
	MaxMapSize   = 0x7FFFFFFF
	MaxAllocSize = 0xFFFFFFF
)
