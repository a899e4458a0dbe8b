package sync

// This file counts the mutexes that are held, so that package bulkhead/host can make them exclude other instances too.
// WebAssembly has one thread and no preemption, so a plain integer is enough.

var bulkheadHeldMutexes int

// BulkheadIsAnyMutexHeld reports whether any goroutine holds a Mutex or an RWMutex.
func BulkheadIsAnyMutexHeld() bool {
	return bulkheadHeldMutexes > 0
}

func bulkheadCountIf(isLocked bool) bool {
	if isLocked {
		bulkheadHeldMutexes++
	}
	return isLocked
}

//bulkhead:replace
func (m *Mutex) Lock() {
	m.originalLock()
	bulkheadHeldMutexes++
}

//bulkhead:replace
func (m *Mutex) TryLock() bool {
	return bulkheadCountIf(m.originalTryLock())
}

//bulkhead:replace
func (m *Mutex) Unlock() {
	bulkheadHeldMutexes--
	m.originalUnlock()
}

// An RWMutex that is locked for writing holds a Mutex, so only its readers have to be counted here.
//
//bulkhead:replace
func (rw *RWMutex) RLock() {
	rw.originalRLock()
	bulkheadHeldMutexes++
}

//bulkhead:replace
func (rw *RWMutex) TryRLock() bool {
	return bulkheadCountIf(rw.originalTryRLock())
}

//bulkhead:replace
func (rw *RWMutex) RUnlock() {
	bulkheadHeldMutexes--
	rw.originalRUnlock()
}
