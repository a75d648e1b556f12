package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Uninstall removes the kernels that a Target names, and tells of each on log. The
// zero Target removes every gradbook kernel that Jupyter finds, the private
// JupyterLab and the caches. Kernels that all users share go only by their prefix.
func Uninstall(ctx context.Context, t Target, log io.Writer) error {
	if err := t.Check(); err != nil {
		return err
	}
	visible := allDataDirs(ctx)
	dirs := slices.DeleteFunc(slices.Clone(visible), func(dir string) bool { return slices.Contains(systemDataDirs, dir) })
	if t.Prefix != "" || t.SysPrefix {
		data, _, err := t.resolve(ctx)
		if err != nil {
			return err
		}
		dirs = []string{data}
	}
	var errs []error
	removed := 0
	remove := func(what, path string) {
		if !exists(path) {
			return
		}
		if err := os.RemoveAll(path); err != nil {
			errs = append(errs, err)
			return
		}
		removed++
		fmt.Fprintf(log, "removed %s: %s\n", what, path)
	}

	doomed := slices.DeleteFunc(kernelsIn(dirs...), func(k *Kernel) bool { return t.Name != "" && !strings.EqualFold(k.Name(), t.Name) })
	for _, k := range doomed {
		remove("the kernel "+k.Name(), k.Dir)
	}
	left := kernelsIn(slices.Concat(dirs, visible)...)
	for _, k := range doomed {
		for _, dir := range k.Translators {
			if !slices.ContainsFunc(left, func(other *Kernel) bool { return slices.Contains(other.Translators, dir) }) {
				for _, path := range translatorFiles(dir) {
					remove("a file of the papermill translator", path)
				}
			}
		}
		removeEmpty(filepath.Dir(k.Dir), k.Created)
	}
	if cache, err := cacheDir(); err == nil && t == (Target{}) {
		remove("the private JupyterLab and the caches", cache)
		for _, k := range kernelsIn(systemDataDirs...) {
			fmt.Fprintf(log, "left %s, which all users share; to remove it: gradbook uninstall --prefix %s\n", k.Dir, k.prefix())
		}
	}
	if removed == 0 && len(errs) == 0 {
		fmt.Fprintln(log, "there is nothing to remove")
	}
	return errors.Join(errs...)
}

// removeEmpty removes dir and its parents up to outermost, while they are empty.
func removeEmpty(dir, outermost string) {
	for outermost != "" && within(dir, outermost) {
		if err := os.Remove(dir); err != nil && !os.IsNotExist(err) {
			return
		}
		dir = filepath.Dir(dir)
	}
}

// within reports whether path is dir or lies under it.
func within(path, dir string) bool {
	const separator = string(filepath.Separator)
	return strings.HasPrefix(path+separator, dir+separator)
}

// cacheDir returns the folder of all that gradbook can make again.
func cacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "gradbook"), err
}
