package symbols

import (
	"encoding/json"
	"go/build"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gradbook/gradbook/interp/symbols/comments"
)

var docs = map[string]map[string]string{}

// Doc returns a doc comment: the package's for "", or that of "Name" or
// "Type.Member". Those of the standard library come from GOROOT, if there is one.
func Doc(path, name string) string {
	mu.Lock()
	defer mu.Unlock()
	if _, ok := docs[path]; !ok {
		docs[path] = readDocs(path)
	}
	return docs[path][name]
}

// readDocs gives up in silence: help without a comment still has the signature.
func readDocs(path string) (table map[string]string) {
	if p := packages[path]; p != nil {
		if data, _ := p.archive.read(path + ".docs"); data != nil && json.Unmarshal(data, &table) == nil {
			return table
		}
	}
	if IsStandard(path) && goroot() != "" {
		if pkg, err := build.ImportDir(filepath.Join(goroot(), "src", path), 0); err == nil {
			var files []string
			for _, name := range pkg.GoFiles {
				files = append(files, filepath.Join(pkg.Dir, name))
			}
			table, _ = comments.Read(files)
		}
	}
	if s := sources[path]; s != nil && table == nil {
		return comments.Of(s.Files)
	}
	return table
}

var goroot = sync.OnceValue(func() string {
	if root := build.Default.GOROOT; root != "" {
		if _, err := os.Stat(filepath.Join(root, "src")); err == nil {
			return root
		}
	}
	out, _ := exec.Command("go", "env", "GOROOT").Output()
	return strings.TrimSpace(string(out))
})
