package data

import (
	"github.com/gradbook/gradbook/data/internal/column"
	"github.com/gradbook/gradbook/data/internal/csvfile"
	"github.com/gradbook/gradbook/internal/format/tensorfile"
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
	names, columns := make([]string, len(file.Columns)), make([]*column.Column, len(file.Columns))
	for i, c := range file.Columns {
		names[i], columns[i] = c.Name, file.Cells(i)
	}
	return newTable(file.Len(), names, columns, file.Notes), nil
}
