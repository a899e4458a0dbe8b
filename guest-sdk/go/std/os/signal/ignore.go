package signal

import "os"

// No signal ever reaches a provider, and the original would wait for one in a busy loop.
//
//bulkhead:replace
func loop() {}

//bulkhead:replace
func Stop(chan<- os.Signal) {}
