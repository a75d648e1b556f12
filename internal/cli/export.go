package cli

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/gradbook/gradbook/install"
	"github.com/gradbook/gradbook/interp/export"
	"github.com/gradbook/gradbook/interp/symbols"
	"github.com/gradbook/gradbook/kernel/headless"
)

func (p *Program) export(args []string) error {
	var dir, library string
	files, err := parse(args, 1, func(f *flag.FlagSet) {
		f.Func("o", "", pathFlag(&dir))
		f.Func("output", "", pathFlag(&dir))
		f.StringVar(&library, "package", "", "")
	})
	if err != nil {
		return err
	}
	if len(files) == 0 || dir == "" {
		return usageError{errors.New("it needs a notebook, and a folder after -o")}
	}
	nb, err := headless.Read(files[0])
	if err != nil {
		return exit{statusUsage, err}
	}
	if k := install.Substitute(cmp.Or(nb.Kernel, install.DefaultName), false); k != nil && !hasCUDA {
		fmt.Fprintf(p.Stderr, "using the custom kernel in %s\n", k.Dir) // it knows the packages that the cells import
		return p.become(append([]string{k.Binary(), "export"}, args...))
	}
	name := install.ModuleName(cmp.Or(library, filepath.Base(dir)))
	if symbols.Has(name) { // a module called image would clash with the standard package
		name = "my-" + name
	}
	request := export.Notebook{Name: filepath.Base(files[0]), Dir: filepath.Dir(files[0]), Package: library, Module: name}
	for _, c := range nb.Cells() {
		request.Cells = append(request.Cells, export.Cell{Code: c.Code, Script: nb.Script, Source: c.Source, Tags: c.Tags})
	}
	result, err := export.Source(request)
	if err != nil {
		return fmt.Errorf("%s: %w", files[0], err)
	}
	return p.writeModule(dir, name, result)
}

func (p *Program) writeModule(dir, name string, result *export.Result) error {
	ctx, stop := interruptible()
	defer stop()
	code := map[string][]byte{result.File(): result.Source}
	maps.Copy(code, result.Copies)
	files, note, err := install.Module(ctx, name, install.Contents{Files: code, Imports: result.Imports, Requires: result.Requires, Sums: result.Sums})
	if err != nil {
		return err
	}
	maps.Copy(files, code)
	notes, err := export.Write(dir, files)
	if err != nil {
		return exit{statusUsage, err}
	}
	for _, warning := range append(append(result.Warnings, notes...), note) {
		if warning != "" {
			fmt.Fprintln(p.Stderr, "warning:", warning)
		}
	}
	fmt.Fprintln(p.Stderr, "wrote", filepath.Join(dir, result.File()))
	return nil
}
