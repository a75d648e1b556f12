package tests

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/gradbook/gradbook/data"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// newDeveloper returns a user who has the go command, with its caches and no network.
func newDeveloper(t *testing.T) *user {
	if testing.Short() {
		t.Skip("this compiles programs")
	}
	u := newUser(t)
	u.env = append(u.env, "PATH="+os.Getenv("PATH"), "GOPROXY=off", "CGO_ENABLED=0", "GRADBOOK_SOURCE="+must(filepath.Abs("..")))
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		u.env = append(u.env, name+"="+goCommand("env", name))
	}
	return u
}

func TestExportedNotebooksPrintTheSameNumbers(t *testing.T) {
	small := map[string][]string{
		"digits": {"epochs=1"}, "gan": {"epochs=1"}, "images": {"epochs=1", "size=4"}, "tables": {"rows=100", "steps=20"},
		"gpt":   {"layers=1", "heads=2", "width=16", "context=8", "steps=20"},
		"lenet": {"epochs=1", "folder=" + filepath.Join(dataSets(), "mnist")},
		"lora":  {"steps=5"}, "memory": {"mebibytes=1", "rounds=10"}, "sweep": {"epochs=1", "rates=0.01,0.1"},
	}
	u := newDeveloper(t)
	for _, path := range must(filepath.Glob("../notebooks/*.ipynb")) {
		name := strings.TrimSuffix(filepath.Base(path), ".ipynb")
		t.Run(name, func(t *testing.T) {
			u.t = t
			if _, stderr := u.run(0, gradbook(t), "export", must(filepath.Abs(path)), "-o", name); strings.Contains(stderr, "warning") {
				t.Error(stderr)
			}
			if os.Getenv("CI") != "true" && name != "sweep" && name != "memory" {
				t.Skip("it exports; to build and run every notebook, set CI=true")
			}
			u.run(0, "go", "-C", name, "vet")
			u.run(0, "go", "-C", name, "build", "-ldflags=-s -w", "-o", executable("program"))
			program := []string{u.path(filepath.Join(name, executable("program")))}
			if linked, _ := u.run(0, "go", "version", "-m", program[0]); strings.Contains(linked, "yaegi") || strings.Contains(linked, "zmq") {
				t.Errorf("the program links\n%s", linked)
			}
			u.write("nb.ipynb", strings.ReplaceAll(string(must(os.ReadFile(path))), `"skip-export"`, `"skip-execution"`))
			run := []string{gradbook(t), "run", "nb.ipynb"}
			for _, parameter := range small[name] {
				run, program = append(run, "-p", parameter), append(program, "-"+parameter)
			}
			want, _ := u.run(0, run...)
			got, _ := u.run(0, program...)
			// The program prints the states of a curve on its way too, and may print the last one earlier.
			rest := got
			for line := range strings.Lines(want) {
				_, after, found := strings.Cut(rest, line)
				switch {
				case !strings.ContainsAny(line, "0123456789") || strings.Contains(line, os.TempDir()):
				case strings.Contains(line, " point") && strings.Contains(got, line):
				case found:
					rest = after
				default:
					t.Fatalf("the program does not print %q:\n%s", line, got)
				}
			}
		})
	}
}

// TestTheManualsService follows docs/export.md.
func TestTheManualsService(t *testing.T) {
	u, page := newDeveloper(t), readPage("../docs/export.md")
	var cells []string
	for _, block := range goBlock.FindAllStringSubmatch(page, -1) {
		cells = append(cells, block[1])
	}
	u.write("train.ipynb", notebook(cells...))
	u.run(0, gradbook(t), "run", "train.ipynb")
	u.write("digits/serve/main.go", regexp.MustCompile("(?s)```golang\n(.*?)```").FindStringSubmatch(page)[1])
	u.run(0, gradbook(t), "export", "train.ipynb", "-o", "digits", "--package", "digits")
	u.run(0, "go", "-C", "digits", "vet", "./...")
	u.run(0, "go", "-C", "digits", "build", "-ldflags=-s -w", "-o", u.path(executable("serve")), "./serve")

	p, serving := u.start(u.command(u.path(executable("serve")), "-listen", "127.0.0.1:0")), regexp.MustCompile(`serving on (\S+)\n`)
	eventually(t, "the service", func() bool { return serving.MatchString(p.output()) })
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4}}
	ask := func(method, path, body string) (n int, err error) {
		response, err := client.Do(must(http.NewRequestWithContext(t.Context(), method, "http://"+serving.FindStringSubmatch(p.output())[1]+path, strings.NewReader(body))))
		if err != nil {
			return 0, err
		}
		defer response.Body.Close()
		_, err = fmt.Sscan(string(must(io.ReadAll(response.Body))), &n)
		return n, err
	}
	x, y := data.Digits()
	labels, right := y.Ints(), make([]int, y.Len())
	round := func() (live, resident int) {
		var requests errgroup.Group
		requests.SetLimit(4)
		for i, label := range labels {
			body := string(must(json.Marshal(x.At(i).Float32s())))
			requests.Go(func() error {
				digit, err := ask("POST", "/predict", body)
				if digit == label {
					right[i] = 1
				}
				return err
			})
		}
		must(0, requests.Wait())
		if status, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.Process.Pid)); err == nil {
			must(fmt.Sscan(strings.Fields(string(status))[1], &resident))
		}
		return must(ask("GET", "/memory", "")), resident * os.Getpagesize()
	}
	before := must(ask("GET", "/memory", ""))
	_, warm := round()
	if live, resident := round(); live != before || resident > warm+16<<20 {
		t.Errorf("tensors went from %d to %d bytes, and the process from %d to %d", before, live, warm, resident)
	}
	if n := strings.Count(fmt.Sprint(right), "1"); n < len(labels)*9/10 {
		t.Errorf("%d of %d answers are right", n, len(labels))
	}
}

func TestExportRefusesAndOverwritesNothing(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "GRADBOOK_SOURCE="+must(filepath.Abs("..")))
	u.write("nb.ipynb", notebook("x := 1"))
	u.write("magic.ipynb", notebook("x := 1", "x++\n%who"))
	u.write("out/main.go", "mine")
	_, stderr := u.run(1, gradbook(t), "export", "magic.ipynb", "-o", "new")
	contains(t, stderr, "cell 2, line 2: %who")
	_, stderr = u.run(2, gradbook(t), "export", "nb.ipynb", "-o", "out")
	contains(t, stderr+u.read("out/main.go"), "did not write it", "mine")
	_, stderr = u.run(0, gradbook(t), "export", "nb.ipynb", "-o", "image")
	contains(t, stderr+u.read("image/go.mod"), "module my-image\n", "run go mod tidy", "replace github.com/gradbook/gradbook => ")
}

func TestScriptsOfCellsRun(t *testing.T) {
	u := newUser(t)
	u.write("cells.go", "x := 1\nfunc f() int { return x + g() }\n\nfunc g() int { return 1 }\nx\n\nf()\n\n%env A=b\n\n"+
		"func g() int { return 10 }\nlen(\"ab\") + f()\n\nx := \"text\"\nx\n\npanic(x)\n")
	u.write("nb.ipynb", notebook("%load cells.go"))
	for _, file := range []string{"cells.go", "nb.ipynb"} {
		stdout, stderr := u.run(1, gradbook(t), "run", file)
		if want := "1\n2\n13\n\"text\"\n"; stdout != want {
			t.Errorf("%s printed %q, want %q", file, stdout, want)
		}
		contains(t, stderr, "line 17\n", "panic(x)")
	}

	python := tooltest.Python(t, "nbconvert")
	u.run(0, python, "-m", "nbconvert", "--to", "script", "--output-dir", ".", must(filepath.Abs("../notebooks/digits.ipynb")))
	stdout, _ := u.run(0, gradbook(t), "run", "digits.go")
	contains(t, stdout, "9,610 parameters", "test accuracy: 0.9")
}

func TestExportTakesAlongPackagesFromSource(t *testing.T) {
	u := newDeveloper(t)
	const tensors = `import "github.com/gradbook/gradbook/tensor"` + "\n"
	files := map[string]string{
		"lab/go.mod": "module example.com/lab\n\ngo 1.21\n\nrequire example.com/box v1.2.3\n\nreplace example.com/box => ../box\n",
		"lab/layers/layers.go": "package layers\n\nimport \"example.com/lab/a/internal/replay\"\n" + tensors +
			"type Net struct {\n\tLast *tensor.Tensor\n\tSeen replay.Of[*tensor.Tensor]\n}\n\n" +
			"// Step remembers.\nfunc (n *Net) Step(x *tensor.Tensor) {\n\tn.Last = x.Mul(2)\n\tn.Seen.Push(x.Add(1))\n}\n",
		"lab/layers/loop.go": "//go:build purego\n\npackage layers\n\nfunc Shared() int {\n\tvar p *int\n" +
			"\tfor i := 0; i < 3; i++ {\n\t\tp = &i\n\t}\n\treturn *p\n}\n",
		"lab/a/internal/replay/replay.go": "package replay\n\ntype Of[T any] struct{ Items []T }\n\n" +
			"func (r *Of[T]) Push(tensor T) {\n\tkeep := tensor\n\tr.Items = append(r.Items, keep)\n}\n",
		"hello/hello.go": "package layers\n\nimport \"fmt\"\n\nfunc init() { fmt.Println(\"hello\") }\n",
		"box/go.mod":     "module example.com/box\n\ngo 1.22\n",
		"box/box.go":     "package box\n\ntype Box[T any] struct{ V T }\n\nfunc (b *Box[T]) Put(v T) { b.V = v }\n",
		"box/own/own.go": "package own\n" + tensors + "var T *tensor.Tensor\nfunc Fill() { T = tensor.Ones(1) }\n",
		"lab/nb.ipynb": notebook(`import hi "../hello"`, "import \"./layers\"\nimport \"example.com/box\"\nimport \"example.com/box/own\"",
			"net, b := &layers.Net{}, &box.Box[*tensor.Tensor]{}\nown.Fill()",
			"tensor.Scope(func() {\n\tnet.Step(tensor.Ones(3))\n\tb.Put(tensor.Ones(3).Mul(5))\n})",
			"fmt.Println(net.Last.Float32s(), net.Seen.Items[0].Float32s(), b.V.Float32s(), layers.Shared());"),
		"lab/get.ipynb":       notebook("%get example.com/box@v1.2.3", "%get example.com/absent"),
		"full/layers/loop.go": "mine",
	}
	for name, text := range files {
		u.write(name, text)
	}
	want, _ := u.run(0, gradbook(t), "run", "lab/nb.ipynb")
	contains(t, want, "hello\n[2 2 2] [2 2 2] [5 5 5] 3\n")
	for range 2 { // the second replaces the first
		_, stderr := u.run(0, gradbook(t), "export", "lab/nb.ipynb", "-o", "out")
		contains(t, stderr, "example.com/box/own cannot be given Keep", "own/own.go:4")
	}
	contains(t, u.read("out/go.mod")+u.read("out/layers/layers.go"), "example.com/box v1.2.3", "// Step remembers.", `"out/replay"`)
	u.run(0, "go", "-C", "out", "build", "-ldflags=-s -w", "-o", executable("program"))
	if got, _ := u.run(0, u.path(filepath.Join("out", executable("program")))); got != want {
		t.Errorf("the program prints %q, and the notebook %q", got, want)
	}

	_, stderr := u.run(1, gradbook(t), "export", "lab/get.ipynb", "-o", "out")
	contains(t, stderr, "cell 2, line 1: the notebook's go.mod does not have example.com/absent")
	_, stderr = u.run(2, gradbook(t), "export", "lab/nb.ipynb", "-o", "full")
	contains(t, stderr, "loop.go is in the way")
	for name, text := range files {
		if u.read(name) != text && filepath.Ext(name) != ".ipynb" {
			t.Errorf("%s has changed", name)
		}
	}
}
