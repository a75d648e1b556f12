package export

import (
	"cmp"
	"fmt"
	"go/format"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// finish puts the file together, checks it and formats it.
func (x *exporter) finish() (*Result, error) {
	if err := x.checkMethods(); err != nil {
		return nil, err
	}
	x.placeVariables()
	n := x.newNamer()
	variables, main := x.variables(), x.main()
	draft := n.fill(strings.Join(slices.Concat(variables, x.declarations(n), []string{main}), "\n\n"))
	polished, err := polish(n, draft)
	if err != nil {
		return nil, err
	}
	text, _ := n.file(n.fill(polished))
	if _, _, err = x.typeCheck(text, nil); err != nil {
		return nil, err
	}
	for _, path := range x.imported {
		if !n.used[path] && x.Package == "" { // the notebook has run its init
			x.blank = append(x.blank, path)
		}
	}
	r := &Result{Package: cmp.Or(x.Package, "main"), Imports: slices.Concat(slices.Sorted(maps.Keys(n.used)), x.blank)}
	if err := x.addPackages(r); err != nil {
		return nil, err
	}
	text, _ = n.file(n.fill(polished)) // with the paths of the copies
	r.Source, err = format.Source([]byte(text))
	r.Warnings = x.warning
	return r, err
}

// checkMethods refuses the one kind of redeclaration that a program has no way to express.
func (x *exporter) checkMethods() error {
	type key struct {
		owner *entity
		name  string
	}
	seen := map[key]*entity{}
	for _, b := range x.bodies {
		e := b.owners[0]
		owner, _, isMethod := strings.Cut(e.name, ".")
		if k := (key{b.bound[owner], e.name}); isMethod && cmp.Or(seen[k], e) != e {
			return fmt.Errorf("%s: the method %s has another signature or generic code than it had when the cells above used its type; "+
				"a program can have only one, so remove the other", b.def.where, e.name)
		} else if isMethod {
			seen[k] = e
		}
	}
	return nil
}

// placeVariables makes global what cannot be a local of main.
func (x *exporter) placeVariables() {
	for _, l := range x.lines {
		for _, t := range l.targets {
			// Go forgets a local after its last use, which a sweep would show.
			if t.first && (len(t.cells) > 1 && l.cell.isFunction() || x.sweeps()) {
				t.global = true
			}
		}
	}
}

func (x *exporter) sweeps() bool { return x.measures && x.Package == "" }

// variables returns the declarations of the global variables. One with a literal value takes
// that along.
func (x *exporter) variables() []string {
	var specs []string
	for _, l := range x.lines {
		for _, t := range l.targets {
			switch {
			case t.entity == nil || !t.first || !t.global:
			case len(l.targets) == 1 && !l.cell.enclosed && (l.literal || l.text == ""):
				spec := t.mark() + " " + t.typeText
				if !l.typed && l.text != "" {
					spec = t.mark()
				}
				if l.text != "" {
					spec += " = " + l.text
				}
				specs, l.skipped = append(specs, strings.TrimLeft(l.around(spec), "\n")), true
			default:
				specs = append(specs, t.mark()+" "+t.typeText)
			}
		}
	}
	switch {
	case len(specs) == 0:
		return nil
	case len(specs) == 1 && !strings.HasPrefix(specs[0], "/"):
		return []string{"var " + specs[0]}
	}
	return []string{"var (\n" + strings.Join(specs, "\n") + "\n)"}
}

// declarations returns the types, constants and functions, in the notebook's order.
func (x *exporter) declarations(n *namer) (list []string) {
	for _, b := range slices.SortedStableFunc(slices.Values(x.bodies), func(a, b *body) int { return a.def.order - b.def.order }) {
		e, text := b.owners[0], b.def.text
		if len(e.bodies) > 1 && b == e.bodies[0] {
			text = x.dispatcher(n, e) + "\n\n" + text
		}
		text = fill(text, markSelf, func(string) string { return n.ofBody(b) })
		list = append(list, bind(text, func(name string) *entity { return b.bound[name] }))
	}
	return list
}

// dispatcher declares a function of several bodies.
func (x *exporter) dispatcher(n *namer, e *entity) string {
	sig := e.bodies[0].def.signature
	text := fmt.Sprintf("// %s holds the version of %s that the notebook has reached.\nvar %[1]s func(%[3]s) %s",
		e.final, e.name, strings.Trim(sig.receiver+", "+strings.Join(sig.parameters, ", "), ", "), sig.results)
	if e.kind != method {
		return text
	}
	receiver := n.unused("r")
	parameters, arguments := []string{}, []string{receiver}
	for i, t := range sig.parameters {
		name := n.unused(fmt.Sprint("p", i+1))
		parameters = append(parameters, name+" "+t)
		if strings.HasPrefix(t, "...") {
			name += "..."
		}
		arguments = append(arguments, name)
	}
	call := e.final + "(" + strings.Join(arguments, ", ") + ")"
	if sig.results != "" {
		call = "return " + call
	}
	_, name, _ := strings.Cut(e.name, ".")
	return fmt.Sprintf("%s\n\nfunc (%s %s) %s(%s) %s { %s }", text, receiver, sig.receiver, name, strings.Join(parameters, ", "), sig.results, call)
}

// main returns the function that holds the statements, with a paragraph for each cell.
func (x *exporter) main() string {
	var paragraphs []string
	for lines := x.lines; len(lines) > 0; {
		c, end := lines[0].cell, 1
		for end < len(lines) && lines[end].cell == c {
			end++
		}
		paragraphs, lines = append(paragraphs, x.paragraph(c, lines[:end])...), lines[end:]
	}
	text := strings.Join(paragraphs, "\n\n")
	if flush := "\n" + mark(markAdded, module+"/display") + ".Flush()"; x.Package == "" && x.draws && !strings.HasSuffix(text, flush) {
		text += flush // a function may have added to a curve
	}
	if x.Package == "" {
		return "func main() {\n" + text + "\n}"
	} else if text != "" {
		return "func init() {\n" + text + "\n}"
	}
	return ""
}

func (x *exporter) paragraph(c *cell, lines []*line) []string {
	var before, code []string
	for _, l := range lines {
		text := l.text
		switch b := l.installs; {
		case l.skipped || b != nil && len(b.owners[0].bodies) == 1:
			continue
		case b != nil && b.def.kind == method:
			text = b.owners[0].mark() + " = (" + bind(b.def.signature.receiver, func(name string) *entity { return b.bound[name] }) + ")." + x.bodyNames[b]
		case b != nil:
			text = b.owners[0].mark() + " = " + x.bodyNames[b]
		case l.targets != nil:
			text = l.declaration()
		}
		if text = strings.TrimRight(l.around(l.label+text), "\n"); l.statement < 0 && code == nil {
			before = append(before, text)
		} else if text != "" {
			code = append(code, text)
		}
	}
	text := strings.Trim(strings.Join(code, "\n"), "\n")
	text = fill(text, markHelper, func(name string) string {
		switch {
		case name != "fail":
			return mark(markHelper, name)
		case c.isFunction() || x.Package != "":
			return "panic"
		}
		return mark(markAdded, "log") + ".Fatal"
	})
	switch {
	case text == "":
	case c.raises:
		text = mark(markHelper, "attempt") + "(func() {\n" + text + "\n})"
	case c.enclosed:
		text = "func() {\n" + text + "\n}()"
	}
	runs := x.Package == "" && slices.ContainsFunc(lines, func(l *line) bool { return l.statement >= 0 && !l.skipped })
	if runs && c.draws {
		text += "\n" + mark(markAdded, module+"/display") + ".Flush()"
	}
	if runs && x.sweeps() {
		text += "\n" + mark(markAdded, module+"/tensor") + ".Sweep()"
	}
	if text = strings.TrimSpace(strings.Join(append(before, text), "\n")); text == "" {
		return nil
	}
	return []string{text}
}

// A namer chooses the program's names.
type namer struct {
	*exporter
	taken   map[string]bool
	imports map[string]string // by path
	used    map[string]bool   // the paths that the text uses
	helpers map[string]string // those in use
}

// newNamer names the packages that the notebook uses first, since Go gives their names to the
// whole file, and then the entities. Of several with one name, the first keeps it.
func (x *exporter) newNamer() *namer {
	n := &namer{x, maps.Clone(x.builtins), map[string]string{}, map[string]bool{}, map[string]string{}}
	for _, name := range []string{"main", "init", "nil", "panic", "recover", "any", "error", "string", "len", "byte", "rune", "bool"} {
		n.taken[name] = true
	}
	for _, path := range slices.Sorted(maps.Keys(x.packages)) {
		n.imports[path] = n.take(x.packages[path])
	}
	live := slices.DeleteFunc(slices.Clone(x.entities), func(e *entity) bool { return len(e.bodies)+e.declarations == 0 && !e.global })
	if x.Package != "" { // what users import is the last
		slices.Reverse(live)
	}
	x.bodyNames = map[*body]string{}
	for _, e := range live {
		owner, name, isMethod := strings.Cut(e.name, ".")
		switch {
		case isMethod && len(e.bodies) > 1:
			e.final = n.take(n.unused(lowerFirst(owner) + strings.ToUpper(name[:1]) + name[1:]))
		case !isMethod:
			name = e.name
			e.final = n.take(cmp.Or(map[string]string{"main": n.unused("run"), "init": n.unused("setUp")}[name], name))
		}
		for i, b := range e.bodies {
			switch {
			case len(e.bodies) > 1:
				x.bodyNames[b] = n.take(n.unused(fmt.Sprint(lowerFirst(name), "V", i+1)))
			case isMethod:
				x.bodyNames[b] = name
			default:
				x.bodyNames[b] = e.final
			}
		}
	}
	return n
}

func lowerFirst(name string) string {
	runes := []rune(name)
	return string(unicode.ToLower(runes[0])) + string(runes[1:])
}

func (n *namer) ofBody(b *body) string { return n.bodyNames[b] }

// unused returns the name, with a number if the notebook or the program has it anywhere.
func (n *namer) unused(name string) string {
	for i, base := 2, name; n.words[name] || n.taken[name]; i++ {
		name = base + strconv.Itoa(i)
	}
	return name
}

func (n *namer) take(name string) string {
	if n.taken[name] {
		name = n.unused(name)
	}
	n.taken[name] = true
	return name
}

// importAdded returns a name for a package that no declaration of the notebook hides.
func (n *namer) importAdded(path string) string {
	if name := n.imports[path]; name == "" || n.declared[name] {
		if name = n.checker.PackageName(path); n.declared[name] || n.taken[name] {
			name = n.unused(name + "pkg")
		}
		n.imports[path] = n.take(name)
	}
	return n.imports[path]
}

// fill replaces every mark but those of packages, whose names may yet change.
func (n *namer) fill(text string) string {
	text = fill(text, markEntity, func(index string) string {
		i, _ := strconv.Atoi(index)
		return cmp.Or(n.entities[i].final, n.entities[i].name)
	})
	return fill(text, markHelper, func(name string) string {
		if n.helpers[name] == "" && (n.taken[name] || n.declared[name] && name != "must") {
			n.helpers[name] = n.take(n.unused(name))
		} else if n.helpers[name] == "" {
			n.helpers[name] = n.take(name)
		}
		return n.helpers[name]
	})
}

// file returns a whole file with the code, and for each offset in it that the code gave, the
// offset in the code.
func (n *namer) file(code string) (text string, origin func(offset int) int) {
	for _, h := range helpers {
		if name := n.helpers[h.name]; name != "" {
			code += "\n\n" + fill(h.text, markSelf, func(string) string { return name })
		}
	}
	for _, path := range marked(code, markAdded) {
		n.importAdded(path)
	}
	clear(n.used)
	var b strings.Builder
	var starts, origins []int
	from := 0
	for i, piece := range strings.Split(code, "\x00") {
		starts, origins = append(starts, b.Len()), append(origins, from)
		if from += len(piece); i%2 == 1 {
			from += 2
			n.used[piece[1:]] = true
			if n.imports[piece[1:]] == "" { // of a dot import
				n.importAdded(piece[1:])
			}
			piece = n.imports[piece[1:]]
		}
		b.WriteString(piece)
	}
	header := n.header()
	return header + b.String() + "\n", func(offset int) int {
		i, exact := slices.BinarySearch(starts, offset-len(header))
		if !exact {
			i--
		}
		return origins[i] + offset - len(header) - starts[i]
	}
}

func (n *namer) header() string {
	var standard, others []string
	add := func(name, importPath string) {
		written, fromSource := cmp.Or(n.copied[importPath], importPath), n.checker.Package(importPath) != nil
		spec := strconv.Quote(written)
		if name != n.checker.PackageName(importPath) || fromSource && name != path.Base(written) {
			spec = name + " " + spec
		}
		if first, _, _ := strings.Cut(importPath, "/"); strings.Contains(first, ".") || fromSource {
			others = append(others, spec)
		} else {
			standard = append(standard, spec)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(n.used)) {
		add(n.imports[path], path)
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(n.blank))) {
		add("_", path)
	}
	about := comment("This program was exported from " + n.Name + " by gradbook.")
	if n.Package != "" {
		about = comment("Package " + n.Package + " was exported from " + n.Name + " by gradbook.")
	}
	if n.about != "" {
		about += "//\n" + n.about
	}
	imports := strings.TrimSpace(strings.Join(standard, "\n") + "\n\n" + strings.Join(others, "\n"))
	if imports != "" {
		imports = "import (\n" + imports + "\n)\n\n"
	}
	return about + "package " + cmp.Or(n.Package, "main") + "\n\n" + imports
}
