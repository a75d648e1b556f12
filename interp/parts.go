package interp

import (
	"go/parser"
	"regexp"
	"strings"

	"github.com/gradbook/gradbook/interp/check"
)

// A part is a magic line of a cell, or the Go between two of them.
type part struct {
	line  int // where it begins, from 0
	text  string
	magic bool
}

// parts splits a cell at its magics, which stand on lines of their own between
// statements.
func (s *Session) parts(code string) (parts []part) {
	var current part
	flush := func() {
		if strings.TrimSpace(current.text) != "" {
			parts = append(parts, current)
		}
	}
	start, number := 0, 0
	for offset := 0; offset < len(code); number++ {
		line, _, _ := strings.Cut(code[offset:], "\n")
		end := min(offset+len(line)+1, len(code))
		if text := strings.TrimSpace(line); s.isMagic(text, code[:offset]) && check.IsBetweenStatements(code[start:offset]) {
			flush()
			parts = append(parts, part{number, text, true})
			start, current = end, part{line: number + 1}
		} else {
			current.text = code[start:end]
		}
		offset = end
	}
	flush()
	return parts
}

var negation = regexp.MustCompile(`^!+([\pL_][\pL\pN_]*)?([.(])?`)

// isMagic reports whether a line is a magic or a command, and not Go such as !done.
func (s *Session) isMagic(line, before string) bool {
	if !strings.HasPrefix(line, "!") {
		return strings.HasPrefix(line, "%")
	}
	if _, err := parser.ParseExpr(line); err != nil {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m := negation.FindStringSubmatch(line)
	return m[2] == "" && s.notebook.Lookup(m[1]) == nil && m[1] != "true" && m[1] != "false" && !check.Declares(before, m[1])
}

func (e *execution) runParts(parts []part) error {
	for i, p := range parts {
		if e.job.Heed(); e.job.Cause() != nil {
			return errInterrupted
		}
		if e.result != nil { // a value that a magic follows
			e.job.Sink.Display("", *e.result)
			e.result = nil
		}
		var err error
		switch {
		case !p.magic:
			err = e.runCode(e.source(p.line, p.text))
		case strings.HasPrefix(p.text, "%%"):
			return e.runCellMagic(p, parts[i+1:])
		default:
			err = e.runLineMagic(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// source returns code that stands at a line of the cell.
func (e *execution) source(line int, code string) *check.Source {
	source := check.NewSource(e.cell.Number, e.cell.ID, strings.Repeat("\n", line)+code)
	source.Lines, source.Run = strings.Split(e.cell.Code, "\n"), e.job
	return source
}
