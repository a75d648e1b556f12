package locate

import (
	"errors"
	"fmt"
	"go/build"
	"go/version"
	"os"
	"path/filepath"
	"strings"
)

// MaxBytes bounds the Go files of one package.
const MaxBytes = 8 << 20

// Contents is what a package's folder holds.
type Contents struct {
	Files    []File
	Language string // such as "go1.21"
	// Native is what it has for the compiler alone, or "". It may do without.
	Native string
}

// A File is a Go file that belongs to the package on this platform.
type File struct{ Name, Text string }

// pureTags are the build tags by which packages offer a form without unsafe or assembly.
var pureTags = []string{"purego", "noasm", "safe", "nounsafe"}

// Read returns a package's files, without its tests.
func Read(p Place) (c Contents, err error) {
	if c.Language = "go" + p.GoVersion; p.GoVersion == "" || version.Compare(c.Language, latestGo()) > 0 {
		c.Language = latestGo()
	}
	entries, err := os.ReadDir(p.Dir)
	if err != nil {
		return c, err
	}
	pure := build.Default
	pure.CgoEnabled, pure.BuildTags = false, pureTags
	size := int64(0)
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(p.Dir, entry.Name())
		info, err := os.Stat(path)
		if kind := filepath.Ext(name); kind != ".go" && kind != ".s" || strings.HasSuffix(name, "_test.go") || err != nil || !info.Mode().IsRegular() {
			continue
		}
		matches, err := pure.MatchFile(p.Dir, name)
		switch {
		case !matches && err == nil: // a file that cannot be judged is parsed, for the line of its error
			continue
		case filepath.Ext(name) == ".s":
			c.Native = "assembly"
			continue
		}
		if size += info.Size(); size > MaxBytes {
			return c, fmt.Errorf("%s has more than %d MiB of Go: compile it in with %s", p.Label, MaxBytes>>20, p.Install())
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return c, err
		}
		c.Files = append(c.Files, File{name, strings.TrimPrefix(string(text), "\ufeff")})
	}
	if c.Files == nil {
		return c, ErrEmpty
	}
	return c, nil
}

// ErrEmpty is the error for a folder that holds no package.
var ErrEmpty = errors.New("it has no Go file for this platform")

// UsesCgo reports whether a package has files that only a build with cgo takes.
func UsesCgo(p Place) bool {
	native := build.Default
	native.CgoEnabled = true
	pkg, _ := native.ImportDir(p.Dir, 0) // what it has read before an error will do
	return pkg != nil && len(pkg.CgoFiles) > 0
}
