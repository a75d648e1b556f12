//go:build !windows

package child

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// bequeath lets the child inherit a file under its own number. exec.Cmd.ExtraFiles would
// take the numbers from 3 on, which a shell or mpiexec may have given a meaning.
func bequeath(_ *exec.Cmd, f *os.File) error {
	_, err := unix.FcntlInt(f.Fd(), unix.F_SETFD, 0)
	return err
}

// adopt opens an inherited file, and keeps it from the programs that cells start.
func adopt(number uintptr) *os.File {
	syscall.CloseOnExec(int(number))
	return os.NewFile(number, "pipe")
}
