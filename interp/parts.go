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
	body  string // the rest of the cell, after a magic for which that is not Go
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
		end, text := min(offset+len(line)+1, len(code)), strings.TrimSpace(line)
		switch {
		case !s.isMagic(text, code[:offset]) || !check.IsBetweenStatements(code[start:offset]):
			current.text = code[start:end]
		case text == "%%": // it does nothing, and so does not split the cell either
			code = code[:offset] + strings.Replace(code[offset:], "%%", "  ", 1)
		case takesText(text):
			flush()
			return append(parts, part{number, text, true, code[end:]})
		default:
			flush()
			parts = append(parts, part{line: number, text: text, magic: true})
			start, current = end, part{line: number + 1}
		}
		offset = end
	}
	flush()
	return parts
}

// takesText reports whether a line is a cell magic whose cell is not Go.
func takesText(line string) bool {
	m, _ := findMagic(strings.Fields(line)[0])
	return strings.HasPrefix(line, "%%") && m.wrap == nil && !strings.HasSuffix(line, "?")
}

var (
	negation = regexp.MustCompile(`^!+([\pL_][\pL\pN_]*)?([.(])?`)
	question = regexp.MustCompile(`^(?:\?\??\s*([%\pL\pN_.()\[\]]*)|([%\pL_][%\pL\pN_.()\[\]]*)\s*\?\??)$`)
)

// subject returns what a line such as x? or ?x asks about.
func subject(line string) (name string, asks bool) {
	if !strings.Contains(line, "?") {
		return "", false
	}
	m := question.FindStringSubmatch(line)
	if m == nil {
		return "", false
	}
	return m[1] + m[2], true
}

// isMagic reports whether a line is a magic, a question or a command, and not Go such
// as !done.
func (s *Session) isMagic(line, before string) bool {
	if !strings.HasPrefix(line, "!") {
		_, asks := subject(line)
		return asks || strings.HasPrefix(line, "%")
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
		if !p.magic {
			if err := e.runCode(e.source(p.line, p.text)); err != nil {
				return err
			}
		} else if last, err := e.runMagic(p, parts[i+1:]); last || err != nil {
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

// argumentSource returns the code that ends a magic's line, at its own column.
func (e *execution) argumentSource(p part, code string) *check.Source {
	line := strings.Split(e.cell.Code, "\n")[p.line]
	return e.source(p.line, strings.Repeat(" ", strings.LastIndex(line, code))+code)
}
