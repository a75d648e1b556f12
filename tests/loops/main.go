// Command loops times plain Go in a cell, beside its twin in CPython and compiled Go, in
// turns. It prints the best time of each as a Markdown table, and checks that all three
// give the same results.
//
//	go run ./tests/loops [-python PATH] [-text FILE] [-rounds N]
package main

import (
	"cmp"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/gradbook/gradbook/internal/system/buildinfo"
)

//go:embed *.py testdata/*.go
var sources embed.FS

func main() {
	python := flag.String("python", cmp.Or(os.Getenv("GRADBOOK_TEST_PYTHON"), "python3"), "the peer")
	text := flag.String("text", "", "about a megabyte of ASCII text (default: made-up words)")
	rounds := flag.Int("rounds", 5, "how often each runs")
	flag.Parse()
	if err := run(os.Stdout, *python, *text, *rounds); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer, python, text string, rounds int) error {
	dir, err := os.MkdirTemp("", "loops")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	in := func(name string) string { return filepath.Join(dir, name) }
	more, _ := sources.ReadFile("testdata/more.go")
	if err := errors.Join(
		os.CopyFS(dir, sources), os.WriteFile(in("top.go"), atTopLevel(more), 0o600), os.WriteFile(in("words.txt"), madeUpText(), 0o600),
		build(in("gradbook"), buildinfo.Module+"/cmd/gradbook"), build(in("loops"), in("testdata/loops.go")), build(in("more"), in("testdata/more.go")),
	); err != nil {
		return err
	}
	for _, suite := range []struct {
		title    string
		commands [3][]string
	}{
		{"In functions", [3][]string{{in("gradbook"), "run", in("testdata/loops.go")}, {python, in("loops.py")}, {in("loops")}}},
		{"At top level", [3][]string{{in("gradbook"), "run", in("top.go")}, {python, in("more.py")}, {in("more")}}},
	} {
		var t table
		for range rounds {
			for i, command := range suite.commands {
				if err := t.measure(i, command, cmp.Or(text, in("words.txt"))); err != nil {
					return err
				}
			}
		}
		t.print(out, suite.title)
	}
	return nil
}

func build(program, source string) error {
	if out, err := exec.Command("go", "build", "-o", program, source).CombinedOutput(); err != nil {
		return fmt.Errorf("go build %s: %w\n%s", source, err, out)
	}
	return nil
}

// atTopLevel makes the body of a program's main the statements of a cell.
func atTopLevel(program []byte) []byte {
	text := strings.NewReplacer("package main\n", "", "func main() {\n", "").Replace(string(program))
	return []byte(strings.TrimSuffix(text, "}\n"))
}

// madeUpText has words whose frequencies fall off as a language's do.
func madeUpText() (text []byte) {
	random := rand.New(rand.NewPCG(1, 2))
	for ranks := rand.NewZipf(random, 1.1, 2, 25_000); len(text) < 1_100_000; text = append(text, ' ') {
		letters := rand.New(rand.NewPCG(ranks.Uint64(), 0))
		for range 2 + letters.IntN(6) {
			text = append(text, "etaoinshrdlucmwfygpbvkETAO"[letters.IntN(1+letters.IntN(26))])
		}
	}
	return text
}

// A row is the best times of one loop, in a cell, in CPython and compiled.
type row struct {
	name     string
	checksum int
	best     [3]float64
}

type table []*row

func (t *table) measure(contestant int, command []string, text string) error {
	program := exec.Command(command[0], command[1:]...)
	program.Env = append(os.Environ(), "TEXT="+text)
	out, err := program.Output()
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, out)
	}
	for i, line := range strings.Split(strings.TrimSpace(string(out)), "\n") {
		var (
			r  = row{best: [3]float64{math.Inf(1), math.Inf(1), math.Inf(1)}}
			ms float64
		)
		if _, err := fmt.Sscan(line, &r.name, &ms, &r.checksum); err != nil {
			return fmt.Errorf("%s printed %q: %w", command, line, err)
		}
		if i == len(*t) {
			*t = append(*t, &r)
		}
		if known := (*t)[i]; known.name != r.name || known.checksum != r.checksum {
			return fmt.Errorf("%s printed %q, but %s gives %d in a cell", command, line, known.name, known.checksum)
		}
		(*t)[i].best[contestant] = min((*t)[i].best[contestant], ms)
	}
	return nil
}

func (t table) print(out io.Writer, title string) {
	fmt.Fprintf(out, "| %s | Cell, ms | CPython, ms | Compiled Go, ms | CPython's time over the cell's |\n|---|---|---|---|---|\n", title)
	product := 1.0
	for _, r := range t {
		product *= r.best[1] / r.best[0]
		fmt.Fprintf(out, "| %s | %.1f | %.1f | %.1f | %.2f |\n", r.name, r.best[0], r.best[1], r.best[2], r.best[1]/r.best[0])
	}
	fmt.Fprintf(out, "| Geometric mean | | | | %.2f |\n\n", math.Pow(product, 1/float64(len(t))))
}
