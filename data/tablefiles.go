package data

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/gradbook/gradbook/data/internal/csvfile"
	"github.com/gradbook/gradbook/data/internal/jsonfile"
	"github.com/gradbook/gradbook/data/internal/parquetfile"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

// ReadCSV reads a table, plain or compressed with gzip, bzip2 or zip. It works out the
// encoding, the separator, the decimal mark and whether there is a header, and passes
// over comments, titles, empty rows and a row of totals. [Table.Notes] and the preview
// tell what it left out. Where a file is ambiguous or damaged, the error names the line.
//
// It takes [Separator], [Decimal], [Header], [NoHeader], [SkipLines], [Missing],
// [KeepEmptyRows] and [Encoding].
func ReadCSV(path string, opts ...Option) (*Table, error) {
	s := settle("ReadCSV", opts, "Separator", "Decimal", "Header", "NoHeader", "SkipLines", "Missing", "KeepEmptyRows", "Encoding")
	s.csv.Limit = tensorfile.HeapLimit() / 4 // the offsets of short cells take more than their text
	file, err := csvfile.Read(path, s.csv)
	if err != nil {
		return nil, err
	}
	return newTable(file.Table()), nil
}

// ReadJSON reads an array of objects, or JSON Lines, plain or compressed as for [ReadCSV].
// Each key is a column, which is missing where a record lacks it or has null. The keys of an
// object within a record give columns such as "size.width", and an array stays JSON text.
func ReadJSON(path string) (*Table, error) {
	file, err := jsonfile.Read(path, tensorfile.HeapLimit()/8)
	if err != nil {
		return nil, err
	}
	return newTable(file), nil
}

// ReadParquet reads a Parquet file. The fields of a struct give columns such as
// "size.width". Columns of lists or maps are left out, as [Table.Notes] tells.
func ReadParquet(path string) (*Table, error) {
	file, err := parquetfile.Read(path, tensorfile.HeapLimit())
	if err != nil {
		return nil, err
	}
	return newTable(file), nil
}

// Save writes the table in the format that the name ends in: .csv, .tsv or .parquet. A
// failed or interrupted Save leaves the old file as it was.
//
// In CSV, text that a spreadsheet would compute, such as =1+1, gets an apostrophe before
// it, which [ReadCSV] removes again.
func (t *Table) Save(path string) error {
	columns := t.views("Save", nil)
	write, known := map[string]func(io.Writer) error{
		".csv":     func(w io.Writer) error { return csvfile.Write(w, columns, ',') },
		".tsv":     func(w io.Writer) error { return csvfile.Write(w, columns, '\t') },
		".parquet": func(w io.Writer) error { return parquetfile.Write(w, columns) },
	}[strings.ToLower(filepath.Ext(path))]
	var err error
	switch {
	case !known:
		err = errors.New("the name must end in .csv, .tsv or .parquet")
	case len(columns) == 0:
		err = errors.New("the table has no columns")
	case len(t.exact()) < len(columns):
		err = errors.New("the table has a column twice")
	default:
		err = atomicfile.Write(path, write)
	}
	if err != nil {
		return fmt.Errorf("cannot save %s: %w", path, err)
	}
	return nil
}
