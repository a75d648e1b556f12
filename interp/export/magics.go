package export

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/interp/check"
)

func (x *exporter) addParts(parts []interp.Part) error {
	for i, p := range parts {
		var err error
		if !p.Magic {
			err = x.addCode(p.Line, p.Text)
		} else if p.Text == "%%time" {
			return x.timed(func() error { return x.addParts(parts[i+1:]) })
		} else {
			err = x.addMagic(p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addText adds a statement that the export has written.
func (x *exporter) addText(text string) {
	l := x.newLine(setting{})
	l.text = text
	x.add(l)
}

func (x *exporter) addCall(path, call string) {
	x.addText("if err := " + mark(markAdded, path) + "." + call + "; err != nil {\n" + mark(markHelper, "fail") + "(err)\n}")
}

func (x *exporter) timed(add func() error) error {
	start := x.newEntity("start", variable, "", nil)
	l := x.newLine(setting{})
	l.text, start.typeText = mark(markAdded, "time")+".Now()", mark(markAdded, "time")+".Time"
	l.addTarget(start, x.cell)
	x.add(l)
	err := add()
	x.addText(mark(markAdded, module+"/tensor") + ".Sync()")
	x.addText(fmt.Sprintf(`%s.Println("Wall time:", %s.Since(%s))`, mark(markAdded, "fmt"), mark(markAdded, "time"), start.mark()))
	return err
}

func (x *exporter) addMagic(p interp.Part) error {
	name := strings.Fields(p.Text)[0]
	argument := strings.TrimSpace(p.Text[len(name):])
	variable, value, sets := "", "", false
	if i := strings.IndexAny(argument, "= "); i >= 0 {
		variable, value, sets = argument[:i], strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(argument[i:]), "=")), true
	}
	switch {
	case argument == "":
	case name == "%time":
		return x.timed(func() error { return x.addCode(p.Line, argument) })
	case name == "%load" || name == "%run":
		return x.load(p, unquote(argument))
	case name == "%get":
		return x.get(p, strings.Fields(argument))
	case name == "%drop":
		x.drop(strings.Fields(strings.ReplaceAll(argument, ",", " ")))
		return nil
	case name == "%device":
		x.addCall(module+"/tensor", "Use("+strconv.Quote(argument)+")")
		return nil
	case name == "%env" && sets:
		x.addCall("os", fmt.Sprintf("Setenv(%q, %q)", variable, unquote(value)))
		return nil
	case name == "%cd" && !strings.HasPrefix(unquote(argument), "~"):
		if x.addCall("os", fmt.Sprintf("Chdir(%q)", unquote(argument))); filepath.IsAbs(unquote(argument)) {
			x.Dir = ""
		}
		x.Dir = filepath.Join(x.Dir, unquote(argument))
		return nil
	}
	if x.Package != "" && name != "%reset" { // a library has no use for what it does
		return nil
	}
	return fmt.Errorf("cell %d, line %d: %.40s has no equivalent in a program; remove it, or tag the cell skip-export", x.cell.number, p.Line+1, p.Text)
}

func unquote(argument string) string {
	if n := len(argument); n >= 2 && argument[0] == argument[n-1] && strings.ContainsAny(argument[:1], "\"'`") {
		return argument[1 : n-1]
	}
	return argument
}

// load puts a file in the place of its magic.
func (x *exporter) load(p interp.Part, name string) error {
	path := name
	if !filepath.IsAbs(path) {
		path = filepath.Join(x.Dir, path)
	}
	var text []byte
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > check.MaxCellBytes || x.loads == interp.MaxLoads) {
		err = fmt.Errorf("it is no file, is larger than %d bytes, or loads itself", check.MaxCellBytes)
	} else if err == nil {
		text, err = os.ReadFile(path)
	}
	if err == nil {
		x.loads++
		defer func() { x.loads-- }()
		err = x.addScript(string(text))
	}
	if err != nil {
		return fmt.Errorf("cell %d, line %d: in %s: %v", x.cell.number, p.Line+1, name, err) //nolint:errorlint // its excerpt is of another text
	}
	return nil
}

func (x *exporter) addScript(text string) error {
	return x.addParts(interp.Parts(x.checker, strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"), true))
}

// drop lets go of what variables hold, and forgets names.
func (x *exporter) drop(names []string) {
	for _, name := range names {
		if e := x.current[name]; e != nil && e.kind == variable {
			x.addText(e.mark() + " = " + e.zero())
			e.cells[x.cell] = true
		} else if e != nil {
			x.replace(name, nil)
		}
		x.checker.Refresh(x.checker.Drop(name, name+" was dropped"))
	}
}
