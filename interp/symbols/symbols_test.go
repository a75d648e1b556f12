package symbols

import (
	"go/types"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	gopackages "golang.org/x/tools/go/packages"

	"github.com/gradbook/gradbook/interp/symbols/comments"
)

// api lists a package's exported names with their types.
func api(pkg *types.Package) (lines []string) {
	for _, name := range pkg.Scope().Names() {
		obj := pkg.Scope().Lookup(name)
		if !obj.Exported() {
			continue
		}
		named, isType := obj.Type().(*types.Named)
		if _, ok := obj.(*types.TypeName); !ok || !isType {
			lines = append(lines, types.ObjectString(obj, nil))
			continue
		}
		for m := range named.Methods() {
			if m.Exported() {
				lines = append(lines, m.String())
			}
		}
		if s, ok := named.Underlying().(*types.Struct); ok {
			for f := range s.Fields() {
				if f.Exported() {
					lines = append(lines, name+" "+f.String())
				}
			}
		}
		lines = append(lines, name)
	}
	slices.Sort(lines)
	return lines
}

func TestTheProjectsDataIsCurrent(t *testing.T) {
	paths := slices.DeleteFunc(Paths(), func(path string) bool { return !strings.HasPrefix(path, Module) })
	loaded, err := gopackages.Load(&gopackages.Config{Mode: gopackages.NeedName | gopackages.NeedFiles | gopackages.NeedTypes}, paths...)
	if err != nil || len(loaded) != len(paths) {
		t.Fatalf("loaded %d packages: %v", len(loaded), err)
	}
	for _, p := range loaded {
		embedded, err := Import(p.PkgPath)
		if err != nil {
			t.Fatal(err)
		}
		docs, err := comments.Read(p.GoFiles)
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(api(embedded), api(p.Types)) || !maps.Equal(docs, readDocs(p.PkgPath)) {
			t.Errorf("%s has changed: go generate -run project ./interp/symbols", p.PkgPath)
		}
	}
}

func TestEveryPackageImports(t *testing.T) {
	for _, path := range Paths() {
		if pkg, err := Import(path); err != nil || pkg.Name() != Name(path) {
			t.Errorf("%s: %v", path, err)
		}
	}
}

func TestInterpretedPackagesHaveEveryStandardName(t *testing.T) {
	loaded, err := gopackages.Load(&gopackages.Config{Mode: gopackages.NeedName | gopackages.NeedTypes}, sourcePaths...)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range loaded {
		ours, err := Import(p.PkgPath)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range p.Types.Scope().Names() {
			if obj := p.Types.Scope().Lookup(name); obj.Exported() && ours.Scope().Lookup(name) == nil {
				t.Errorf("%s lacks %s", p.PkgPath, name)
			}
		}
	}
}

func TestConstantsAreThoseOfTheRunningPlatform(t *testing.T) {
	for path, want := range map[[2]string]any{{"runtime", "GOARCH"}: runtime.GOARCH, {"os", "O_CREATE"}: os.O_CREATE} {
		pkg, err := Import(path[0])
		if err != nil {
			t.Fatal(err)
		}
		v, _ := Value(path[0], path[1])
		if got := pkg.Scope().Lookup(path[1]).(*types.Const).Val(); v.Interface() != want || got.String() != constantOf(v).String() {
			t.Errorf("%s is %v, want %v", path, got, want)
		}
	}
}

func TestNamed(t *testing.T) {
	for name, want := range map[string]string{"rand": "math/rand/v2", "data": Module + "/data", "draw": "image/draw", "template": "html/template text/template", "nope": ""} {
		if got := strings.Join(Named(name), " "); got != want {
			t.Errorf("%s means %q, want %q", name, got, want)
		}
	}
}
