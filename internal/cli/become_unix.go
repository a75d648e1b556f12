//go:build !windows

package cli

import (
	"fmt"
	"os"
	"syscall"
)

// become replaces this process with another program, which so gets its signals.
func (*Program) become(argv []string) error {
	return fmt.Errorf("cannot start %s: %w", argv[0], syscall.Exec(argv[0], argv, os.Environ()))
}
