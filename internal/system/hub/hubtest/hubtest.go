// Package hubtest stands in for the Hugging Face hub, on loopback. It is not public API.
package hubtest

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// The one model that a Hub has, and its one commit.
const (
	Model  = "owner/name"
	Commit = "0123456789abcdef0123456789abcdef01234567"
)

// A Hub serves small files itself, and sends clients to a second server for safetensors.
type Hub struct {
	Cache string
	// Intercept, if it is set, sees each request first, and reports whether it has answered.
	Intercept func(w http.ResponseWriter, r *http.Request) bool

	mu  sync.Mutex
	log []string
}

// Start serves the files, and points the environment at the server and at an empty cache.
func Start(t *testing.T, files fs.FS) *Hub {
	h := &Hub{Cache: t.TempDir()}
	serve := func(host string, handle func(w http.ResponseWriter, r *http.Request, name string, content []byte)) *httptest.Server {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			parts := strings.SplitN(r.URL.Path, "/", 6)
			name := parts[len(parts)-1]
			h.mu.Lock()
			h.log = append(h.log, strings.Join(strings.Fields(fmt.Sprintln(host, r.Method, name, r.Header.Get("Range"), r.Header.Get("Authorization"))), " "))
			h.mu.Unlock()
			if h.Intercept != nil && h.Intercept(w, r) {
				return
			}
			if !strings.HasPrefix(r.URL.Path, "/"+Model+"/resolve/") {
				w.Header().Set("X-Error-Code", "RepoNotFound")
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			w.Header().Set("X-Repo-Commit", Commit)
			if content, err := fs.ReadFile(files, name); err == nil {
				handle(w, r, name, content)
				return
			}
			w.Header().Set("X-Error-Code", "EntryNotFound")
			w.WriteHeader(http.StatusNotFound)
		}))
		t.Cleanup(server.Close)
		return server
	}
	send := func(w http.ResponseWriter, r *http.Request, _ string, content []byte) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}
	store := serve("store", send)
	hub := serve("hub", func(w http.ResponseWriter, r *http.Request, name string, content []byte) {
		if strings.HasSuffix(name, ".safetensors") {
			w.Header().Set("X-Linked-Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
			w.Header().Set("X-Linked-Size", strconv.Itoa(len(content)))
			http.Redirect(w, r, store.URL+r.URL.Path, http.StatusFound)
			return
		}
		w.Header().Set("ETag", fmt.Sprintf(`W/"%x"`, sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content))))
		send(w, r, name, content)
	})
	for _, variable := range []string{"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"} {
		t.Setenv(variable, "")
	}
	t.Setenv("HF_ENDPOINT", hub.URL)
	t.Setenv("HF_HOME", t.TempDir())
	t.Setenv("HF_TOKEN_PATH", filepath.Join(t.TempDir(), "token"))
	t.Setenv("HF_HUB_CACHE", h.Cache)
	return h
}

// Requests returns the requests since its last call, a line each: server, method, file, range and token.
func (h *Hub) Requests() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	defer func() { h.log = nil }()
	return strings.Join(h.log, "\n")
}
