package install

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"

	"github.com/gradbook/gradbook/devices/cuda/toolkit"
)

// cudaName is the kernelspec of a CUDA build, which starts only where there is a
// GPU and so must not replace the standard one.
const cudaName = "gradbook-cuda"

// addCUDA makes the build include the CUDA back end.
func (b *build) addCUDA(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		return errors.New("--cuda needs Linux (on Windows, use WSL 2)")
	}
	kit, err := toolkit.Find()
	if err != nil {
		return err
	}
	setting, _ := exec.CommandContext(ctx, "go", "env", "CC").Output()
	compiler, _, _ := strings.Cut(strings.TrimSpace(string(setting)), " ")
	if _, err := exec.LookPath(compiler); err != nil {
		return fmt.Errorf("--cuda needs a C compiler, and there is no %s; install gcc, or set CC", compiler)
	}
	fmt.Fprintln(b.log, "using", kit)
	if !kit.HasBLAS() {
		fmt.Fprintf(b.log, "warning: it has no libcublas.so.%d; unless the system has one, matrix products will be slow\n", kit.Major)
	}
	env, err := kit.Env()
	b.tags, b.env = append(b.tags, "cuda"), append(b.env, env...)
	return err
}

// cudaFailures are the ways in which a CUDA build fails before main. The clues come
// from the dynamic loader, and from gorgonia.org/cu when cuInit fails.
var cudaFailures = []struct {
	clue, cure string
	machine    bool // whether the binary is sound, and the machine is not ready for it
}{
	{"libcuda.so.1", "this machine has no NVIDIA driver; install one, or in a container pass the GPU through (docker run --gpus all)", true},
	{"libnvrtc.so", "the CUDA toolkit that it was built with is gone; build it again", false},
	{"NoDevice", "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES", true},
	{"UnknownErrorCode:34", "it loaded the toolkit's stub of libcuda.so.1, not the driver's; take stubs off LD_LIBRARY_PATH", true},
	{"SystemDriverMismatch", "the NVIDIA driver's library and kernel module differ in version; reboot", true},
	{"Error in initialization", "the NVIDIA driver did not start; check nvidia-smi", true},
}

// startCure says what to do about a kernel whose program fails to start.
func startCure(cuda bool, err error) string {
	for _, f := range cudaFailures {
		if cuda && strings.Contains(err.Error(), f.clue) {
			return f.cure
		}
	}
	return "install the kernel again"
}

// lacksGPU reports whether a CUDA build failed to start only for want of a working GPU.
// It is then worth installing, as on a cluster's login node or in an image's build.
func lacksGPU(err error) bool {
	for _, f := range cudaFailures {
		if strings.Contains(err.Error(), f.clue) {
			return f.machine
		}
	}
	return false
}

// CheckStart explains why a CUDA kernel cannot start on this machine, if it cannot.
func (k *Kernel) CheckStart(ctx context.Context) error {
	if !k.CUDA {
		return nil
	}
	if err := tryStart(ctx, k.Binary()); err != nil {
		return fmt.Errorf("the kernel %s does not start: %s\n(%w)", k.Name(), startCure(true, err), err)
	}
	return nil
}
