package kernel

// A LateSink is an output.Sink that wants to know when its cell fails after
// Execute has returned, as it does when one of its goroutines panics.
type LateSink interface {
	// FailLate takes the place of printing the failure. Any goroutine may call it.
	FailLate(*Failure)
}
