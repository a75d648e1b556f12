package exported

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/system/buildinfo"
	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/interp/export"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/tests/differential"
)

var programs = flag.Int("programs", 8, "how many random programs to compare")

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// notebooks reads testdata/*.txt, in which "== cell [TAG]" starts each cell.
func notebooks() map[string][]export.Cell {
	all := map[string][]export.Cell{}
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		name := filepath.Base(path)
		for _, text := range strings.Split(strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n"), "== cell")[1:] {
			tags, code, _ := strings.Cut(text, "\n")
			all[name] = append(all[name], export.Cell{Code: true, Source: code, Tags: strings.Fields(tags)})
		}
	}
	return all
}

func random(seed int) (cells []export.Cell) {
	p := differential.Generate(uint64(seed))
	for _, code := range p.Declarations {
		cells = append(cells, export.Cell{Code: true, Source: code})
	}
	for _, code := range p.Statements {
		cells = append(cells, export.Cell{Code: true, Source: code + ";"})
	}
	return cells
}

type printed struct{ strings.Builder }

func (p *printed) Display(_ string, b output.Bundle) { p.WriteString(b.Data["text/plain"] + "\n") }
func (*printed) Update(string, output.Bundle)        {}
func (*printed) Input(string) (string, error)        { return "", io.EOF }
func (p *printed) Stream(name, text string) {
	if name == output.Stdout {
		p.WriteString(text)
	}
}

func interpreted(t *testing.T, cells []export.Cell) string {
	session := must(interp.New())
	defer session.Close()
	var out printed
	for i, c := range cells {
		outcome := session.Execute(context.Background(), kernel.Cell{Code: c.Source, Number: i + 1}, &out)
		if outcome.Failure != nil && !slices.Contains(c.Tags, "raises-exception") {
			t.Fatal(strings.Join(outcome.Failure.Report(), "\n"))
		} else if outcome.Result != nil {
			out.Display("", *outcome.Result)
		}
	}
	return out.String()
}

const separator = "\n=====\n"

// compiled returns what each program prints. They become packages of one program, which an
// overlay lays into this folder, so that one link serves all. Those to vet come first.
func compiled(t *testing.T, sources [][]byte, vetted int) []string {
	dir, here, overlay := t.TempDir(), must(os.Getwd()), map[string]string{}
	add := func(name, text string) {
		overlay[filepath.Join(here, name, "main.go")] = filepath.Join(dir, name+".go")
		must(0, os.WriteFile(filepath.Join(dir, name+".go"), []byte(text), 0o600))
	}
	var imports, calls string
	for i, source := range sources {
		name := fmt.Sprint("main", i)
		add(name, strings.NewReplacer("\npackage main\n", "\npackage "+name+"\n", "\nfunc main() {", "\nfunc Main() {").Replace(string(source)))
		imports += fmt.Sprintf("import %q\n", buildinfo.Module+"/tests/exported/"+name)
		calls += fmt.Sprintf("%s.Main(); fmt.Print(%q)\n", name, separator)
	}
	add("all", "package main\nimport \"fmt\"\n"+imports+"func main() {\n"+calls+"}\n")
	file := filepath.Join(dir, "overlay.json")
	must(0, os.WriteFile(file, must(json.Marshal(map[string]any{"Replace": overlay})), 0o600))
	var stderr strings.Builder
	run := exec.Command("go", "run", "-overlay", file, "./all")
	run.Stderr = &stderr
	out, err := run.Output()
	if err != nil {
		t.Fatalf("go run: %v\n%.3000s", err, &stderr)
	}
	for i := range vetted {
		if out, err := exec.Command("go", "vet", filepath.Join(dir, fmt.Sprint("main", i, ".go"))).CombinedOutput(); err != nil {
			t.Errorf("go vet: %v\n%s", err, out)
		}
	}
	return strings.Split(regexp.MustCompile(`\bmain\d+\.`).ReplaceAllString(string(out), "main."), separator)
}

func TestProgramsPrintWhatTheirNotebooksPrint(t *testing.T) {
	all := notebooks()
	names := slices.Sorted(maps.Keys(all))
	written := len(names)
	for seed := 1; seed <= *programs; seed++ {
		names = append(names, fmt.Sprint("seed ", seed))
		all[names[len(names)-1]] = random(seed)
	}
	var sources [][]byte
	for _, name := range names {
		result, err := export.Source(export.Notebook{Name: name, Cells: all[name]})
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		sources = append(sources, result.Source)
	}
	for i, got := range compiled(t, sources, written)[:len(names)] {
		if want := interpreted(t, all[names[i]]); got != want || want == "" {
			t.Errorf("%s: the program prints\n%.2000s\nand the notebook\n%.2000s\nIt is\n%.9000s", names[i], got, want, sources[i])
		}
	}
}
