package vision

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/task"
)

// Folder lists the images in a folder that has a subfolder for each class. The classes are
// sorted by name, and each label is an index in them. A class includes its own subfolders.
//
// It tells an image by its first bytes, and warns of the other files that it leaves out.
// Hidden folders are no classes. A class with no image keeps its number, so that the labels of
// a training and a test folder agree.
func Folder(dir string) (paths []string, labels []int, classes []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, nil, nil, err
	}
	var found listing
	var empty []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.IsDir() || isHidden(entry.Name()) {
			found.skip(path, info)
			continue
		}
		if err := found.add(path, nil); err != nil {
			return nil, nil, nil, err
		}
		if len(found.images) == len(labels) {
			empty = append(empty, entry.Name())
		}
		labels = append(labels, slices.Repeat([]int{len(classes)}, len(found.images)-len(labels))...)
		classes = append(classes, entry.Name())
	}
	if len(labels) == 0 {
		return nil, nil, nil, fmt.Errorf("%s has no subfolder with a PNG, JPEG, GIF or WebP image; it needs one for each class, as in %s",
			dir, filepath.Join(dir, "cat", "1.jpg"))
	}
	if n := len(found.others); n > 0 {
		task.Warn(fmt.Sprintf("Folder skipped %s, as no image of a class: %s", grid.Plural(n, "file"), some(found.others)))
	}
	if len(empty) > 0 {
		task.Warn("Folder found no image in the classes " + some(empty))
	}
	return found.images, labels, classes, nil
}

func some(names []string) string {
	if len(names) > 5 {
		return fmt.Sprintf("%q and more", names[:5])
	}
	return fmt.Sprintf("%q", names)
}

func isHidden(name string) bool { return strings.HasPrefix(name, ".") || name == "__MACOSX" }

type listing struct{ images, others []string }

func (l *listing) skip(path string, info os.FileInfo) {
	if info == nil || !info.IsDir() {
		l.others = append(l.others, path)
	}
}

// add follows links, but not back into a folder that it is within.
func (l *listing) add(path string, within []os.FileInfo) error {
	task.Current().Poll()
	info, err := os.Stat(path)
	switch {
	case err == nil && info.Mode().IsRegular():
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		if _, err := formatOf(f); err == nil {
			l.images = append(l.images, path)
			return nil
		}
	case err == nil && info.IsDir() && !isHidden(info.Name()) && !slices.ContainsFunc(within, func(d os.FileInfo) bool { return os.SameFile(d, info) }):
		entries, err := os.ReadDir(path)
		for i := 0; err == nil && i < len(entries); i++ {
			err = l.add(filepath.Join(path, entries[i].Name()), append(within, info))
		}
		return err
	}
	l.skip(path, info)
	return nil
}
