package locate

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"go/build"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
)

// providers returns the modules that could have a package, the longest path first. The
// main module has no version.
func (m *goMod) providers(importPath string) (list []module.Version) {
	if m == nil {
		return nil
	}
	if m.Module != nil {
		list = append(list, module.Version{Path: m.Module.Mod.Path})
	}
	for _, r := range m.Require {
		list = append(list, r.Mod)
	}
	slices.SortStableFunc(list, func(a, b module.Version) int { return len(b.Path) - len(a.Path) })
	return slices.DeleteFunc(list, func(v module.Version) bool { return !strings.HasPrefix(importPath+"/", v.Path+"/") })
}

// Version returns the version in which the go.mod at or above a folder requires the module
// of a package, or "".
func Version(dir, importPath string) (string, error) {
	m, err := new(Finder).moduleOf(dir)
	if list := m.providers(importPath); len(list) > 0 {
		return list[0].Version, nil
	}
	return "", err
}

// required returns the place of a package in a module that go.mod requires. The rest is
// what follows the module's path in the package's.
func (m *goMod) required(ctx context.Context, v module.Version, rest string) (p Place, err error) {
	p = Place{Path: v.Path + rest, Import: v.Path + rest, Root: m.dir}
	source := v
	for _, r := range m.Replace {
		if r.Old == v || r.Old == (module.Version{Path: v.Path}) && source == v {
			source = r.New
		}
	}
	if source.Version == "" && !filepath.IsAbs(source.Path) {
		source.Path = filepath.Join(m.dir, source.Path)
	}
	p.Module, p.Source = v, source
	var top string
	switch vendored := filepath.Join(m.dir, "vendor", v.Path); {
	case source.Version == "":
		top = source.Path
	case isDir(vendored):
		p.Dir, p.GoVersion = filepath.Join(vendored, rest), vendoredVersion(m.dir, v.Path)
		p.Label = label(p.Dir)
		return p, nil
	default:
		if top, err = download(ctx, m.dir, source); err != nil {
			return p, err
		}
		p.Fixed, p.Label = true, source.String()+rest
	}
	p.Dir, p.GoVersion = filepath.Join(top, rest), oldestGo
	p.Label = cmp.Or(p.Label, label(p.Dir))
	if text, err := os.ReadFile(filepath.Join(top, "go.mod")); err == nil {
		if own, err := modfile.ParseLax("go.mod", text, nil); err == nil && own.Go != nil {
			p.GoVersion = own.Go.Version
		}
	}
	return p, nil
}

// oldestGo is the language of a module that names none.
const oldestGo = "1.16"

// vendoredVersion returns the language version that vendor/modules.txt gives a module.
func vendoredVersion(root, path string) string {
	text, _ := os.ReadFile(filepath.Join(root, "vendor", "modules.txt"))
	_, entry, _ := strings.Cut("\n"+string(text), "\n# "+path+" ")
	entry, _, _ = strings.Cut(entry, "\n# ")
	if _, version, ok := strings.Cut(entry, " go "); ok && strings.TrimSpace(version) != "" {
		return strings.Fields(version)[0]
	}
	return oldestGo
}

// downloaded remembers what the go command has said, which knows of more settings than
// the environment shows.
var downloaded = map[module.Version]string{}

// download returns the folder of a module in Go's cache.
func download(ctx context.Context, root string, v module.Version) (string, error) {
	path, err1 := module.EscapePath(v.Path)
	version, err2 := module.EscapeVersion(v.Version)
	if err := errors.Join(err1, err2); err != nil {
		return "", err
	}
	first, _, _ := strings.Cut(cmp.Or(os.Getenv("GOPATH"), build.Default.GOPATH), string(os.PathListSeparator))
	cache := cmp.Or(os.Getenv("GOMODCACHE"), filepath.Join(first, "pkg", "mod"))
	_, err := os.Stat(filepath.Join(cache, "cache", "download", path, "@v", version+".partial"))
	if dir := filepath.Join(cache, path+"@"+version); isDir(dir) && err != nil {
		return dir, nil
	}
	if isDir(downloaded[v]) {
		return downloaded[v], nil
	}
	var answer, messages bytes.Buffer
	err = goCommand(ctx, root, &answer, &messages, "mod", "download", "-json", "--", v.String())
	var result struct{ Dir, Error string }
	if json.Unmarshal(answer.Bytes(), &result) != nil || result.Dir == "" {
		return "", fmt.Errorf("cannot download %s: %s", v, cmp.Or(result.Error, strings.TrimSpace(messages.String()), fmt.Sprint(err)))
	}
	downloaded[v] = result.Dir
	return result.Dir, nil
}

// Get adds modules to the go.mod at or above the working folder, and makes one if there
// is none. The go command's messages go to log.
func Get(ctx context.Context, modules []string, log io.Writer) error {
	here, err := Working()
	if err != nil {
		return err
	}
	m, err := new(Finder).moduleOf(here.Dir)
	if err != nil {
		return err
	}
	get := func() error { return goCommand(ctx, here.Dir, log, log, append([]string{"get", "--"}, modules...)...) }
	if m != nil {
		return get()
	}
	if err := os.WriteFile("go.mod", []byte("module notebook\n\ngo "+strings.TrimPrefix(latestGo(), "go")+"\n"), 0o666); err != nil {
		return err
	}
	if err := get(); err != nil {
		return errors.Join(err, os.Remove("go.mod"))
	}
	_, err = fmt.Fprintf(log, "The versions are in %s, which is new. Keep it and go.sum with the notebook.\n", filepath.Join(here.Dir, "go.mod"))
	return err
}

// latestGo returns the language that cells are in, such as "go1.26".
func latestGo() string { return build.Default.ReleaseTags[len(build.Default.ReleaseTags)-1] }

func goCommand(ctx context.Context, dir string, stdout, stderr io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, stdout, stderr, 250*time.Millisecond
	cmd.Env = append(os.Environ(), "GOWORK=off") // Find reads go.mod alone
	err := cmd.Run()
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("fetching a module needs the go command, which is not on the PATH: see https://go.dev/dl")
	}
	return err
}
