package data

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
	"github.com/gradbook/gradbook/tensor"
)

// TestFilesAgreeWithNumPyAndSafetensors reads what the real libraries write, and has
// them read what it writes.
func TestFilesAgreeWithNumPyAndSafetensors(t *testing.T) {
	python, dir := tooltest.Python(t, "numpy", "torch", "safetensors"), t.TempDir()
	peer := func(step string) {
		if out, err := exec.Command(python, "testdata/peer.py", step, dir).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", step, err, out)
		}
	}
	peer("write")
	files, _ := os.ReadDir(dir)
	if err := os.Mkdir(filepath.Join(dir, "back"), 0o700); err != nil {
		t.Fatal(err)
	}
	for _, f := range files {
		tensor.Scope(func() {
			err := resave(filepath.Join(dir, f.Name()), filepath.Join(dir, "back", f.Name()))
			refused := err != nil && strings.Contains(err.Error(), "Python pickle")
			if pickle := strings.HasPrefix(f.Name(), "pickle"); pickle != refused || !pickle && err != nil {
				t.Errorf("%s: got %v", f.Name(), err)
			}
		})
	}
	peer("check")
}

func TestTablesAgreeWithPyArrow(t *testing.T) {
	python, dir := tooltest.Python(t, "numpy", "pyarrow"), t.TempDir()
	peer := func(step string) {
		if out, err := exec.Command(python, "testdata/tables.py", step, dir).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%.3000s", step, err, out)
		}
	}
	peer("write")
	files := must(os.ReadDir(dir))
	must(0, os.Mkdir(filepath.Join(dir, "back"), 0o700))
	for _, f := range files {
		table, back := must(ReadParquet(filepath.Join(dir, f.Name()))), filepath.Join(dir, "back", f.Name())
		check(t, table.Notes(), `[column "list" holds lists or maps, and was left out]`)
		must(0, errors.Join(table.Save(back), table.Save(strings.TrimSuffix(back, "parquet")+"csv")))
	}
	peer("check")
}

func resave(from, to string) error {
	if filepath.Ext(from) != ".npy" {
		all, err := LoadAll(from)
		if err != nil {
			return err
		}
		return SaveAll(to, all)
	}
	t, err := Load(from)
	if err != nil {
		return err
	}
	return Save(to, t)
}
