package kernel

import (
	"os"
	"strconv"
)

// OnClientExit calls f when the Jupyter process that started this one has ended,
// so that a client that crashes leaves no kernel holding memory. It does nothing
// for a kernel that was started by hand.
func OnClientExit(f func()) {
	client, err := strconv.Atoi(os.Getenv("JPY_PARENT_PID"))
	if err != nil || client <= 0 {
		return
	}
	go func() {
		if waitForExit(client) {
			f()
		}
	}()
}
