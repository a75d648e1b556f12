//go:build !windows

package atomicfile

import (
	"errors"
	"os"
	"syscall"
)

// lock opens the file anew, so that the lock lasts past the writer's Close until the rename.
func lock(path string) (release func(), state lockState) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return func() {}, unlockable
	}
	switch err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); {
	case errors.Is(err, syscall.EWOULDBLOCK):
		state = taken
	case err != nil:
		state = unlockable
	}
	return func() { f.Close() }, state
}
