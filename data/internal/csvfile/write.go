package csvfile

import (
	"io"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/data/internal/column"
)

// Write writes a header and the rows. A missing value is an empty cell, but NA in a row that
// would be empty, since readers leave those out.
func Write(w io.Writer, columns []*column.View, separator byte) error {
	var line []byte
	for row := -1; row < columns[0].N; row++ {
		column.Poll(row)
		line = line[:0]
		for _, c := range columns {
			if row < 0 {
				line = appendText(line, c.Name)
			} else if text := c.Plain(row); c.Kind() == column.Text {
				line = appendText(line, text)
			} else {
				line = append(line, text...)
			}
			line = append(line, separator)
		}
		if len(line) == len(columns) {
			line = append([]byte("NA"), line...)
		}
		line[len(line)-1] = '\n'
		if _, err := w.Write(line); err != nil {
			return err
		}
	}
	return nil
}

// appendText quotes whatever some reader might take for a separator or a comment.
func appendText(line []byte, s string) []byte {
	switch {
	case isFormula(s):
		s = "'" + s
	case !strings.ContainsAny(s, "\",;|\t\r\n") && !strings.HasPrefix(s, "#") && strings.TrimSpace(s) == s:
		return append(line, s...)
	}
	return append(append(append(line, '"'), strings.ReplaceAll(s, `"`, `""`)...), '"')
}

// isFormula reports whether a spreadsheet might compute a text, had it no apostrophes before
// it. Such a text is written in quotes with one apostrophe more, which reading removes.
func isFormula(s string) bool {
	bare := strings.TrimLeft(s, "' \t\r\n")
	if bare == "" || !strings.ContainsRune("=+-@", rune(bare[0])) {
		return false
	}
	_, err := strconv.ParseFloat(bare, 64)
	return err != nil || strings.ContainsAny(bare, "xXnN_")
}
