package tests

import (
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gradbook/gradbook/kernel/kerneltest"
)

func needSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no signals to send")
	}
}

// startLoop starts a cell that never ends, and returns once its code is running.
func startLoop(client *kerneltest.Client, code string) func() kerneltest.Result {
	cell := client.Start(`fmt.Println("running")`+"\n"+code, nil)
	for m := client.IOPub.NextFor(cell); m.Type != "stream" && m.Type != "error"; {
		m = client.IOPub.NextFor(cell)
	}
	return func() kerneltest.Result { return client.Finish(cell, kerneltest.Patience) }
}

func wantExit(t *testing.T, p *process, status int) {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(kerneltest.Patience):
		t.Fatal("the process did not exit")
	}
	if got := p.ProcessState.ExitCode(); got != status {
		t.Errorf("exit status %d, want %d", got, status)
	}
}

func TestKernelProcessObeysSignals(t *testing.T) {
	needSignals(t)
	client, p := newUser(t).startKernel(gradbook(t))
	client.Execute("x := 41")
	finish := startLoop(client, "for {}")
	must(0, p.Process.Signal(os.Interrupt))
	contains(t, finish().Error, "interrupt")
	contains(t, client.Execute("x + 1").Shown, "42")

	startLoop(client, "for {}")
	must(0, p.Process.Signal(syscall.SIGTERM))
	wantExit(t, p, 0)
}

func TestKernelExitsWhenItsClientDies(t *testing.T) {
	needSignals(t)
	u := newUser(t)
	_, jupyter := u.startKernel(gradbook(t)) // any process will do as the client
	u.env = append(u.env, "JPY_PARENT_PID="+strconv.Itoa(jupyter.Process.Pid))
	client, p := u.startKernel(gradbook(t))
	startLoop(client, "for {}")
	must(0, jupyter.Process.Kill())
	wantExit(t, p, 0)
}

func TestKernelThatCannotStartSaysWhyInEachCell(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "GRADBOOK_DEVICE=abacus")
	client, _ := u.startKernel(gradbook(t))
	contains(t, client.Execute("1").Error, "abacus")
}

func TestCellReadsInput(t *testing.T) {
	client, _ := newUser(t).startKernel(gradbook(t))
	cell := client.Start("var name string\nfmt.Scanln(&name)\nfmt.Println(len(name))", kerneltest.Object{"allow_stdin": true})
	client.Stdin.Post("input_reply", client.Stdin.NextFor(cell), kerneltest.Object{"value": "Ada"})
	if r := client.Finish(cell, kerneltest.Patience); strings.TrimSpace(r.Stdout) != "3" {
		t.Errorf("got %+v", r)
	}
}
