// Gen writes the files that make compiled packages importable from cells: a Go
// file that registers their symbols, and an archive of their type data and doc
// comments. It is not public API.
//
//	gen [-name NAME] [-o DIR] [-custom] [-docs=false] PATTERN...
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	name := flag.String("name", "custom", "the stem of the files' names")
	dir := flag.String("o", ".", "the folder to write to")
	custom := flag.Bool("custom", false, "write files of package main, for a custom build")
	docs := flag.Bool("docs", true, "embed doc comments")
	flag.Parse()
	if err := generate(*name, *dir, *custom, *docs, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func generate(name, dir string, custom, docs bool, patterns []string) error {
	pkgs, err := load(patterns)
	if err != nil {
		return err
	}
	data, err := archive(pkgs, docs)
	if err != nil {
		return err
	}
	code, err := table(pkgs, name, custom)
	if err != nil {
		return err
	}
	stem := filepath.Join(dir, name+"_gen")
	return errors.Join(os.WriteFile(stem+".zip", data, 0o644), os.WriteFile(stem+".go", code, 0o644))
}

// load returns the packages that match and that a cell could import, in order.
func load(patterns []string) ([]*packages.Package, error) {
	config := &packages.Config{
		Mode: packages.NeedName | packages.NeedFiles | packages.NeedTypes,
		Env:  append(os.Environ(), "CGO_ENABLED=0"),
	}
	pkgs, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, err
	}
	pkgs = slices.DeleteFunc(pkgs, func(p *packages.Package) bool {
		return p.Name == "main" || len(p.Errors) == 0 && len(p.GoFiles) == 0 || leftOut(p.PkgPath)
	})
	// A pattern may match a package that does not build here. One asked for by name must.
	for _, p := range pkgs {
		if len(p.Errors) > 0 && !slices.ContainsFunc(patterns, func(s string) bool { return strings.HasSuffix(s, "...") }) {
			return nil, fmt.Errorf("%s: %w", p.ID, p.Errors[0])
		} else if len(p.Errors) > 0 {
			fmt.Fprintf(os.Stderr, "gen: leaving out %s: %v\n", p.ID, p.Errors[0])
		}
	}
	pkgs = slices.DeleteFunc(pkgs, func(p *packages.Package) bool { return len(p.Errors) > 0 })
	if len(pkgs) == 0 {
		return nil, fmt.Errorf("no importable package matches %s", strings.Join(patterns, " "))
	}
	slices.SortFunc(pkgs, func(a, b *packages.Package) int { return strings.Compare(a.PkgPath, b.PkgPath) })
	return pkgs, nil
}

// leftOut reports whether cells must do without the compiled package.
func leftOut(path string) bool {
	if parts := strings.Split(path, "/"); slices.Contains(parts, "internal") || parts[0] == "vendor" {
		return true
	}
	switch path {
	case "cmp", "maps", "slices": // interpreted from source
	case "unique", "weak", "structs", "embed", "unsafe": // served by the compiler, or wholly generic
	case "syscall", "log/syslog", "plugin", "runtime/cgo", "runtime/race", "runtime/coverage": // differ by platform or build
	case "expvar", "net/http/pprof", "time/tzdata": // importing them changes the whole process
	case "testing/synctest", "testing/cryptotest": // need a running go test
	default:
		return false
	}
	return true
}
