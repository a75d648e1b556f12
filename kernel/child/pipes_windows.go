package child

import (
	"os"
	"os/exec"
	"syscall"
)

// bequeath lets the child inherit a file under its own number.
func bequeath(cmd *exec.Cmd, f *os.File) error {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.AdditionalInheritedHandles = append(cmd.SysProcAttr.AdditionalInheritedHandles, syscall.Handle(f.Fd()))
	return syscall.SetHandleInformation(syscall.Handle(f.Fd()), syscall.HANDLE_FLAG_INHERIT, syscall.HANDLE_FLAG_INHERIT)
}

// adopt opens an inherited file, and keeps it from the programs that cells start.
func adopt(number uintptr) *os.File {
	syscall.CloseOnExec(syscall.Handle(number))
	return os.NewFile(number, "pipe")
}
