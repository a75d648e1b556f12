//go:build linux

// Package cudatest lets tests run a CUDA build with no GPU, over a fake driver and
// libraries that execute on the host. NVRTC is the real one. It is not public API.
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

// Fake returns the variables under which a binary that was built against the toolkit finds
// two fake GPUs, with cuBLAS and cuDNN. The first is LD_PRELOAD. With FAKE_CUDA_NO_DEVICE=1 as
// well, it finds none. FAKE_CUDA_FAULT names one of the faults that the sources call faulty with.
func Fake(t *testing.T, kit *toolkit.Toolkit) []string {
	t.Helper()
	tooltest.Program(t, host.Compiler)
	dnnHeaders := headers(t, "GRADBOOK_TEST_CUDNN", "cudnn.h")
	kernels, err := host.Load(gpu.CUDA)
	if err != nil {
		t.Fatal(err)
	}
	// Preloaded under a library's name, a fake is also what dlopen finds. The toolkit's
	// stub supplies the driver's other functions, which all fail.
	driver := compile(t, kit, "fake.cpp", fmt.Sprint("libcublas.so.", kit.Major), fmt.Sprint("-DTHREADS=", gpu.Threads), "-I../../gpu/host/harness", "-ldl")
	dnn := compile(t, kit, "cudnn.cpp", "libcudnn.so.9", "-isystem", dnnHeaders)
	dir := filepath.Dir(dnn)
	for name, file := range map[string]string{
		"libcuda.so.1": filepath.Join(kit.Stubs, "libcuda.so"), "libcudnn_graph.so.9": dnn, "libcudnn_ops.so.9": dnn, "libcudnn_cnn.so.9": dnn,
	} {
		if err := os.Symlink(file, filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	return []string{"LD_PRELOAD=" + driver + " " + dnn, "LD_LIBRARY_PATH=" + dir, "FAKE_CUDA_KERNELS=" + kernels.Path}
}

// FakeNCCL returns a libnccl.so.2 to preload after the fake driver.
func FakeNCCL(t *testing.T, kit *toolkit.Toolkit) (library string) {
	t.Helper()
	return compile(t, kit, "nccl.cpp", "libnccl.so.2", "-isystem", headers(t, "GRADBOOK_TEST_NCCL", "nccl.h"))
}

// headers returns the folder of a real library's header, under the prefix that a variable names.
func headers(t *testing.T, variable, header string) string {
	t.Helper()
	include := filepath.Join(os.Getenv(variable), "include")
	if _, err := os.Stat(filepath.Join(include, header)); err != nil {
		tooltest.Lacks(t, header+" (set "+variable+")")
	}
	return include
}

// compile makes a fake into a library of that name, in a folder of its own.
func compile(t *testing.T, kit *toolkit.Toolkit, source, name string, flags ...string) string {
	t.Helper()
	_, here, _, _ := runtime.Caller(0)
	library := filepath.Join(t.TempDir(), name)
	cmd := exec.Command(tooltest.Program(t, host.Compiler), "-std=c++17", "-O1", "-shared", "-fPIC", "-isystem", kit.Include, "-I..",
		"-Wl,-soname,"+name, "-o", library, "fake/"+source)
	cmd.Args, cmd.Dir = append(cmd.Args, flags...), filepath.Dir(here)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("compiling %s against %v: %v\n%s", source, kit, err, out)
	}
	return library
}
