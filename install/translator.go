package install

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

//go:embed papermill/gradbook_papermill.py
var translator string

const (
	translatorModule = "gradbook_papermill"
	translatorInfo   = translatorModule + "-1.dist-info"
)

// writeTranslator installs the translator in a folder of Python's path, as pip
// would. The entry point is what makes papermill import it.
func writeTranslator(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, translatorInfo), 0o755); err != nil {
		return err
	}
	files := [][2]string{
		{translatorModule + ".py", translator},
		{translatorInfo + "/METADATA", "Metadata-Version: 2.1\nName: " + translatorModule + "\nVersion: 1\n"},
		{translatorInfo + "/entry_points.txt", "[papermill.engine]\ngradbook = " + translatorModule + ":GradbookEngine\n"},
		{translatorInfo + "/RECORD", ""},
	}
	for _, f := range files {
		files[len(files)-1][1] += f[0] + ",,\n"
	}
	for _, f := range files {
		if err := os.WriteFile(filepath.Join(dir, f[0]), []byte(f[1]), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// translatorFiles lists what writeTranslator and Python's imports leave in a folder.
func translatorFiles(dir string) []string {
	paths := []string{filepath.Join(dir, translatorModule+".py"), filepath.Join(dir, translatorInfo)}
	cache := filepath.Join(dir, "__pycache__")
	entries, _ := os.ReadDir(cache)
	var compiled []string
	for _, e := range entries {
		if ours, _ := filepath.Match(translatorModule+".*.pyc", e.Name()); ours {
			compiled = append(compiled, filepath.Join(cache, e.Name()))
		}
	}
	if len(compiled) > 0 && len(compiled) == len(entries) {
		return append(paths, cache)
	}
	return append(paths, compiled...)
}

// translatorDir is the kernel's own copy of the translator, for PYTHONPATH.
func (k *Kernel) translatorDir() string { return filepath.Join(k.Dir, "python") }

// shareTranslator gives the translator to papermill, if that is installed: in the
// prefix if there is one, and else on PATH.
func (k *Kernel) shareTranslator(ctx context.Context, prefix string, log io.Writer) error {
	var py *python
	if prefix != "" {
		py = firstPython(ctx, pythonsIn(prefix)...)
	} else {
		py = pythonOf(ctx, "papermill")
	}
	byHand := func(why any) {
		fmt.Fprintf(log, "for papermill -p, set PYTHONPATH=%s (%v)\n", k.translatorDir(), why)
	}
	if py == nil || py.Versions["papermill"] == "" {
		if findScript("papermill") != "" {
			byHand("the papermill on PATH belongs to another Python")
		}
		return nil
	}
	if err := writeTranslator(py.SitePackages); err != nil {
		byHand(err)
		return nil
	}
	fmt.Fprintf(log, "installed the Go translator for papermill in %s\n", py.SitePackages)
	if !slices.Contains(k.Translators, py.SitePackages) {
		k.Translators = append(k.Translators, py.SitePackages)
	}
	return k.writeJSON()
}
