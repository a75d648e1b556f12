package interp

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/kernel"
)

// goOnly returns the code with its magics blanked, and the magic line that holds the
// cursor, if any, up to the cursor. The code of %timeit counts as Go.
func (s *Session) goOnly(code string, cursor int) (blanked, magic string) {
	lines := strings.SplitAfter(code, "\n")
	at := strings.Count(code[:cursor], "\n")
	for _, p := range s.parts(code) {
		if !p.magic {
			continue
		}
		width := len(strings.TrimRight(lines[p.line], "\n"))
		if strings.HasPrefix(p.text, "%timeit ") {
			width = strings.Index(lines[p.line], "%") + len("%timeit ")
		}
		if before := code[strings.LastIndexByte(code[:cursor], '\n')+1 : cursor]; p.line == at && (len(before) < width || !strings.HasPrefix(p.text, "%timeit ")) {
			magic = strings.TrimLeft(before, " \t")
		}
		lines[p.line] = strings.Repeat(" ", width) + lines[p.line][width:]
	}
	return strings.Join(lines, ""), magic
}

// Complete lists what could stand at the cursor.
func (s *Session) Complete(code string, cursor int) (c kernel.Completions) {
	cursor = min(max(cursor, 0), len(code))
	c = kernel.Completions{Start: cursor, End: cursor}
	code, magic := s.goOnly(code, cursor)
	s.mu.Lock()
	defer s.mu.Unlock()
	defer catchOwnFault(new(error)) // no completion is the whole harm
	if magic != "" {
		word := magic[strings.LastIndexAny(magic, " \t")+1:]
		c.Start, c.Items = cursor-len(word), s.completeMagic(magic, word)
		return c
	}
	start, candidates := s.notebook.Complete(code, cursor)
	c.Start = start
	for _, candidate := range candidates {
		c.Items = append(c.Items, kernel.Completion(candidate))
	}
	return c
}

func (s *Session) completeMagic(line, word string) (items []kernel.Completion) {
	offer := func(text, kind, signature string) {
		if strings.HasPrefix(text, word) || kind == "magic" && strings.HasPrefix(text, "%"+word) {
			items = append(items, kernel.Completion{Text: text, Kind: kind, Signature: signature})
		}
	}
	switch name := strings.Fields(line)[0]; {
	case word == line:
		for _, m := range magics() {
			offer(m.name, "magic", m.help)
		}
	case name == "%drop":
		for _, d := range s.notebook.Variables() {
			offer(d.Names[0], "variable", d.TypeText())
		}
	case name == "%device":
		for _, device := range []string{"cpu", "cuda", "metal"} {
			offer(device, "keyword", "")
		}
	case name == "%cd" || name == "%load" || name[0] == '!':
		dir, _ := filepath.Split(word)
		entries, _ := os.ReadDir(expandPath(dir + ".")) // a folder that cannot be read offers nothing
		for _, entry := range entries {
			offer(dir+entry.Name(), "path", "")
		}
	}
	return items
}

// Inspect describes the name at the cursor, or the function whose call it is in.
func (s *Session) Inspect(code string, cursor int) (help output.Bundle, found bool) {
	cursor = min(max(cursor, 0), len(code))
	blanked, magic := s.goOnly(code, cursor)
	if magic != "" {
		m, ok := findMagic(strings.Fields(code[cursor-len(magic):])[0])
		return output.Text(strings.TrimSpace(m.name+" "+m.arguments) + "\n\n" + m.help), ok
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer catchOwnFault(new(error))
	about, ok := s.notebook.Inspect(blanked, cursor)
	text := about.Signature
	if about.Variable != nil {
		if list, bytes := s.holdings(about.Variable); len(list) > 0 {
			text += "\n" + describeHoldings(list) + ", " + lifetime.Size(bytes)
		}
	}
	return output.Text(strings.TrimSpace(text + "\n\n" + about.Doc)), ok
}

// IsComplete tells a console whether to run the code or to ask for another line.
func (s *Session) IsComplete(code string) (status, indent string) {
	if parts := s.parts(code); len(parts) > 0 && parts[0].magic && strings.HasPrefix(parts[0].text, "%%") && !strings.HasSuffix(code, "\n") {
		return "incomplete", "" // a blank line ends a cell magic
	}
	code, _ = s.goOnly(code, 0)
	status, depth := check.Completeness(code)
	return status, strings.Repeat("    ", depth)
}
