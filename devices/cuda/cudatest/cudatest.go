//go:build linux

// Package cudatest lets tests run a CUDA build with no GPU, over a fake driver and
// cuBLAS that execute on the host. NVRTC is the real one. It is not public API.
package cudatest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/gradbook/gradbook/devices/cuda/toolkit"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/host"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// Toolkits returns the toolkits in the list $GRADBOOK_TEST_CUDA, each of which needs
// cuBLAS's headers too. With none, it skips the test, or fails it under CI.
func Toolkits(t *testing.T) (kits []*toolkit.Toolkit) {
	t.Helper()
	for _, root := range filepath.SplitList(os.Getenv("GRADBOOK_TEST_CUDA")) {
		kit, err := toolkit.At(root)
		if err != nil {
			t.Fatalf("GRADBOOK_TEST_CUDA: %s: %v", root, err)
		}
		kits = append(kits, kit)
	}
	if len(kits) == 0 {
		tooltest.Lacks(t, "a CUDA toolkit (set GRADBOOK_TEST_CUDA)")
	}
	return kits
}

// Fake returns the variables under which a binary that was built against the toolkit
// finds two fake GPUs. With FAKE_CUDA_NO_DEVICE=1 as well, it finds none.
func Fake(t *testing.T, kit *toolkit.Toolkit) []string {
	t.Helper()
	tooltest.Program(t, host.Compiler)
	kernels, err := host.Load(gpu.CUDA)
	if err != nil {
		t.Fatal(err)
	}
	_, source, _, _ := runtime.Caller(0)
	here, dir := filepath.Dir(source), t.TempDir()

	// Preloaded under cuBLAS's name, the fake is also what dlopen finds. The toolkit's
	// stub supplies the driver's other functions, which all fail.
	fake := filepath.Join(dir, "fake.so")
	cmd := exec.Command(host.Compiler, "-std=c++17", "-O1", "-shared", "-fPIC", fmt.Sprint("-DTHREADS=", gpu.Threads),
		"-isystem", kit.Include, "-I..", "-I../../gpu/host/harness", fmt.Sprint("-Wl,-soname,libcublas.so.", kit.Major), "-o", fake, "fake/fake.cpp", "-ldl")
	cmd.Dir = here
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("compiling the fake against %v: %v\n%s", kit, err, out)
	}
	if err := os.Symlink(filepath.Join(kit.Stubs, "libcuda.so"), filepath.Join(dir, "libcuda.so.1")); err != nil {
		t.Fatal(err)
	}
	return []string{"LD_PRELOAD=" + fake, "LD_LIBRARY_PATH=" + dir, "FAKE_CUDA_KERNELS=" + kernels.Path}
}
