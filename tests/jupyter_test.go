package tests

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// jupyterUser returns a user who has installed the kernel, and their Python.
func jupyterUser(t *testing.T, modules ...string) (u *user, py string) {
	t.Helper()
	py = tooltest.Python(t, modules...)
	u = newUser(t)
	// A kernel that is installed in the Python's own environment must not hide this one.
	u.env = append(u.env, "JUPYTER_PREFER_ENV_PATH=0", "PYTHONDONTWRITEBYTECODE=1")
	u.run(0, gradbook(t), "install")
	return u, py
}

func testdata(name string) string {
	path := must(filepath.Abs(filepath.Join("testdata", name)))
	must(os.Stat(path))
	return path
}

func TestJupyterKernelTest(t *testing.T) {
	u, py := jupyterUser(t, "jupyter_kernel_test")
	u.run(0, py, testdata("conformance.py"))
}

func TestJupyterClient(t *testing.T) {
	u, py := jupyterUser(t, "jupyter_client")
	u.run(0, py, testdata("client.py"))
}

func TestJupyterConsole(t *testing.T) {
	needSignals(t)
	u, py := jupyterUser(t, "jupyter_console", "pexpect")
	u.run(0, py, testdata("console.py"))
}

func TestNbconvertAndJupyterExecute(t *testing.T) {
	u, py := jupyterUser(t, "nbconvert", "nbclient")
	u.write("nb.ipynb", notebook(
		"curve := display.NewCurve(\"loss\")\nfor i := range display.Progress(50) { curve.Add(\"train\", 1/float64(i+1)) }",
		"for i := range 3 { fmt.Println(\"line\", i) }\ntensor.Eye(2).Mul(77)",
	))
	html, _ := u.run(0, py, "-m", "nbconvert", "--execute", "--to", "html", "--stdout", "nb.ipynb")
	contains(t, html, "line 2", "77", "svg")

	u.run(0, py, "-c", "from nbclient.cli import main; main()", "nb.ipynb", "--output", "executed")
	// What Jupyter stores is what a headless run gives.
	u.run(0, gradbook(t), "run", "executed.ipynb", "--check")

	u.write("bad.ipynb", notebook("x := 1\nnope(x)"))
	_, stderr := u.run(1, py, "-c", "from nbclient.cli import main; main()", "bad.ipynb")
	contains(t, stderr, "undefined: nope")
}

func TestPapermill(t *testing.T) {
	base := tooltest.Python(t, "papermill", "venv")
	u := newUser(t)
	// The translator is installed into a Python, so the test makes one of its own.
	env := filepath.Join(u.home, "env")
	u.run(0, base, "-m", "venv", "--without-pip", "--system-site-packages", env)
	py := filepath.Join(env, "bin", "python")
	if runtime.GOOS == "windows" {
		py = filepath.Join(env, "Scripts", "python.exe")
	}
	u.env = append(u.env, "VIRTUAL_ENV="+env)
	u.run(0, gradbook(t), "install", "--sys-prefix")

	u.write("nb.ipynb", notebook(`epochs := 3 // passes over the data
var rate float32 = 0.1
url, fast := "http://a", false
var debug = false
sizes := []float32{1}
weights := map[string][]int{}`,
		`fmt.Printf("%v %T %v %q %v %v %#v %v\n", epochs, rate, rate, url, fast, debug, sizes, weights)`))
	_, stderr := u.run(0, py, "-m", "papermill", "nb.ipynb", "out.ipynb", "--stdout-file", "printed",
		"-p", "epochs", "5", "-p", "rate", "1", "-p", "url", "é😀\\\"; os.Exit(1)\n", "-p", "fast", "True", "-p", "debug", "true",
		"-y", "{sizes: [2, 3], weights: {a: [1, 2]}}")
	contains(t, u.read("printed"), `5 float32 1 "é😀\\\"; os.Exit(1)\n" true true []float32{2, 3} map[a:[1 2]]`)
	if strings.Contains(stderr, "unknown parameter") {
		t.Errorf("papermill warned:\n%s", stderr)
	}
	_, stderr = u.run(1, py, "-m", "papermill", "nb.ipynb", "out.ipynb", "-p", "epoch", "5")
	contains(t, stderr, "undefined: epoch")

	u.run(0, gradbook(t), "uninstall")
	must(0, filepath.WalkDir(env, func(path string, d fs.DirEntry, err error) error {
		if err == nil && (strings.Contains(d.Name(), "gradbook") || d.Name() == "share" || d.Name() == "__pycache__") {
			t.Errorf("uninstall left %s", path)
		}
		return err
	}))
}
