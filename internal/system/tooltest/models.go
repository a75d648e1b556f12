package tooltest

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

// Models returns the real models' files that match a pattern such as "*.onnx", at any depth
// under the folder that GRADBOOK_TEST_MODELS names.
func Models(t testing.TB, pattern string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(os.Getenv("GRADBOOK_TEST_MODELS"), func(path string, d fs.DirEntry, err error) error {
		if matches, _ := filepath.Match(pattern, filepath.Base(path)); matches {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil || paths == nil {
		Lacks(t, "a folder with real "+pattern+" files (set GRADBOOK_TEST_MODELS)")
	}
	return paths
}
