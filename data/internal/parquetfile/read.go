// Package parquetfile reads and writes a table as Parquet. It is not public API.
package parquetfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync/atomic"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/internal/task"
)

// A reader is what the columns of one file share.
type reader struct {
	rows   int
	room   atomic.Int64 // the bytes that are left for text
	caller *task.Context
	halves []bool // which leaves are Float16, which the library's types do not tell
}

// Read reads a file whose cells take at most limit bytes. Errors name it.
func Read(path string, limit int64) (*column.Table, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	var t *column.Table
	if err = guard(func() error { t, err = read(f, limit); return err }); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// guard turns the panics with which the library meets some damage into errors.
func guard(f func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the file is damaged: %v", r)
		}
	}()
	return f()
}

func open(f *os.File) (*parquet.File, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, errors.New("it is a folder; name one of the Parquet files in it")
	}
	head := make([]byte, 24)
	n, _ := f.ReadAt(head, 0) // a short file fails the test too
	if head = head[:n]; !strings.HasPrefix(string(head), "PAR") {
		return nil, fmt.Errorf("it is not a Parquet file: it starts with %q", head)
	}
	var file *parquet.File
	if err = checkFooter(f, info.Size()); err == nil {
		file, err = parquet.OpenFile(f, info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	}
	if err != nil {
		return nil, fmt.Errorf("the file is cut short or damaged: %w", err)
	}
	return file, nil
}

// checkFooter walks the metadata and keeps none of it. The library makes room for as long a
// list as a damaged file claims, and running out of memory is fatal.
func checkFooter(f *os.File, size int64) error {
	var tail [8]byte
	if _, err := f.ReadAt(tail[:], size-8); err != nil || string(tail[4:]) != "PAR1" {
		return nil //nolint:nilerr // the library says what is wrong
	}
	n := min(int64(binary.LittleEndian.Uint32(tail[:])), size-8)
	footer := bufio.NewReader(io.NewSectionReader(f, size-8-n, n))
	return thrift.NewDecoder(new(thrift.CompactProtocol).NewReader(footer)).Decode(&struct{}{})
}

func read(f *os.File, limit int64) (*column.Table, error) {
	file, err := open(f)
	if err != nil {
		return nil, err
	}
	t := &column.Table{Rows: int(file.NumRows())}
	leaves := findLeaves(file.Root(), t)
	if t.Rows < 0 || t.Rows > column.MaxRows || int64(t.Rows) > limit/8/int64(max(1, len(leaves))) {
		return nil, fmt.Errorf("the table is too large: it has %d rows of %d columns, and the limit is %d cells", t.Rows, len(leaves), limit/8)
	}
	r := &reader{rows: t.Rows, caller: task.Current()}
	r.room.Store(limit)
	for _, element := range file.Metadata().Schema {
		if _, half := element.LogicalType.Value.(*format.Float16Type); element.Type.Valid {
			r.halves = append(r.halves, half)
		}
	}
	t.Columns = make([]*column.Column, len(leaves))
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, leaf := range leaves {
		workers.Go(func() error {
			err := guard(func() error {
				values, err := r.values(leaf)
				t.Columns[i] = column.New(t.Rows, values)
				return err
			})
			if err != nil {
				return fmt.Errorf("column %q: %w", t.Names[i], err)
			}
			return nil
		})
	}
	if err = workers.Wait(); errors.Is(err, errStopped) {
		r.caller.Exit()
	}
	return t, err
}

// findLeaves names the columns that have one value for each row, and notes the others.
func findLeaves(node *parquet.Column, t *column.Table) (leaves []*parquet.Column) {
	for _, c := range node.Columns() {
		name := strings.Join(c.Path(), ".")
		switch {
		case c.Repeated() || len(c.Columns()) == 1 && c.Columns()[0].Repeated():
			t.Notes = append(t.Notes, fmt.Sprintf("column %q holds lists or maps, and was left out", name))
		case c.Leaf():
			leaves, t.Names = append(leaves, c), append(t.Names, name)
		default:
			leaves = append(leaves, findLeaves(c, t)...)
		}
	}
	return leaves
}

var errStopped = errors.New("interrupted")

// collect converts each value of a column, and gives null to the rows that have none. It
// converts a value that the file holds in a dictionary just once. absent is nil if no row is.
func collect[T any](r *reader, c *parquet.Column, null T, convert func(parquet.Value) T) (all []T, absent []bool, err error) {
	pages := c.Pages()
	defer pages.Close()
	all = make([]T, 0, r.rows)
	var known parquet.Dictionary
	var entries []T
	for {
		page, err := pages.ReadPage()
		switch {
		case errors.Is(err, io.EOF) && len(all) == r.rows:
			return all, absent, nil
		case errors.Is(err, io.EOF) || err == nil && int64(len(all))+page.NumValues() > int64(r.rows):
			return nil, nil, fmt.Errorf("the file is damaged: the column does not have %d rows", r.rows)
		case err != nil:
			return nil, nil, fmt.Errorf("the file is damaged or not supported: %w", err)
		case r.caller.Stopped():
			return nil, nil, errStopped
		case r.room.Load() < 0:
			return nil, nil, errors.New("the table is too large: its text does not fit in memory")
		}
		start := len(all)
		if d := page.Dictionary(); d == nil {
			all, err = appendValues(all, page, convert)
		} else {
			if d != known {
				known = d
				entries, err = appendValues(entries[:0], d.Page(), convert)
			}
			data := page.Data()
			for _, index := range data.Int32()[:page.NumValues()-page.NumNulls()] {
				all = append(all, entries[index])
			}
		}
		if err != nil {
			return nil, nil, err
		}
		if page.NumNulls() > 0 {
			if absent == nil {
				absent = make([]bool, r.rows)
			}
			all = spread(all, start, absent, null, page.DefinitionLevels(), byte(c.MaxDefinitionLevel()))
		}
		parquet.Release(page)
	}
}

// appendValues appends the values of a page that are not null.
func appendValues[T any](all []T, page parquet.Page, convert func(parquet.Value) T) ([]T, error) {
	var buffer [256]parquet.Value
	for values := page.Values(); ; {
		n, err := values.ReadValues(buffer[:])
		for _, v := range buffer[:n] {
			if !v.IsNull() {
				all = append(all, convert(v))
			}
		}
		if errors.Is(err, io.EOF) || n == 0 && err == nil {
			return all, nil
		} else if err != nil {
			return nil, err
		}
	}
}

// spread moves the values from start on to their rows, which are those of the full level.
func spread[T any](all []T, start int, absent []bool, null T, levels []byte, full byte) []T {
	next := len(all) - 1
	all = all[:start+len(levels)]
	for i := len(levels) - 1; i >= 0; i-- {
		if absent[start+i] = levels[i] != full; absent[start+i] {
			all[start+i] = null
		} else {
			all[start+i], next = all[next], next-1
		}
	}
	return all
}
