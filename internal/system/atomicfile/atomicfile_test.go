package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, s)
		return err
	}
}

func TestAFailedWriteChangesNothing(t *testing.T) {
	endings := map[string]func() error{
		"error":     func() error { return errors.New("disk full") },
		"panic":     func() error { panic("bug") },
		"interrupt": func() error { runtime.Goexit(); return nil },
	}
	for name, end := range endings {
		dir := t.TempDir()
		path := filepath.Join(dir, "f")
		if err := Write(path, text("old")); err != nil {
			t.Fatal(err)
		}
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer func() { _ = recover() }()
			if Write(path, func(w io.Writer) error { _, _ = w.Write(make([]byte, 1<<20)); return end() }) == nil {
				t.Errorf("%s: no error", name)
			}
		}()
		<-done
		got, _ := os.ReadFile(path)
		files, _ := os.ReadDir(dir)
		if string(got) != "old" || len(files) != 1 {
			t.Errorf("%s: the file holds %.10q, and the folder %v", name, got, files)
		}
	}
}

func TestLinksAndPermissionsSurvive(t *testing.T) {
	dir := t.TempDir()
	file, link := filepath.Join(dir, "file"), filepath.Join(dir, "link")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink(file, link); err != nil {
		t.Skip("no symbolic links here:", err)
	}
	if err := Write(link, text("new")); err != nil {
		t.Fatal(err)
	}
	got, _ := os.ReadFile(file)
	info, _ := os.Stat(file)
	if string(got) != "new" || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file holds %q with mode %v", got, info.Mode())
	}
}

func TestErrorsNameTheTarget(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "f")
	if err := Write(path, text("")); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), path) {
		t.Errorf("got %v", err)
	}
}

func TestASaveRemovesThePartialFilesOfDeadSavesAlone(t *testing.T) {
	dir, long := t.TempDir(), time.Now().Add(-time.Hour)
	files := []struct {
		name       string
		old, stays bool
	}{
		{partialPrefix + "ABCDEFGHIJKL" + hostSuffix(), false, runtime.GOOS == "windows"},
		{partialPrefix + "ABCDEFGHIJKM-00000000", false, true}, // another machine may be writing it
		{partialPrefix + "ABCDEFGHIJKN-00000000", true, false},
		{partialPrefix + "ABCDEFGHIJKO", true, false},
		{partialPrefix + "results.csv", true, true},
	}
	for _, f := range files {
		err := os.WriteFile(filepath.Join(dir, f.name), nil, 0o600)
		if f.old {
			err = errors.Join(err, os.Chtimes(filepath.Join(dir, f.name), long, long))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	var saves sync.WaitGroup // none may take another's file for an orphan
	for range 4 {
		saves.Go(func() {
			for range 10 {
				if err := Write(filepath.Join(dir, rand.Text()), func(io.Writer) error { removeOrphans(dir); return nil }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	saves.Wait()
	for _, f := range files {
		if _, err := os.Stat(filepath.Join(dir, f.name)); (err == nil) != f.stays {
			t.Errorf("%s: %v", f.name, err)
		}
	}
}
