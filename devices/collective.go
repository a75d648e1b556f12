package devices

// A Grouper is a Device that may be able to add up memory with the devices of other processes,
// without the host. Its methods return ErrDeclined where it cannot.
type Grouper interface {
	// NewGroup returns the name of a new group, whose length is always the same.
	NewGroup() (name []byte, err error)
	// JoinGroup returns when all the ranks have joined.
	JoinGroup(name []byte, rank, size int) error
	// SumOverGroup queues the sum, in place, of dense Float32 or Float64 memory.
	SumOverGroup(v View) error
}
