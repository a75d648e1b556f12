// Package csvfile reads delimited text as people and spreadsheets save it. It is not
// public API.
//
// Reading has four steps: decode the bytes (text.go), find the separator and the
// fields (fields.go), find the table among titles and footnotes (layout.go), and find
// how each column spells its numbers (number.go). Whatever a step assumes or leaves
// out goes into Table.Notes, and what it cannot decide is an error that names a line.
package csvfile

import (
	"errors"
	"fmt"
	"os"
	"slices"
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
	Limit     int64    // the most bytes of text, if positive and below MaxBytes
}

// Limits on a file, after decompression.
const (
	MaxBytes   = 2 << 30
	MaxColumns = 1 << 20
)

// A Table is the rows of a file. It keeps the text and the offsets of its fields, and
// parses a cell when asked, so that no digit is lost to an early choice of type.
type Table struct {
	Columns []Column
	Notes   []string // what was assumed or left out

	fields
	rows    []record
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
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var t *Table
	var size int64
	if info, err := f.Stat(); err == nil {
		size = info.Size()
	}
	data, err := unpack(f, size, o.Limit)
	if err == nil {
		t, err = Parse(data, o)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Parse reads the content of an uncompressed file.
func Parse(data string, o Options) (*Table, error) {
	t := &Table{missing: o.Missing}
	text, err := t.decode(data, o.Encoding)
	if err != nil {
		return nil, err
	}
	text = blankLines(text, o.Skip)
	text, declared := cutSeparatorLine(text)
	if o.Separator == 0 {
		o.Separator = declared
	}
	if o.Separator == 0 {
		if o.Separator, err = findSeparator(text, o.Decimal); err != nil {
			return nil, err
		}
	}
	t.fields = fields{text: text, separator: o.Separator}
	t.reserve()
	if t.rows, err = t.split(len(text)); err != nil {
		return nil, err
	}
	if t.literal {
		t.note("the quotes do not pair up, so they were read as ordinary characters")
	}
	if !slices.ContainsFunc(t.rows, func(r record) bool { return t.filled(r) > 0 }) {
		return nil, errors.New("the file has no rows")
	}
	if err := t.findTable(o.Header); err != nil {
		return nil, err
	}
	t.findKinds(o.Decimal)
	return t, nil
}

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.rows) }

// Text returns a cell without its quotes and the space around it.
func (t *Table) Text(row, column int) string { return t.field(t.rows[row], column) }

// Line returns the line of the file on which a row starts. It takes time in
// proportion to the file's size.
func (t *Table) Line(row int) int { return t.line(t.rows[row]) }

func (t *Table) note(format string, args ...any) {
	t.Notes = append(t.Notes, fmt.Sprintf(format, args...))
}
