package kernel

import "syscall"

// waitForExit returns true when the process has ended, and false at once if it
// cannot be watched. On Windows, Jupyter passes an inherited handle, not an id.
func waitForExit(handle int) bool {
	event, err := syscall.WaitForSingleObject(syscall.Handle(handle), syscall.INFINITE)
	return err == nil && event == syscall.WAIT_OBJECT_0
}
