package differential

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/kernel"
)

var (
	programs = flag.Int("programs", 16, "how many programs to compare")
	first    = flag.Uint64("seed", 1, "the seed of the first program")
	split    = flag.Bool("split", true, "also run each program as one cell a statement")
)

const separator = "\n=====\n"

// compiled returns what each program prints when the Go compiler builds it.
func compiled(t *testing.T, batch []Program) []string {
	var text, calls strings.Builder
	text.WriteString("package main\n")
	for _, path := range Imports {
		fmt.Fprintf(&text, "import %q\n", path)
	}
	text.WriteString("var _, _, _, _ = maps.Keys[map[int]int], slices.Sort[[]int], sync.NewCond, strconv.Itoa\n")
	for i, p := range batch {
		fmt.Fprintf(&text, "%s\nfunc main%d() {\n%s\n}\n", strings.Join(p.Declarations, "\n"), i, strings.Join(p.Statements, "\n"))
		fmt.Fprintf(&calls, "main%d(); fmt.Print(%q)\n", i, separator)
	}
	path := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(path, fmt.Appendf(nil, "%sfunc main() {\n%s}\n", &text, &calls), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command("go", "run", path).CombinedOutput()
	if err != nil {
		t.Fatalf("go run: %v\n%s", err, out[max(len(out)-3000, 0):])
	}
	return strings.Split(string(out), separator)
}

// cells returns a program as a notebook: whole, or with each declaration and each
// statement in a cell of its own.
func cells(p Program, whole bool) []string {
	if whole {
		return []string{"package main\n" + strings.Join(p.Declarations, "\n") + "\nfunc main() {\n" + strings.Join(p.Statements, "\n") + "\n}"}
	}
	list := append([]string{}, p.Declarations...)
	for _, s := range p.Statements {
		list = append(list, s+";")
	}
	return list
}

type printed struct{ strings.Builder }

func (p *printed) Stream(_, text string)       { p.WriteString(text) }
func (*printed) Display(string, output.Bundle) {}
func (*printed) Update(string, output.Bundle)  {}
func (*printed) Input(string) (string, error)  { return "", io.EOF }

func interpreted(t *testing.T, cells []string) string {
	session, err := interp.New()
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	var out printed
	for i, code := range cells {
		if failure := session.Execute(context.Background(), kernel.Cell{Code: code, Number: i + 1}, &out).Failure; failure != nil {
			return out.String() + strings.Join(failure.Traceback, "\n")
		}
	}
	return out.String()
}

func firstDifference(got, want string) string {
	a, b := strings.Split(got, "\n"), strings.Split(want, "\n")
	i := 0
	for i < min(len(a), len(b))-1 && a[i] == b[i] {
		i++
	}
	return fmt.Sprintf("line %d is\n%.600s\nand the compiler's is\n%.600s", i+1, strings.Join(a[i:min(i+3, len(a))], "\n"), b[i])
}

func TestCellsPrintWhatTheCompilersProgramsPrint(t *testing.T) {
	if *programs > batchSize {
		inBatches(t)
		return
	}
	var batch []Program
	for i := range *programs {
		batch = append(batch, Generate(*first+uint64(i)))
	}
	for i, want := range compiled(t, batch)[:len(batch)] {
		seed := *first + uint64(i)
		for _, tier := range []string{"yaegi", "fast", fmt.Sprint("random:", seed)} {
			t.Setenv("GRADBOOK_TIER", tier)
			for _, whole := range []bool{true, false} {
				if !whole && !*split {
					continue
				}
				if got := interpreted(t, cells(batch[i], whole)); got != want {
					t.Errorf("seed %d, GRADBOOK_TIER=%s, whole %v: %s", seed, tier, whole, firstDifference(got, want))
				}
			}
		}
	}
}

const batchSize = 50

// inBatches gives each batch a process, since one process has entry points for only
// so many methods.
func inBatches(t *testing.T) {
	for done := 0; done < *programs; done += batchSize {
		seed, count := fmt.Sprint(*first+uint64(done)), fmt.Sprint(min(batchSize, *programs-done))
		if out, err := exec.Command(os.Args[0], "-seed", seed, "-programs", count, fmt.Sprint("-split=", *split)).CombinedOutput(); err != nil {
			t.Errorf("from seed %s: %v\n%s", seed, err, out)
		}
	}
}
