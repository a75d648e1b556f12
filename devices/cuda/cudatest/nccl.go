//go:build linux

package cudatest

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gradbook/gradbook/devices/cuda/toolkit"
	"github.com/gradbook/gradbook/devices/gpu/host"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// FakeNCCL returns a libnccl.so.2 to preload after the fake driver. It is checked against
// the header of the NCCL whose prefix is $GRADBOOK_TEST_NCCL.
func FakeNCCL(t *testing.T, kit *toolkit.Toolkit) (library string) {
	t.Helper()
	include := filepath.Join(os.Getenv("GRADBOOK_TEST_NCCL"), "include")
	if _, err := os.Stat(filepath.Join(include, "nccl.h")); err != nil {
		tooltest.Lacks(t, "NCCL's header (set GRADBOOK_TEST_NCCL)")
	}
	_, source, _, _ := runtime.Caller(0)
	library = filepath.Join(t.TempDir(), "libnccl.so.2")
	cmd := exec.Command(tooltest.Program(t, host.Compiler), "-std=c++17", "-shared", "-fPIC", "-isystem", kit.Include, "-isystem", include, "-I..",
		"-Wl,-soname,libnccl.so.2", "-o", library, "fake/nccl.cpp")
	cmd.Dir = filepath.Dir(source)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("compiling the fake NCCL against %s: %v\n%s", include, err, out)
	}
	return library
}
