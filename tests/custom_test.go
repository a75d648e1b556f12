package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
	"github.com/gradbook/gradbook/kernel/kerneltest"
)

func goCommand(args ...string) string {
	return strings.TrimSpace(string(must(exec.Command("go", args...).Output())))
}

func TestInstallWith(t *testing.T) {
	if testing.Short() {
		t.Skip("this compiles a kernel")
	}
	const gonum = "v0.16.0"
	download := exec.Command("go", "mod", "download", "gonum.org/v1/gonum@"+gonum)
	download.Dir = t.TempDir() // outside the module, whose go.sum it would change
	if download.Run() != nil {
		tooltest.Lacks(t, "to download gonum")
	}
	u := newUser(t)
	data := filepath.Join(u.home, "share", "jupyter")
	// The go command keeps its caches and settings.
	u.env = append(u.env, "JUPYTER_PATH="+data, "PATH="+os.Getenv("PATH"))
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		u.env = append(u.env, name+"="+goCommand("env", name))
	}
	u.write("my layers/go.mod", "module example.com/mine\n\ngo 1.26.0\n")
	u.write("my layers/twice/twice.go", `// Package twice doubles things.
package twice

import "github.com/gradbook/gradbook/tensor"

// Layer doubles its input.
type Layer struct{}

// Forward makes Layer an nn.Module.
func (Layer) Forward(x *tensor.Tensor) *tensor.Tensor { return x.Mul(2) }
`)
	u.run(0, gradbook(t), "install", "--prefix", u.home, "--with", "gonum.org/v1/gonum/mat@"+gonum, "--with", "gonum.org/v1/gonum/stat@"+gonum, "--with", "./my layers")

	const cell = `import (
	"example.com/mine/twice"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)
a := mat.NewDense(2, 2, []float64{1, 2, 3, 4})
fmt.Printf("%.0f %v %v\n", mat.Det(a), stat.Mean([]float64{1, 2, 6}, nil), nn.Sequential{twice.Layer{}}.Forward(tensor.Full(4)).Item())`
	custom := filepath.Join(data, "kernels", "gradbook", executable("gradbook"))
	client, _ := u.startKernel(custom)
	if r := client.Execute(cell); r.Stdout != "-2 3 8\n" {
		t.Errorf("got %+v", r)
	}
	contains(t, fmt.Sprint(client.Shell.Ask("complete_request", kerneltest.Object{"code": "mat.NewDe"})["matches"]), "NewDense")
	contains(t, fmt.Sprint(client.Shell.Ask("inspect_request", kerneltest.Object{"code": "twice.Layer"})["data"]), "doubles its input")

	// The standard program hands a notebook to the kernel that it names.
	u.write("nb.ipynb", notebook(cell))
	stdout, _ := u.run(0, gradbook(t), "run", "nb.ipynb")
	contains(t, stdout, "-2 3 8")

	before := must(os.Stat(custom))
	u.write("my layers/twice/twice.go", "package twice\n\nvar X int = \"broken\"\n")
	_, stderr := u.run(1, gradbook(t), "install", "--prefix", u.home, "--with", "./my layers")
	contains(t, stderr, "twice.go:3")
	if !os.SameFile(before, must(os.Stat(custom))) {
		t.Error("a failed build replaced the kernel")
	}
}
