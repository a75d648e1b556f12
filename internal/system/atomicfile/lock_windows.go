package atomicfile

import (
	"os"
	"time"
)

// lock takes none: Windows itself refuses to remove a file that its writer has open. A
// file that has just changed may be between its Close and its rename, and is spared.
func lock(path string) (release func(), state lockState) {
	if info, err := os.Stat(path); err != nil || time.Since(info.ModTime()) < time.Minute {
		state = unlockable
	}
	return func() {}, state
}
