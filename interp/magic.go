package interp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/tensor"
)

// A magic is a command of the kernel. A line magic has run, and a cell magic has
// wrap, which gets the rest of the cell.
type magic struct {
	name, arguments, help string
	run                   func(e *execution, p part, argument string) error
	wrap                  func(e *execution, rest func() error) error
}

func magics() []magic {
	return []magic{
		{name: "%who", help: "list the variables, and the tensors that they hold", run: (*execution).who},
		{name: "%mem", help: "show live, peak and cached memory, by device and by cell", run: (*execution).mem},
		{name: "%drop", arguments: "NAME...", help: "forget names, and release what only they held", run: (*execution).drop},
		{name: "%reset", help: "stop all goroutines, forget everything and release all memory", run: (*execution).resetMagic},
		{name: "%device", arguments: "[NAME]", help: "show or set where new tensors are made: cpu, cuda, cuda:1, metal", run: (*execution).device},
		{name: "%%time", help: "time the cell", wrap: (*execution).time},
		{name: "%timeit", arguments: "CODE", help: "time an expression or a statement over many runs", run: (*execution).timeit},
		{name: "%%profile", help: "show the cell's time, calls and bytes by tensor operation", wrap: (*execution).profile},
		{name: "%load", arguments: "FILE.go", help: "run a file as a cell", run: (*execution).load},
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
		return m, "", fmt.Errorf("there is no magic %s: %%help lists them", name)
	case argument != "" && m.arguments == "":
		return m, "", fmt.Errorf("%s takes no argument", name)
	case argument == "" && m.arguments != "" && m.arguments[0] != '[':
		return m, "", fmt.Errorf("%s needs an argument: %[1]s %s", name, m.arguments)
	}
	return m, argument, nil
}

func (e *execution) runLineMagic(p part) error {
	if command, ok := strings.CutPrefix(p.text, "!"); ok {
		return e.shell(command)
	}
	m, argument, err := parseMagic(p.text)
	if err != nil {
		return err
	}
	return m.run(e, p, argument)
}

func (e *execution) runCellMagic(p part, rest []part) error {
	m, _, err := parseMagic(p.text)
	if err != nil {
		return err
	}
	return m.wrap(e, func() error { return e.runParts(rest) })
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
	e.printTable(append(rows, "!COMMAND\trun a shell command"))
	return nil
}

func (e *execution) device(_ part, name string) error {
	if name != "" {
		return tensor.Use(name)
	}
	e.print(lifetime.DefaultDevice() + "\n")
	return nil
}

// unquote returns an argument without the quotes that a user may put around it.
func unquote(argument string) string {
	if n := len(argument); n >= 2 && argument[0] == argument[n-1] && strings.ContainsAny(argument[:1], "\"'`") {
		return argument[1 : n-1]
	}
	return argument
}

func expandPath(argument string) string {
	path := unquote(argument)
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return filepath.Join(home, path[1:])
	}
	return path
}

func (e *execution) load(_ part, argument string) error {
	path := expandPath(argument)
	if info, err := os.Stat(path); err == nil && (info.Size() > check.MaxCellBytes || !info.Mode().IsRegular()) {
		return fmt.Errorf("%%load: %s is not a file of at most %d bytes", path, check.MaxCellBytes)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%%load: %w", err)
	}
	source := check.NewSource(e.cell.Number, e.cell.ID, strings.TrimPrefix(string(text), "\ufeff"))
	source.Run = e.job
	return e.runCode(source)
}

func (e *execution) env(_ part, argument string) error {
	if argument == "" {
		lines := slices.Sorted(slices.Values(os.Environ()))
		for i, line := range lines { // a notebook is saved with its output, and shared
			name, _, _ := strings.Cut(line, "=")
			if slices.ContainsFunc([]string{"KEY", "TOKEN", "SECRET", "PASSWORD"}, func(word string) bool { return strings.Contains(strings.ToUpper(name), word) }) {
				lines[i] = name + "=<hidden>"
			}
		}
		e.print(strings.Join(lines, "\n") + "\n")
		return nil
	}
	if i := strings.IndexAny(argument, "= "); i >= 0 {
		value := strings.TrimPrefix(strings.TrimSpace(argument[i:]), "=")
		return os.Setenv(argument[:i], unquote(strings.TrimSpace(value)))
	}
	value, ok := os.LookupEnv(argument)
	if !ok {
		return errors.New("%env: " + argument + " is not set")
	}
	e.print(value + "\n")
	return nil
}

func (e *execution) cd(_ part, argument string) error {
	if argument != "" {
		if err := os.Chdir(expandPath(argument)); err != nil {
			return fmt.Errorf("%%cd: %w", err)
		}
	}
	dir, err := os.Getwd()
	e.print(dir + "\n")
	return err
}
