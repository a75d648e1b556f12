package check

import (
	"fmt"
	"go/token"
	"regexp"
	"strings"

	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/symbols"
)

// The limits of a cell. The compiler's passes recurse over its nesting.
const (
	MaxCellBytes = 1 << 20
	MaxNesting   = 1000   // of brackets
	MaxDepth     = 10_000 // of the syntax tree
)

// A Source is the code of one cell, or of one file of a package.
type Source struct {
	Cell  int    // the number that messages give it; 0 for generated code, and negative for a file
	ID    string // the client's id, or empty
	Run   any    // tells one run of a cell from another, when magics split it into sources
	Text  string
	Lines []string // as the user sees them
	Timed bool     // its statements go to HookTime, and declare nothing

	files []*token.File
}

// NewSource returns the Source of a cell.
func NewSource(cell int, id, text string) *Source {
	return &Source{Cell: cell, ID: id, Text: text, Lines: strings.Split(text, "\n")}
}

// Repeats reports whether running s is running the cell of old again.
func (s *Source) Repeats(old *Source) bool {
	return old.Run != s.Run && old.Cell != 0 && (s.ID != "" && s.ID == old.ID || s.Text == old.Text)
}

// Release forgets the positions of a source that no declaration refers to.
func (s *Source) Release() {
	for _, f := range s.files {
		symbols.FileSet.RemoveFile(f)
	}
}

// Line returns the line of a position in a cell. Each parsed file has one line of
// its own before the cell's first.
func Line(pos token.Pos) int { return max(symbols.FileSet.PositionFor(pos, false).Line-1, 0) }

// An Error is a fault or a warning at a place in a cell.
type Error struct {
	Source       *Source
	Line, Column int // 0 if unknown; the column counts bytes from 1
	Message      string
}

// suffix matches what tells the versions of a variable apart.
var suffix = regexp.MustCompile(`·\d+`)

// Plain returns a name, or a message, as the user wrote it.
func Plain(s string) string { return suffix.ReplaceAllString(s, "") }

// ErrorAt returns an Error at a position of the source.
func (s *Source) ErrorAt(pos token.Pos, format string, args ...any) Error {
	p := symbols.FileSet.PositionFor(pos, false)
	return s.errorAt(p.Line-1, p.Column, fmt.Sprintf(format, args...))
}

func (s *Source) errorAt(line, column int, message string) Error {
	if line > len(s.Lines) { // the end of the text
		line, column = len(s.Lines), len(s.Lines[len(s.Lines)-1])+1
	}
	return Error{s, max(line, 0), column, Plain(message)}
}

func (e Error) Error() string {
	if e.Line == 0 || e.Source.Cell == 0 {
		return e.Message
	}
	return fmt.Sprintf("%s: %s", task.Site{Cell: e.Source.Cell, Line: e.Line}, e.Message)
}

// Excerpt returns the line of the error with a caret under it, or "".
func (e Error) Excerpt() string {
	if e.Line == 0 || e.Source.Cell == 0 {
		return ""
	}
	const reach = 100
	line := strings.TrimRight(e.Source.Lines[e.Line-1], "\r")
	at := min(max(e.Column-1, 0), len(line))
	before, after := []rune(strings.TrimLeft(line[:at], " \t")), []rune(line[at:])
	before, after = before[max(len(before)-reach, 0):], after[:min(len(after), reach)]
	text := strings.ReplaceAll(string(before)+string(after), "\t", " ")
	return "    " + text + "\n    " + strings.Repeat(" ", len(before)) + "^"
}

// Errors is why a cell does not compile.
type Errors []Error

func (list Errors) Error() string { return list[0].Error() }
