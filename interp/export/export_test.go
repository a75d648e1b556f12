package export

import (
	"fmt"
	"go/format"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// notebook returns code cells, each of which may start with "[TAG]". The tag md makes Markdown.
func notebook(library string, cells ...string) Notebook {
	nb := Notebook{Name: "nb.ipynb", Package: library}
	for _, text := range cells {
		tag := ""
		if rest, ok := strings.CutPrefix(text, "["); ok {
			tag, text, _ = strings.Cut(rest, "]")
		}
		nb.Cells = append(nb.Cells, Cell{Code: tag != "md", Source: text, Tags: []string{tag}})
	}
	return nb
}

func wantSource(t *testing.T, nb Notebook, want, warning string) {
	t.Helper()
	r, err := Source(nb)
	if err != nil {
		t.Fatal(err)
	}
	if got := strings.ReplaceAll(string(r.Source), module, "…"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	if again, _ := format.Source(r.Source); string(again) != string(r.Source) {
		t.Error("gofmt would change it")
	}
	if got := strings.Join(r.Warnings, "\n"); !strings.Contains(got, warning) || warning == "" && got != "" {
		t.Errorf("got the warnings %q, want %q", got, warning)
	}
}

func TestAProgramReadsAsItsNotebook(t *testing.T) {
	wantSource(t, notebook("",
		"[md]# Title\n\nText */ `here`\n+build ignore",
		"[parameters]rounds := 3 // how often",
		"[skip-export]%who",
		"[md]## Work",
		"var best *tensor.Tensor\n\n// step improves best.\nfunc step() {\n\tparts := make([]*tensor.Tensor, 1)\n\tparts[0] = tensor.Ones(1) // a part\n\tbest = parts[0].Add(1)\n}",
		"// Train.\nfor range rounds {\n\tstep()\n\tdata.Save(\"best.npy\", best)\n}\nrounds := \"done\"\nbest\n// The end.",
	), `// This program was exported from nb.ipynb by gradbook.
//
// # Title
//
// Text */ `+"`here`"+`
// \+build ignore
package main

import (
	"flag"
	"log"

	"…/data"
	"…/display"
	"…/tensor"
)

var best *tensor.Tensor

// step improves best.
func step() {
	parts := make([]*tensor.Tensor, 1)
	parts[0] = tensor.Ones(1) // a part
	best = parts[0].Add(1).Keep()
}

func main() {
	rounds := 3 // how often
	flag.IntVar(&rounds, "rounds", rounds, "how often")
	flag.Parse()

	// ## Work

	// Train.
	for range rounds {
		step()
		if err := data.Save("best.npy", best); err != nil {
			log.Print("warning: ", err)
		}
	}
	rounds2 := "done"
	_ = rounds2
	display.Show(best)
	// The end.
}
`, "")
}

func TestALibraryHasTheLastDeclarationsAndWhatTheyUse(t *testing.T) {
	wantSource(t, notebook("net",
		"width, epochs := 4, 9\nx := tensor.Ones(width)\n%who",
		"func Predict() int { return 0 }\nPredict()",
		"var model nn.Sequential\nfor range 2 {\n\tmodel = append(model, nn.NewLinear(width, width))\n}",
		"func Predict(x *tensor.Tensor) *tensor.Tensor { return model.Forward(x) }\nnn.Save(\"trained\", model)",
	), `// Package net was exported from nb.ipynb by gradbook.
package net

import (
	"…/nn"
	"…/tensor"
)

var model nn.Sequential

func Predict(x *tensor.Tensor) *tensor.Tensor { return model.Forward(x) }

func init() {
	width, epochs := 4, 9
	_ = epochs

	for range 2 {
		model = append(model, nn.NewLinear(width, width))
	}
}
`, "the package sets up model as the notebook does")
}

func TestRefusals(t *testing.T) {
	for want, nb := range map[string]Notebook{
		"cell 2, line 2: %timeit x has no equivalent": notebook("", "x := 1", "[md]text", "x++\n%timeit x"),
		"cell 1, line 1: !ls has no equivalent":       notebook("", "!ls"),
		"cell 2, line 1: undefined: x\n    x + 1":     notebook("", "[skip-export]x := 1", "x + 1"),
		"cell 1, line 1: in absent.go: ":              notebook("", "%load absent.go"),
		"cell 2, line 1: the method T.M has another":  notebook("", "type T int\nfunc (T) M() {}\nT(1).M()", "func (T) M(int) {}\nT(1).M(1)"),
		`"a-b" cannot be the name`:                    notebook("a-b"),
	} {
		if _, err := Source(nb); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWriteReplacesOnlyWhatItWrote(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	edit := func(name string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write := func(version, want string, names ...string) {
		t.Helper()
		files := map[string][]byte{}
		for _, name := range names {
			files[name] = []byte(version)
		}
		notes, err := Write(dir, files)
		got := fmt.Sprint(notes, err)
		for _, name := range []string{"go.mod", "main.go", "net.go"} {
			content, _ := os.ReadFile(filepath.Join(dir, name))
			got += " " + string(content)
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	write("1", "<nil> 1 1 ", "go.mod", "main.go")
	write("2", "<nil> 2  2", "go.mod", "net.go")
	edit("go.mod")
	write("3", "imports have changed] <nil> mine  3", "go.mod", "net.go")
	edit("main.go")
	write("4", "did not write it; export to another folder mine mine 3", "go.mod", "main.go")
	edit("net.go")
	write("5", "move it away, or export to another folder mine mine mine", "go.mod", "net.go")
}
