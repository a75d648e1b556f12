package interp

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/kernel"
)

// goOnly returns the code with its magics blanked, and the magic line that holds the
// cursor, if any, up to the cursor. The code of %time and %timeit counts as Go.
func (s *Session) goOnly(code string, cursor int) (blanked, magic string) {
	lines := strings.SplitAfter(code, "\n")
	at := strings.Count(code[:cursor], "\n")
	before := code[strings.LastIndexByte(code[:cursor], '\n')+1 : cursor]
	blank := func(line, width int) { lines[line] = strings.Repeat(" ", width) + lines[line][width:] }
	whole := func(line int) int { return len(strings.TrimRight(lines[line], "\n")) }
	for i, line := range lines {
		if strings.TrimSpace(line) == "%%" {
			blank(i, whole(i))
		}
	}
	for _, p := range s.parts(code) {
		if !p.magic {
			continue
		}
		if _, asks := subject(p.text); asks {
			lines[p.line] = strings.ReplaceAll(lines[p.line], "?", " ")
			continue
		}
		name, _, hasCode := strings.Cut(p.text, " ")
		width := whole(p.line)
		if hasCode = hasCode && (name == "%time" || name == "%timeit"); hasCode {
			width = strings.Index(lines[p.line], name) + len(name) + 1
		}
		if p.line == at && (len(before) < width || !hasCode) {
			magic = strings.TrimLeft(before, " \t")
		}
		blank(p.line, width)
		for i := p.line + 1; i < len(lines) && p.body != "" && !strings.HasSuffix(p.text, ".go"); i++ {
			if blank(i, whole(i)); i == at {
				magic = "! " + before
			}
		}
	}
	if strings.TrimSpace(before) == "%%" {
		magic = "%%"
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
	if text, quote, ok := check.OpenString(code[:cursor]); ok && len(candidates) == 0 {
		c.Start, c.Items = cursor-len(text), completeInString(text, quote)
		return c
	}
	c.Start = start
	for _, candidate := range candidates {
		c.Items = append(c.Items, kernel.Completion(candidate))
	}
	return c
}

func (s *Session) completeMagic(line, word string) (items []kernel.Completion) {
	offer := func(text, kind, signature string) {
		if check.HasPrefixFold(text, word) || kind == "magic" && check.HasPrefixFold(text, "%"+word) {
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
	case slices.Contains([]string{"%cd", "%load", "%run", "%%writefile"}, name) || name[0] == '!':
		return completePath(word, expandPath)
	}
	return items
}

// completePath lists the files that begin as a path does. A folder ends in a slash.
func completePath(path string, expand func(string) string) (items []kernel.Completion) {
	const most = 1000
	dir, prefix := filepath.Split(path)
	entries, _ := os.ReadDir(expand(dir + ".")) // a folder that cannot be read offers nothing
	for _, entry := range entries {
		name := entry.Name()
		if !check.HasPrefixFold(name, prefix) || name[0] == '.' && prefix == "" || len(items) == most {
			continue
		}
		if info, err := os.Stat(expand(dir + name)); err == nil && info.IsDir() {
			name += "/"
		}
		items = append(items, kernel.Completion{Text: dir + name, Kind: "path"})
	}
	return items
}

// completeInString is completePath for the text of a string literal.
func completeInString(text string, quote byte) []kernel.Completion {
	path, err := strconv.Unquote(string(quote) + text + string(quote))
	if err != nil {
		return nil
	}
	items := completePath(path, filepath.Clean)
	for i := 0; i < len(items) && quote == '"'; i++ {
		quoted := strconv.Quote(items[i].Text)
		items[i].Text = quoted[1 : len(quoted)-1]
	}
	return items
}

// Inspect describes the name at the cursor, or the function whose call it is in.
func (s *Session) Inspect(code string, cursor int) (help output.Bundle, found bool) {
	cursor = min(max(cursor, 0), len(code))
	blanked, magic := s.goOnly(code, cursor)
	if magic != "" {
		if magic[0] != '%' {
			return help, false
		}
		m, ok := findMagic(strings.Fields(code[strings.LastIndexByte(code[:cursor], '\n')+1:])[0])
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
