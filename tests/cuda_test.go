//go:build linux

package tests

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices/cuda/cudatest"
)

// TestInstallCUDA follows a user from a machine with no GPU to one with a fake one.
func TestInstallCUDA(t *testing.T) {
	if testing.Short() {
		t.Skip("this compiles a kernel")
	}
	kits := cudatest.Toolkits(t)
	kit := kits[len(kits)-1]
	u := newUser(t)
	u.write("nb.ipynb", notebook(`model := nn.Sequential{nn.NewLinear(4, 8), nn.ReLU{}, nn.NewLinear(8, 3)}
opt, curve := optim.NewAdam(nn.Params(model), 0.1), display.NewCurve("loss")
x, y := tensor.Eye(4), tensor.Of([]int{2, 0, 1, 2})
for range 20 {
	curve.Add("train", opt.Minimize(func() *tensor.Tensor { return nn.CrossEntropy(model.Forward(x), y) }))
}
fmt.Println(x.Device(), nn.Accuracy(model.Forward(x), y))`,
		`unread := x.Take(0, y.Add(2))`,
		`tensor.Zeros(1 << 30)`,
		`fmt.Println("still", x.Sum().Item())`,
		`%mem`))
	_, stderr := u.run(2, gradbook(t), "run", "--device", "cuda", "nb.ipynb")
	contains(t, stderr, "gradbook install --cuda")

	// The go command and NVRTC keep their caches.
	data := filepath.Join(u.home, "jupyter")
	u.env = append(u.env, "JUPYTER_DATA_DIR="+data, "XDG_CACHE_HOME="+must(os.UserCacheDir()), "CUDA_PATH="+kit.Root)
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		u.env = append(u.env, name+"="+goCommand("env", name))
	}
	fake, plain := cudatest.Fake(t, kit), slices.Clip(u.env)
	u.env = append(append(plain, fake...), "FAKE_CUDA_NO_DEVICE=1", "PATH="+os.Getenv("PATH"))
	stdout, stderr := u.run(0, gradbook(t), "install", "--cuda")
	contains(t, stdout+stderr, kit.String(), "warning", "finds no GPU", "installed the kernel gradbook-cuda")
	_, stderr = u.run(2, gradbook(t), "run", "--device", "cuda", "nb.ipynb")
	contains(t, stderr, "finds no GPU")

	u.env = append(plain, fake...)
	stdout, stderr = u.run(0, gradbook(t), "run", "--device", "cuda", "--allow-errors", "nb.ipynb")
	contains(t, stdout, "cuda 1\n", "still 4\n")
	contains(t, stderr, "index 4 is out of range", "cell 2, line 1", "out of memory")
	if _, usage, _ := strings.Cut(stdout, "still 4"); !strings.Contains(usage, "cuda") {
		t.Errorf("%%mem does not show the GPU:\n%s", usage)
	}

	client, _ := u.startKernel(filepath.Join(data, "kernels", "gradbook-cuda", "gradbook"))
	if r := client.Execute(`fmt.Println(tensor.Ones(2).Device(), tensor.Ones(2).To("cuda:1").Sum().Device())`); r.Stdout != "cuda cuda:1\n" {
		t.Errorf("got %+v", r)
	}
	stdout, _ = u.run(0, gradbook(t), "doctor")
	contains(t, stdout, "ok    cuda: Fake GPU", "ok    cuda:1: Fake GPU", "needs macOS", "cuda: matrix products use cuBLAS", "cuda: convolutions use cuDNN")

	t.Run("Ranks", func(t *testing.T) {
		ranksOnGPUs(t, filepath.Join(data, "kernels", "gradbook-cuda", "gradbook"), kit, fake)
	})
}
