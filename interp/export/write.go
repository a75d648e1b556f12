package export

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

// ledger lists the files that an export has written, with their hashes, in the form of
// sha256sum. Only such a file is ever replaced, and only while it is unchanged.
const ledger = ".gradbook-export"

// Write puts files in a folder, and returns notes on any that it left as they were. If the folder
// has a file of one of the names that it did not write, or a Go file that it wrote and that has
// been edited, it writes nothing.
func Write(dir string, files map[string][]byte) (notes []string, err error) {
	written := map[string]string{}
	text, err := os.ReadFile(filepath.Join(dir, ledger))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for line := range strings.Lines(string(text)) {
		if hash, name, _ := strings.Cut(strings.TrimSpace(line), "  "); fs.ValidPath(name) && filepath.IsLocal(name) {
			written[name] = hash
		}
	}
	hashOf := func(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }
	var replace, remove []string
	names := slices.Concat(slices.Collect(maps.Keys(files)), slices.Collect(maps.Keys(written)))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		path := filepath.Join(dir, name)
		old, readErr := os.ReadFile(path)
		content, wanted := files[name]
		switch _, err := os.Lstat(path); {
		case written[name] == "" && readErr == nil && bytes.Equal(old, content) && strings.Contains(name, "/"):
			// It may be the user's original, which must never count as ours.
		case errors.Is(err, fs.ErrNotExist), readErr == nil && (written[name] == hashOf(old) || wanted && bytes.Equal(old, content)):
			if wanted {
				replace, written[name] = append(replace, name), hashOf(content)
			} else {
				remove = append(remove, name)
			}
		case written[name] == "":
			return nil, fmt.Errorf("%s is in the way, and gradbook did not write it; export to another folder", path)
		case strings.HasSuffix(name, ".go"):
			return nil, fmt.Errorf("%s has been edited since it was exported; move it away, or export to another folder", path)
		case name == "go.mod":
			notes = append(notes, path+" has been changed, and was left as it is; run go mod tidy if the imports have changed")
		}
	}
	save := func(name string, content []byte) error {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		return atomicfile.Write(path, func(w io.Writer) error { _, err := w.Write(content); return err })
	}
	for _, name := range replace {
		if err := save(name, files[name]); err != nil {
			return nil, err
		}
	}
	for _, name := range remove {
		if err := os.Remove(filepath.Join(dir, name)); err == nil || errors.Is(err, fs.ErrNotExist) {
			delete(written, name)
		}
	}
	var list []byte
	for _, name := range slices.Sorted(maps.Keys(written)) {
		list = fmt.Appendf(list, "%s  %s\n", written[name], name)
	}
	return notes, save(ledger, list)
}
