// Package hostmem tells how much memory the machine, or the container, lets this
// process use. It is not public API.
package hostmem

// Unknown stands for an amount that the system does not reveal.
const Unknown = 1 << 62

// A Reading is the state of memory at one moment, in bytes.
type Reading struct {
	Total     int64 // of the machine, or of the container if that is less
	Available int64 // what could be taken now before the system starts killing
}

// Read asks the system.
func Read() Reading { return read() }
