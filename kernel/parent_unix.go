//go:build !windows

package kernel

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// waitForExit returns true when the process has ended, and false at once if it
// cannot be seen from here, as from inside a container.
func waitForExit(pid int) bool {
	alive := func() bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
	if os.Getppid() == pid {
		// This also notices a parent that is dead but not yet reaped.
		alive = func() bool { return os.Getppid() == pid }
	} else if !alive() {
		return false
	}
	for alive() {
		time.Sleep(500 * time.Millisecond)
	}
	return true
}
