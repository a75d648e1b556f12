// Package hub finds a model's files: in a folder, in the Hugging Face cache, or else on the hub,
// from which it downloads them into that cache. It is not public API.
//
// The cache is the one that Python's huggingface_hub keeps, so the two share their downloads:
//
//	models--OWNER--NAME/refs/main              the commit that main stood at
//	models--OWNER--NAME/blobs/CHECKSUM         a file's content
//	models--OWNER--NAME/snapshots/COMMIT/FILE  a link to its blob
//	models--OWNER--NAME/.no_exist/COMMIT/FILE  a mark that the commit has no such file
package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

// A Repo is a folder, or one commit of a model on the hub.
type Repo struct {
	folder string // of the local model, or of the model in the cache

	id, revision string // empty for a local model
	commit       string // empty until it is known
}

// Open takes a folder, or else "owner/name" or "owner/name@revision". It does not use the network.
func Open(name string) (*Repo, error) {
	info, err := os.Stat(name)
	if err == nil {
		if !info.IsDir() {
			return nil, fmt.Errorf("%s is a file; give the folder that holds it", name)
		}
		return &Repo{folder: name}, nil
	}
	id, revision, _ := strings.Cut(name, "@")
	revision = cmp.Or(revision, "main")
	if !matches(`^\w[\w.-]{0,95}/\w[\w.-]{0,95}$`, id) || strings.Contains(id, "--") || strings.Contains(id, "..") || !safe(revision) {
		return nil, fmt.Errorf(`%w; give a folder, or a name on the Hugging Face hub such as "Qwen/Qwen3-0.6B"`, err)
	}
	cache := path("HF_HUB_CACHE", path("HUGGINGFACE_HUB_CACHE", filepath.Join(home(), "hub")))
	r := &Repo{folder: filepath.Join(cache, "models--"+strings.Replace(id, "/", "--", 1)), id: id, revision: revision}
	if isCommit(revision) {
		r.commit = revision
	} else if ref, _ := os.ReadFile(filepath.Join(r.folder, "refs", revision)); isCommit(strings.TrimSpace(string(ref))) {
		r.commit = strings.TrimSpace(string(ref))
	}
	return r, nil
}

func matches(pattern, s string) bool { return regexp.MustCompile(pattern).MatchString(s) }

func isCommit(s string) bool { return matches(`^[0-9a-f]{40}$`, s) }

// safe reports whether a name stays inside a folder, on every system and in a URL.
func safe(name string) bool {
	return fs.ValidPath(name) && name != "." && filepath.IsLocal(name) && !strings.ContainsAny(name, `\:`)
}

// path reads a variable that names a file, as huggingface_hub does.
func path(variable, otherwise string) string {
	p := cmp.Or(os.ExpandEnv(os.Getenv(variable)), otherwise)
	if user, err := os.UserHomeDir(); err == nil && (p == "~" || strings.HasPrefix(filepath.ToSlash(p), "~/")) {
		return filepath.Join(user, p[1:])
	}
	return p
}

func home() string {
	return path("HF_HOME", filepath.Join(path("XDG_CACHE_HOME", "~/.cache"), "huggingface"))
}

// Cached returns the path of the first of the files that is at hand, or "".
func (r *Repo) Cached(names ...string) string {
	for _, name := range names {
		p := filepath.Join(r.folder, name)
		if r.id != "" {
			p = filepath.Join(r.folder, "snapshots", r.commit, name)
		}
		if _, err := os.Stat(p); err == nil && safe(name) && (r.id == "" || r.commit != "") {
			return p
		}
	}
	return ""
}

// File returns the path of the first of the files that is at hand, and else downloads the first
// that the hub has. If the model has none of them, the error is an fs.ErrNotExist.
func (r *Repo) File(names ...string) (string, error) {
	if i := slices.IndexFunc(names, func(name string) bool { return !safe(name) }); i >= 0 {
		return "", fmt.Errorf("the name %q reaches outside the model's folder", names[i])
	}
	if p := r.Cached(names...); p != "" {
		return p, nil
	}
	for i := 0; i < len(names) && r.id != ""; i++ {
		if _, err := os.Stat(r.mark(names[i])); err == nil && r.commit != "" {
			continue
		}
		switch err := r.fetch(names[i]); {
		case err == nil:
			return r.Cached(names[i]), nil
		case !errors.Is(err, errAbsent):
			return "", fmt.Errorf("%s is no folder, and its %s is not in the Hugging Face cache and could not be downloaded: %w", r.id, names[i], err)
		}
	}
	return "", fmt.Errorf("%s has no %s: %w", cmp.Or(r.id, r.folder), strings.Join(names, " and no "), fs.ErrNotExist)
}

func (r *Repo) mark(name string) string { return filepath.Join(r.folder, ".no_exist", r.commit, name) }

// pin makes all later files come from the commit that the first came from.
func (r *Repo) pin(commit string) error {
	switch {
	case r.commit != "":
		return nil
	case !isCommit(commit):
		return errors.New("the server names no commit, so it is no Hugging Face hub; check HF_ENDPOINT and any proxy")
	}
	r.commit = commit
	return write(filepath.Join(r.folder, "refs", r.revision), commit)
}

func write(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}
