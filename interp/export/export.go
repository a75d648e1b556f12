// Package export turns a notebook into a Go module: a program that does what its cells do, or
// a package of their types and functions. It is not public API.
//
// Each cell is checked as a session would check it, and its text is kept, comments and all.
// Only the names in it become marks (text.go), because what a name means can change from cell
// to cell (names.go). The marks are filled in when the program is put together (program.go).
// That is then type-checked as a whole, and edited where a compiled program must say what a
// cell need not (polish.go, keep.go). So are the copies of the user's own packages
// (packages.go, copy.go).
package export

import (
	"errors"
	"fmt"
	"go/token"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/interp/check"
)

// A Cell is a cell of a notebook.
type Cell struct {
	Code   bool // and not Markdown
	Script bool // a Go file, which may hold several cells
	Source string
	Tags   []string
}

// A Notebook is what to export.
type Notebook struct {
	Name    string // of its file, for the comments
	Dir     string // in which %load and import find files
	Cells   []Cell
	Package string // the name of a library, or "" for a program
	Module  string // the path of the module to write
}

// A Result is the Go file of the cells, and what it needs.
type Result struct {
	Package  string
	Source   []byte
	Imports  []string
	Warnings []string
	Copies   map[string][]byte // the files of the user's packages, by their paths with slashes
	Requires []modfile.Replace // the modules imported from source; New is Old unless it is replaced
	Sums     []byte            // their go.sum
}

// File returns the name of the file. No suffix of it limits the systems that build it.
func (r *Result) File() string { return strings.ReplaceAll(r.Package, "_", "") + ".go" }

type exporter struct {
	Notebook
	checker *check.Notebook
	cell    *cell  // that is being read
	prose   string // Markdown that waits for the code below it
	about   string // the Markdown above all code

	names
	sources
	lines     []*line
	count     int          // of the statements so far
	wanted    map[int]bool // the statements to keep, or nil for all
	blank     []string     // the packages that are imported for their effects
	warning   []string
	loads     int  // how many %load are under way
	measures  bool // it reads tensor.Memory, and so sees what the end of a cell releases
	draws     bool // some cell adds to a curve
	flagged   bool // the flags have been declared
	bodyNames map[*body]string
}

// A cell is a code cell, as far as the program shows it.
type cell struct {
	number   int  // as a run counts them
	raises   bool // it may fail
	draws    bool // it adds to a curve
	enclosed bool // it needs a function of its own
}

func (c *cell) isFunction() bool { return c.raises || c.enclosed }

// Source exports a notebook. An error names the cell and the line, if it has one.
func Source(nb Notebook) (*Result, error) {
	if nb.Package != "" && (!token.IsIdentifier(nb.Package) || nb.Package == "main" || nb.Package == "_") {
		return nil, fmt.Errorf("%q cannot be the name of a library package", nb.Package)
	}
	x, err := read(nb, nil)
	if err == nil && nb.Package != "" {
		wanted, warnings := x.slice()
		if x, err = read(nb, wanted); err == nil {
			x.warning = append(x.warning, warnings...)
		}
	}
	if err != nil {
		return nil, err
	}
	return x.finish()
}

func read(nb Notebook, wanted map[int]bool) (*exporter, error) {
	x := &exporter{Notebook: nb, checker: check.NewNotebook(), names: newNames(), wanted: wanted}
	number := 0
	for _, c := range nb.Cells {
		tagged := func(tag string) bool { return slices.Contains(c.Tags, tag) }
		if strings.TrimSpace(c.Source) == "" || c.Code && tagged("skip-execution") {
			continue
		}
		if c.Code {
			number++
		}
		text := strings.ReplaceAll(strings.TrimPrefix(c.Source, "\ufeff"), "\r\n", "\n")
		switch {
		case tagged("skip-export"):
		case !c.Code && number == 0 && x.about == "":
			x.about = comment(text)
		case !c.Code:
			x.prose += comment(text) + "\n"
		default:
			x.cell = &cell{number: number, raises: tagged("raises-exception")}
			if err := x.addCell(c, text); err != nil {
				return nil, err
			}
		}
	}
	x.flushProse()
	x.bindTheRest()
	return x, nil
}

func (x *exporter) addCell(c Cell, text string) error {
	first := len(x.lines)
	err := x.addParts(interp.Parts(x.checker, text, c.Script))
	if errs, ok := errors.AsType[check.Errors](err); ok && x.cell.raises {
		x.say(comment("Cell " + fmt.Sprint(x.cell.number) + " is left out, since it is meant not to compile: " + errs[0].Message))
	} else if ok {
		return fmt.Errorf("%w\n%s", errs, errs[0].Excerpt())
	} else if err != nil {
		return err
	}
	if slices.Contains(c.Tags, "parameters") && x.Package == "" {
		x.addFlags(x.lines[first:])
	}
	return nil
}

func (x *exporter) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(x.warning, text) {
		x.warning = append(x.warning, text)
	}
}
