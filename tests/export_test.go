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
