package interp

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/tensor"
)

// A magic is a command of the kernel. It has wrap if the rest of the cell is Go that
// it runs, and otherwise run.
type magic struct {
	name, arguments, help string
	run                   func(e *execution, p part, argument string) error
	wrap                  func(e *execution, rest []part) error
}

func magics() []magic {
	return []magic{
		{name: "%who", help: "list the variables, and the tensors that they hold", run: (*execution).who},
		{name: "%mem", help: "show live, peak and cached memory, by device and by cell", run: (*execution).mem},
		{name: "%drop", arguments: "NAME...", help: "forget names, and release what only they held", run: (*execution).drop},
		{name: "%reset", help: "stop all goroutines, forget everything and release all memory", run: (*execution).resetMagic},
		{name: "%device", arguments: "[NAME]", help: "show or set where new tensors are made: cpu, cuda, cuda:1, metal", run: (*execution).device},
		{name: "%time", arguments: "CODE", help: "run a statement, and time it", run: (*execution).timeLine},
		{name: "%%time", help: "time the cell", wrap: (*execution).time},
		{name: "%timeit", arguments: "CODE", help: "time an expression or a statement over many runs", run: (*execution).timeit},
		{name: "%%timeit", help: "time the cell over many runs", wrap: (*execution).timeitCell},
		{name: "%%profile", help: "show the cell's time, calls and bytes by tensor operation", wrap: (*execution).profile},
		{name: "%get", arguments: "MODULE[@VERSION]...", help: "fetch modules with the go command, so that cells can import them", run: (*execution).get},
		{name: "%run", arguments: "FILE.go", help: "run a file as a cell", run: (*execution).load},
		{name: "%load", arguments: "FILE.go", help: "run a file as a cell, as %run does", run: (*execution).load},
		{name: "%%writefile", arguments: "[-a] FILE", help: "write the cell to a file, or with -a add it", run: (*execution).writeFile},
		{name: "%%bash", help: "run the cell with bash", run: (*execution).script},
		{name: "%%sh", help: "run the cell with sh", run: (*execution).script},
		{name: "%env", arguments: "[NAME[=VALUE]]", help: "show or set environment variables", run: (*execution).env},
		{name: "%cd", arguments: "[DIR]", help: "show or change the working folder", run: (*execution).cd},
		{name: "%help", help: "list the magics", run: (*execution).help},
	}
}

func findMagic(name string) (magic, bool) {
	all := magics()
	if i := slices.IndexFunc(all, func(m magic) bool { return m.name == name }); i >= 0 {
		return all[i], true
	}
	return magic{}, false
}

func parseMagic(line string) (m magic, argument string, err error) {
	name := strings.Fields(line)[0]
	m, ok := findMagic(name)
	switch argument = strings.TrimSpace(line[len(name):]); {
	case !ok:
		for _, other := range []string{"%" + name, name[1:]} {
			if _, ok := findMagic(other); ok {
				return m, "", fmt.Errorf("there is no magic %s: write %s", name, other)
			}
		}
		return m, "", fmt.Errorf("there is no magic %s: %s", name, cmp.Or(insteadOf(name), "%help lists them"))
	case name == "%reset" && argument == "-f": // IPython would ask otherwise
	case argument != "" && m.arguments == "":
		return m, "", fmt.Errorf("%s takes no argument", name)
	case argument == "" && m.arguments != "" && !strings.HasSuffix(m.arguments, "]"):
		if _, ok := findMagic("%" + name); ok {
			return m, "", fmt.Errorf("%s needs an argument: %[1]s %s; for the whole cell, write %%%[1]s", name, m.arguments)
		}
		return m, "", fmt.Errorf("%s needs an argument: %[1]s %s", name, m.arguments)
	}
	return m, argument, nil
}

// runMagic reports whether the magic has run the rest of the cell too.
func (e *execution) runMagic(p part, rest []part) (last bool, err error) {
	if command, ok := strings.CutPrefix(p.text, "!"); ok {
		return false, e.shell(command)
	}
	if name, asks := subject(p.text); asks {
		return false, e.explain(name)
	}
	m, argument, err := parseMagic(p.text)
	switch {
	case err != nil:
		return false, err
	case m.wrap != nil:
		return true, m.wrap(e, rest)
	}
	return false, m.run(e, p, argument)
}

// explain prints what Shift-Tab would show for a name.
func (e *execution) explain(name string) error {
	if name == "" {
		return e.help(part{}, "")
	}
	name = strings.TrimSuffix(name, "()")
	help, found := e.Inspect(name, len(name))
	if !found {
		return fmt.Errorf("there is no help for %s: nothing has that name", name)
	}
	e.print(help.Data["text/plain"] + "\n")
	return nil
}

// printTable prints rows of tab-separated cells in columns.
func (e *execution) printTable(rows []string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(w, strings.Join(rows, "\n"))
	w.Flush()
	for line := range strings.Lines(text.String()) {
		e.print(strings.TrimRight(line, " \n") + "\n")
	}
}

func (e *execution) help(part, string) error {
	var rows []string
	for _, m := range magics() {
		rows = append(rows, m.name+" "+m.arguments+"\t"+m.help)
	}
	e.printTable(append(rows, "NAME?\tshow the signature and the doc comment", "!COMMAND\trun a shell command"))
	return nil
}

func (e *execution) device(_ part, name string) error {
	if name != "" {
		return tensor.Use(name)
	}
	e.print(lifetime.DefaultDevice() + "\n")
	return nil
}
