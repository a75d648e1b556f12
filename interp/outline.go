package interp

import (
	"strings"

	"github.com/gradbook/gradbook/interp/check"
)

// A Part is a magic line of a cell, or Go that is compiled as a whole.
type Part struct {
	Line  int // where it begins, from 0
	Text  string
	Magic bool
}

// Parts splits a cell or a script as a session with the notebook's declarations would.
func Parts(nb *check.Notebook, code string, script bool) (parts []Part) {
	for _, p := range (&Session{notebook: nb}).split(code, script) {
		parts = append(parts, Part{p.line, p.text, p.magic})
	}
	return parts
}

// split cuts code at its magics, and a script also where it shows that a cell has ended.
func (s *Session) split(code string, script bool) (parts []part) {
	for _, p := range s.parts(code) {
		if script && !p.magic {
			whole, from := p.text, 0
			for _, cut := range check.Cuts(whole) {
				parts = append(parts, part{line: p.line, text: whole[from:cut]})
				p.line, p.text, from = p.line+strings.Count(whole[from:cut], "\n"), whole[cut:], cut
			}
		}
		parts = append(parts, p)
	}
	return parts
}
