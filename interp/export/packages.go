package export

import (
	"context"
	"errors"
	"fmt"
	"go/types"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/semver"

	"github.com/gradbook/gradbook/interp"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/internal/locate"
	"github.com/gradbook/gradbook/interp/symbols"
)

// sources is what the export knows of the packages that a notebook runs from source. Those in
// the user's folders are copied. Those of other modules are required as they are.
type sources struct {
	imported []string            // by cells
	copied   map[string]string   // the path of each copy, once it has one
	unkept   map[string][]string // the places in a required package where a cell would keep
	tensors  bool                // the cells or the packages deal in tensors
}

func (x *exporter) working() (locate.Place, error) {
	dir, err := filepath.Abs(x.Dir)
	return locate.Place{Dir: dir, Root: dir}, err
}

// loadPackages checks the packages that some code imports from source.
func (x *exporter) loadPackages(code *check.Source) error {
	load, paths, err := x.checker.ImportsFrom(context.Background(), code, x.working)
	if err != nil {
		return err
	}
	for _, p := range load.New {
		x.tensors = x.tensors || slices.ContainsFunc(slices.Collect(maps.Values(p.Imports())), hasTensors)
	}
	if x.imported = append(x.imported, paths...); load.New != nil {
		x.checker.Refresh(x.checker.Adopt(load))
	}
	return nil
}

func (x *exporter) importTypes(path string) (*types.Package, error) {
	if p := x.checker.Package(path); p != nil {
		return p.Types, nil
	}
	return symbols.Mentioned(path)
}

// get makes sure that a %get has run. An export leaves the notebook's go.mod alone.
func (x *exporter) get(p interp.Part, modules []string) error {
	here, err := x.working()
	if err != nil {
		return err
	}
	where := fmt.Sprintf("cell %d, line %d", x.cell.number, p.Line+1)
	for _, m := range modules {
		name, wanted, _ := strings.Cut(unquote(m), "@")
		switch version, err := locate.Version(here.Dir, name); {
		case err != nil:
			return fmt.Errorf("%s: %w", where, err)
		case version == "" && wanted != "none":
			return fmt.Errorf("%s: the notebook's go.mod does not have %s; run this %%get, and then export", where, name)
		case wanted != "" && wanted == semver.Canonical(wanted) && wanted != semver.Canonical(version):
			x.warn("%s: the program gets %s %s, as the notebook's go.mod says, and not %s", where, name, version, wanted)
		}
	}
	return nil
}

// addPackages copies or requires all that a result imports from source.
func (x *exporter) addPackages(r *Result) error {
	var reached []*check.Package
	for i := 0; i < len(r.Imports); i++ {
		if p := x.checker.Package(r.Imports[i]); p != nil && !slices.Contains(reached, p) {
			reached, r.Imports = append(reached, p), append(r.Imports, slices.Sorted(maps.Values(p.Imports()))...)
		}
	}
	x.copied, r.Copies = map[string]string{}, map[string][]byte{}
	taken := map[string]bool{x.Module: true, "vendor": true, "testdata": true} // go build names its output as the module
	for _, p := range reached {
		if p.Import == "" {
			x.copied[p.Path] = path.Join(x.Module, folderFor(p, taken))
		}
	}
	for _, p := range reached {
		var err error
		if p.Import == "" {
			err = x.copyPackage(p, r.Copies)
		} else {
			err = x.require(p, r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var plainName = regexp.MustCompile(`^[a-z]\w*$`)

// folderFor names the folder of a copy. All lie side by side, since a notebook may import
// from above its own folder, and from any that is called internal.
func folderFor(p *check.Package, taken map[string]bool) string {
	name := strings.ToLower(p.Types.Name())
	if !plainName.MatchString(name) {
		name = "pkg"
	}
	return fresh(name, taken)
}

// fresh takes a name, with a number if it is taken.
func fresh(name string, taken map[string]bool) string {
	for i, base := 2, name; taken[name]; i++ {
		name = base + strconv.Itoa(i)
	}
	taken[name] = true
	return name
}

func (x *exporter) require(p *check.Package, r *Result) error {
	if slices.ContainsFunc(slices.Collect(maps.Values(p.Imports())), hasTensors) && x.stores(p.Path) {
		x.warn("package %s cannot be given Keep, so a Scope may release the tensors that it stores at %s", p.Path, strings.Join(x.unkept[p.Path], ", "))
	}
	if slices.ContainsFunc(r.Requires, func(m modfile.Replace) bool { return m.Old.Path == p.Module.Path }) {
		return nil
	}
	r.Requires = append(r.Requires, modfile.Replace{Old: p.Module, New: p.Source})
	sums, err := os.ReadFile(filepath.Join(p.Root, "go.sum"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for line := range strings.Lines(string(sums)) {
		if !strings.Contains(string(r.Sums), line) {
			r.Sums = append(r.Sums, strings.TrimSpace(line)+"\n"...)
		}
	}
	return nil
}

// stores reports whether a package is a required one that keeps something when it runs from
// source, itself or through another.
func (x *exporter) stores(path string) bool {
	p := x.checker.Package(path)
	if p == nil || p.Import == "" {
		return false
	}
	if places, known := x.unkept[path]; known {
		return places != nil
	}
	var places []string
	files, err := x.reread(p)
	if err != nil {
		places = []string{p.Label}
	}
	for i, f := range files {
		f.stores = func(other string) bool { return other != path && x.stores(other) }
		for _, decl := range f.file.Decls {
			f.mend(decl, false, true)
		}
		for _, e := range f.edits {
			places = append(places, fmt.Sprintf("%s/%s:%d", p.Label, p.Contents().Files[i].Name, symbols.FileSet.PositionFor(e.at, false).Line))
		}
	}
	if x.unkept == nil {
		x.unkept = map[string][]string{}
	}
	x.unkept[path] = slices.Compact(places)
	return places != nil
}
