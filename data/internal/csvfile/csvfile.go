// Package csvfile reads delimited text as people and spreadsheets save it, and writes it.
// It is not public API.
//
// Reading has five steps: leave out comments and unwanted lines (lines.go), find the
// separator and the fields (fields.go), find the table among titles and footnotes
// (layout.go), keep the place of each of its cells (cells.go), and find how each column
// spells its numbers (number.go). Whatever a step assumes or leaves
// out goes into Table.Notes, and what it cannot decide is an error that names a line.
package csvfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/gradbook/gradbook/data/internal/textfile"
)

// A HeaderMode says whether the table starts with a row of names.
type HeaderMode int

// The modes.
const (
	GuessHeader HeaderMode = iota
	Header
	NoHeader
)

// Options override what is otherwise detected.
type Options struct {
	Separator byte // a space stands for any run of spaces and tabs
	Decimal   byte // '.' or ','
	Header    HeaderMode
	Encoding  string
	Skip      [][2]int // ranges of lines, counted from 1, both ends included
	Missing   []string // more spellings of a missing value
	KeepEmpty bool     // empty rows are rows of missing values
	Limit     int64    // the most bytes of text, if positive
}

// A Table is the rows of a file. It keeps the text and the offsets of its fields, and
// parses a cell when asked, so that no digit is lost to an early choice of type.
type Table struct {
	Columns []Column
	Notes   []string // what was assumed or left out

	fields
	rows    []record // until keepCells, which leaves in bounds just the table's cells
	missing []string
}

// A Column is a name, unique in its table, and what the cells below it hold.
type Column struct {
	Name string
	Kind Kind

	decimal   byte
	ambiguous bool // a number such as 1,234 could be read in two ways
}

// Read reads a file. Errors name it.
func Read(path string, o Options) (*Table, error) {
	data, err := textfile.Read(path, o.Limit)
	if err != nil {
		return nil, err
	}
	t, err := Parse(data, o)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Parse reads the content of an uncompressed file.
func Parse(data string, o Options) (*Table, error) {
	text, notes, err := textfile.Decode(data, o.Encoding)
	if err != nil {
		return nil, err
	}
	if isJSON(text) {
		return nil, errors.New("it is a JSON file; use data.ReadJSON")
	}
	text, declared := cutSeparatorLine(blankLines(text, o.Skip))
	t := &Table{Notes: notes, missing: o.Missing, fields: fields{text: text, separator: cmp.Or(o.Separator, declared)}}
	t.cutComments(o.Decimal)
	if t.separator == 0 {
		if t.separator, err = t.findSeparator(o.Decimal); err != nil {
			return nil, err
		}
	}
	t.reserve()
	if t.rows, err = t.split(len(t.text)); err != nil {
		return nil, err
	}
	if t.literal {
		t.note("the quotes do not pair up, so they were read as ordinary characters")
	}
	if !slices.ContainsFunc(t.rows, func(r record) bool { return t.filled(r) > 0 }) {
		return nil, errors.New("the file has no rows")
	}
	from, to, err := t.findTable(o.Header)
	if err == nil {
		err = t.keepCells(from, to, o)
	}
	if err != nil {
		return nil, err
	}
	t.findKinds(o.Decimal)
	return t, nil
}

func (t *Table) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}
