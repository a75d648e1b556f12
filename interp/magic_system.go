package interp

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/interp/check"
)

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

// MaxLoads is how deep files may load each other.
const MaxLoads = 16

func (e *execution) load(p part, argument string) error {
	name, path := strings.Fields(p.text)[0], expandPath(argument)
	if kind := filepath.Ext(path); kind == ".ipynb" || kind == ".py" {
		return fmt.Errorf("%s takes a Go file: to run %s in a process of its own, write !%s %[2]s", name, path, map[string]string{".ipynb": "gradbook run", ".py": "python"}[kind])
	}
	if info, err := os.Stat(path); err == nil && (info.Size() > check.MaxCellBytes || !info.Mode().IsRegular()) {
		return fmt.Errorf("%s: %s is not a file of at most %d bytes", name, path, check.MaxCellBytes)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if e.loads == MaxLoads {
		return fmt.Errorf("%s: %s is within %d other files; does it load itself?", name, path, MaxLoads)
	}
	// Errors quote the lines of the cell, which are now the file's.
	defer func(code string) { e.cell.Code, e.loads = code, e.loads-1 }(e.cell.Code)
	e.cell.Code, e.loads = strings.TrimPrefix(string(text), "\ufeff"), e.loads+1
	return e.runParts(e.split(e.cell.Code, true))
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

func (e *execution) writeFile(p part, argument string) error {
	mode, verb := os.O_TRUNC, "Wrote"
	if flag, rest, _ := strings.Cut(argument, " "); flag == "-a" || flag == "--append" {
		mode, verb, argument = os.O_APPEND, "Added to", strings.TrimSpace(rest)
	}
	path, text := expandPath(argument), p.body
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if err := writeText(path, text, mode); err != nil {
		return fmt.Errorf("%%%%writefile: %w", err)
	}
	e.print(verb + " " + path + "\n")
	return nil
}

func writeText(path, text string, mode int) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
