package api

import (
	"bytes"
	"flag"
	"fmt"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"

	"github.com/gradbook/gradbook/internal/system/buildinfo"
)

var release = flag.String("release", "", "store the API of the checkout in this folder, as that of the latest release")

// load returns the public packages of a checkout.
func load(t *testing.T, checkout string) map[string]*types.Package {
	patterns := []string{".", "./tensor/...", "./autodiff", "./nn/...", "./data/...", "./display"}
	list, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes, Dir: checkout}, patterns...)
	if err != nil || packages.PrintErrors(list) > 0 {
		t.Fatal("cannot load the public packages: ", err)
	}
	public := map[string]*types.Package{}
	for _, p := range list {
		if !strings.Contains(p.PkgPath, "/internal") && p.Name != "main" {
			public[p.PkgPath] = p.Types
		}
	}
	return public
}

func summaryOf(path string) string {
	return filepath.Join("testdata", strings.ReplaceAll(strings.TrimPrefix(path, filepath.Dir(buildinfo.Module)+"/"), "/", "-")+".export")
}

func TestProgramsWrittenForTheLatestReleaseStillCompile(t *testing.T) {
	if *release != "" {
		store(t, *release)
	}
	summaries, err := filepath.Glob("testdata/*.export")
	if err != nil || len(summaries) == 0 {
		t.Fatal("no summaries: ", err)
	}
	compared := 0
	for path, present := range load(t, "../..") {
		data, err := os.ReadFile(summaryOf(path))
		if err != nil {
			continue // a new package
		}
		released, err := gcexportdata.Read(bytes.NewReader(data), token.NewFileSet(), map[string]*types.Package{}, path)
		if err != nil {
			t.Fatal(err)
		}
		compared++
		aliases := compareAliases(t, released, present)
		for _, change := range apidiff.Changes(released, present).Changes {
			if name, _, _ := strings.Cut(change.Message, ": changed"); !change.Compatible && !aliases[name] {
				t.Errorf("%s: %s", path, change.Message)
			}
		}
	}
	if compared != len(summaries) {
		t.Errorf("only %d of these packages are left: %v", compared, summaries)
	}
}

// compareAliases compares the members of the types that are aliases of internal ones, and
// returns their names. apidiff would judge them by their package, which users cannot name.
func compareAliases(t *testing.T, released, present *types.Package) map[string]bool {
	aliases := map[string]bool{}
	for _, name := range released.Scope().Names() {
		old, now := released.Scope().Lookup(name), present.Scope().Lookup(name)
		alias, ok := now.(*types.TypeName)
		if !ok || !alias.IsAlias() || !strings.Contains(types.Unalias(alias.Type()).String(), "/internal/") {
			continue
		}
		aliases[name] = true
		for _, member := range members(old.Type()) {
			if !slices.Contains(members(now.Type()), member) {
				t.Errorf("%s.%s has lost %s", present.Name(), name, member)
			}
		}
	}
	return aliases
}

// members lists the exported methods of a type, and its fields with their positions.
func members(typ types.Type) (list []string) {
	unqualified := func(*types.Package) string { return "" }
	for m := range types.NewMethodSet(types.NewPointer(typ)).Methods() {
		if m.Obj().Exported() {
			list = append(list, m.Obj().Name()+types.TypeString(m.Type(), unqualified))
		}
	}
	if s, ok := typ.Underlying().(*types.Struct); ok {
		for i, field := range slices.Collect(s.Fields()) {
			if field.Exported() {
				list = append(list, fmt.Sprint(i, " ", types.ObjectString(field, unqualified)))
			}
		}
	}
	return list
}

func store(t *testing.T, checkout string) {
	for path, p := range load(t, checkout) {
		var data bytes.Buffer
		if err := gcexportdata.Write(&data, token.NewFileSet(), p); err != nil { // with no positions, and so no paths
			t.Fatal(err)
		}
		if err := os.WriteFile(summaryOf(path), data.Bytes(), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
