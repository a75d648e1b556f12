// Package jsonfile reads a table from JSON records. It is not public API.
package jsonfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/data/internal/textfile"
)

// maxDepth is how deep objects within a record become columns. Deeper ones stay JSON text.
const maxDepth = 8

type reader struct {
	text     string
	maxCells int64
	rows     int
	names    []string
	columns  map[string]*column.Builder
	parents  map[string]bool // the names under which some record has an object
	notes    []string
}

// Read reads an array of objects, or one object after another. The limit is on the bytes of
// text, and also on the number of cells. Errors name the file.
func Read(path string, limit int64) (*column.Table, error) {
	data, err := textfile.Read(path, limit)
	if err != nil {
		return nil, err
	}
	lower := strings.ToLower(path)
	t, err := Parse(data, limit, strings.Contains(lower, ".jsonl") || strings.Contains(lower, ".ndjson"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Parse reads the content of a file. If lines is set, a lone object is always a record.
func Parse(data string, maxCells int64, lines bool) (*column.Table, error) {
	text, notes, err := textfile.Decode(data, "")
	if err != nil {
		return nil, err
	}
	for i, note := range notes {
		notes[i], _, _ = strings.Cut(note, "; data.Encoding") // only ReadCSV takes it
	}
	r := &reader{text: standard(text), maxCells: maxCells, columns: map[string]*column.Builder{}, parents: map[string]bool{}, notes: notes}
	if err := r.read(lines); err != nil {
		return nil, err
	}
	t := &column.Table{Rows: r.rows, Notes: r.notes}
	for _, name := range r.names {
		b := r.columns[name]
		for b.Len() < r.rows {
			b.Missing()
		}
		if c := b.Column().WithDates(); c.Kind() != column.Empty || !r.parents[name] {
			t.Names, t.Columns = append(t.Names, name), append(t.Columns, c)
		}
	}
	return t, nil
}

// standard respells the NaN and Infinity that Python writes, which JSON lacks.
func standard(text string) string {
	if !strings.Contains(text, "NaN") && !strings.Contains(text, "Infinity") {
		return text
	}
	return regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|Infinity`).ReplaceAllStringFunc(text, func(token string) string {
		switch token {
		case "NaN":
			return "null"
		case "Infinity":
			return "1e999"
		}
		return token
	})
}

// read has encoding/json check and delimit each value, and gjson, which keeps the order of
// keys, take it apart.
func (r *reader) read(lines bool) error {
	d := json.NewDecoder(strings.NewReader(r.text))
	for values := 0; ; values++ {
		start := int(d.InputOffset())
		if err := d.Decode(new(discard)); errors.Is(err, io.EOF) && values > 0 {
			return nil
		} else if err != nil {
			return r.explain(err)
		}
		value := gjson.Parse(r.text[start:d.InputOffset()])
		value.Index = start + strings.Index(r.text[start:], value.Raw[:1])
		var err error
		if value.IsObject() && !lines && values == 0 && !d.More() {
			value, err = r.unwrap(value)
		}
		if err == nil && value.IsArray() {
			value.ForEach(func(_, record gjson.Result) bool { err = r.record(record); return err == nil })
		} else if err == nil {
			err = r.record(value)
		}
		if err != nil {
			return err
		}
	}
}

type discard struct{}

func (*discard) UnmarshalJSON([]byte) error { return nil }

func (r *reader) explain(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("line %d is not JSON: %w", r.line(int(syntax.Offset)-1), err)
	}
	if errors.Is(err, io.EOF) {
		return errors.New("the file is empty")
	}
	return errors.New("the file is cut short: it ends within a JSON value")
}

func (r *reader) line(offset int) int {
	return 1 + strings.Count(r.text[:max(0, min(offset, len(r.text)))], "\n")
}

// unwrap finds the records in a file that is one object, as web services send them.
func (r *reader) unwrap(object gjson.Result) (gjson.Result, error) {
	var keys []string
	records, scalars, members := object, 0, 0
	object.ForEach(func(key, value gjson.Result) bool {
		if members++; value.Type != gjson.JSON {
			scalars++
		} else if value.IsArray() && value.Get("0").IsObject() {
			keys, records = append(keys, key.Str), value
		}
		return true
	})
	switch {
	case len(keys) == 1:
		r.notes = append(r.notes, fmt.Sprintf("the file is one object, and the rows are its member %q", keys[0]))
	case len(keys) > 1:
		return records, fmt.Errorf("it is one object with several arrays of records, %.200q; save the one that you want by itself", keys[:min(len(keys), 10)])
	case scalars == 0 && members > 0:
		return records, errors.New(`it is one object of columns or of keyed rows, not a list of records; in pandas, save it with orient="records"`)
	}
	return records, nil
}

func (r *reader) record(record gjson.Result) error {
	if !record.IsObject() {
		return fmt.Errorf("line %d: a record must be an object, and %.40q is not", r.line(record.Index), record.Raw)
	}
	column.Poll(r.rows)
	if err := r.members(record, "", 1); err != nil {
		return fmt.Errorf("line %d: %w", r.line(record.Index), err)
	}
	r.rows++
	return nil
}

func (r *reader) members(object gjson.Result, prefix string, depth int) (err error) {
	object.ForEach(func(key, value gjson.Result) bool {
		if name := prefix + key.Str; value.IsObject() && depth < maxDepth {
			r.parents[name] = true
			err = r.members(value, name+".", depth+1)
		} else {
			err = r.cell(name, value)
		}
		return err == nil
	})
	return err
}

func (r *reader) cell(name string, value gjson.Result) error {
	b := r.columns[name]
	if b == nil {
		b = new(column.Builder)
		r.columns[name], r.names = b, append(r.names, name)
	}
	if int64(r.rows+1)*int64(len(r.names)) > r.maxCells || len(r.names) > column.MaxColumns {
		return fmt.Errorf("%d records with %d different keys are too large a table", r.rows+1, len(r.names))
	}
	if b.Len() > r.rows {
		return fmt.Errorf("the record has the key %.60q twice", name)
	}
	for b.Len() < r.rows {
		b.Missing()
	}
	switch value.Type {
	case gjson.Null:
		b.Missing()
	case gjson.True, gjson.False:
		b.Bool(value.Type == gjson.True)
	case gjson.String:
		b.Text(value.Str)
	case gjson.JSON:
		b.Text(value.Get("@ugly").Raw)
	default:
		if strings.ContainsAny(value.Raw, ".eE") {
			b.Float(value.Num, false)
		} else if n, err := strconv.ParseInt(value.Raw, 10, 64); err == nil {
			b.Int(n)
		} else {
			b.Text(value.Raw) // a float would lose its digits
		}
	}
	return nil
}
