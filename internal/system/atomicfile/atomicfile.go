// Package atomicfile replaces a file whole or not at all. It is not public API.
package atomicfile

import (
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Write gives fill a temporary file, and renames that to path once it is on disk.
// If fill fails, panics or is interrupted, path keeps what it held. An existing
// file keeps its permissions, and a symbolic link is written through. The partial
// files that killed processes left in the folder are removed.
func Write(path string, fill func(io.Writer) error) error {
	target := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		target = resolved
	}
	old, err := os.Stat(target)
	if err == nil && !old.Mode().IsRegular() {
		return &fs.PathError{Op: "write", Path: path, Err: errors.New("not a regular file")}
	}

	removeOrphans(filepath.Dir(target)) // first, since the disk may need their room
	f, temp, release, err := createPartial(filepath.Dir(target))
	if err != nil {
		return renamed(err, temp, path)
	}
	defer release()
	defer os.Remove(temp)
	defer f.Close()
	if old != nil {
		// Some file systems have no permissions, which is no reason to lose the data.
		_ = f.Chmod(old.Mode().Perm())
	}

	w := bufio.NewWriterSize(f, 1<<16)
	if err := fill(w); err != nil {
		return renamed(err, temp, path)
	}
	for _, step := range []func() error{w.Flush, f.Sync, f.Close} {
		if err := step(); err != nil {
			return renamed(err, temp, path)
		}
	}
	return os.Rename(temp, target)
}

// renamed makes an error about the temporary file name the one that was asked for.
func renamed(err error, temp, path string) error {
	var pe *fs.PathError
	if errors.As(err, &pe) && pe.Path == temp {
		pe.Path = path
	}
	return err
}
