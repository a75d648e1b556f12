package hub

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/gradbook/gradbook/internal/system/hub/hubtest"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

const weights = "model.safetensors"

var files = fstest.MapFS{"config.json": {Data: []byte("{}")}, weights: {Data: []byte("0123456789")}, "sub/a b.txt": {Data: []byte("a")}}

// get returns a file's content, or the error's text.
func get(model string, names ...string) string {
	r, err := Open(model)
	if err != nil {
		return err.Error()
	}
	path, err := r.File(names...)
	if err != nil {
		return err.Error()
	}
	content, _ := os.ReadFile(path)
	return string(content)
}

func expect(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDownloadThenCache(t *testing.T) {
	h := hubtest.Start(t, files)
	t.Setenv("HF_TOKEN", "secret\n")
	expect(t, get(hubtest.Model, "other", weights), "0123456789")
	want := "hub HEAD other Bearer secret\nhub HEAD model.safetensors Bearer secret\nhub GET model.safetensors Bearer secret\nstore GET model.safetensors"
	if got := h.Requests(); got != want {
		t.Errorf("the requests were\n%s", got)
	}
	expect(t, get(hubtest.Model, "sub/a b.txt"), "a")
	h.Requests()
	expect(t, get(hubtest.Model, weights), "0123456789")
	expect(t, get(hubtest.Model+"@"+hubtest.Commit, weights), "0123456789")
	r, _ := Open(hubtest.Model)
	if _, err := r.File("other"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	expect(t, get(hubtest.Model, "config.json"), "HF_HUB_OFFLINE")
	expect(t, h.Requests(), "")
}

func TestResuming(t *testing.T) {
	h := hubtest.Start(t, files)
	cutOff := func(start string) {
		h.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodGet && r.Header.Get("Range") == "" {
				w.Header().Set("Content-Length", "10")
				_, _ = w.Write([]byte(start))
			} else if r.Method == http.MethodGet {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			return r.Method == http.MethodGet
		}
		_ = os.RemoveAll(h.Cache)
		expect(t, get(hubtest.Model, weights), "503", "goes on from byte 4")
		h.Intercept = nil
		h.Requests()
	}
	cutOff("0123")
	expect(t, get(hubtest.Model, weights), "0123456789")
	if got := h.Requests(); !strings.HasSuffix(got, "store GET model.safetensors bytes=4-") {
		t.Errorf("the requests were\n%s", got)
	}
	cutOff("xxxx")
	expect(t, get(hubtest.Model, weights), "0123456789")
	cutOff("0123")
	h.Intercept = func(_ http.ResponseWriter, r *http.Request) bool { r.Header.Del("Range"); return false }
	expect(t, get(hubtest.Model, weights), "0123456789")
}

func TestBadContentIsNotKept(t *testing.T) {
	h := hubtest.Start(t, files)
	for _, c := range [][3]string{{weights, "0123456780", "checksum"}, {"config.json", "[]", "checksum"}, {weights, "0123456789+", "more than the 10 bytes"}} {
		h.Intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodGet {
				_, _ = w.Write([]byte(c[1]))
			}
			return r.Method == http.MethodGet
		}
		expect(t, get(hubtest.Model, c[0]), c[2])
	}
	h.Intercept = nil
	expect(t, get(hubtest.Model, weights), "0123456789")
}

func TestRefusals(t *testing.T) {
	h := hubtest.Start(t, files)
	for _, name := range []string{"../a/b", "a/..", "a--b/c", "gpt2", "a/b/c", "owner/name@../x"} {
		expect(t, get(name, weights), "give a folder")
	}
	for _, name := range []string{"../x", "/x", `a\..\..\x`, "a/../../x", ""} {
		expect(t, get(hubtest.Model, name), "outside")
	}
	expect(t, h.Requests(), "")
	expect(t, get("owner/other", weights), "no such model", "HF_TOKEN")

	t.Setenv("HF_TOKEN", "secret")
	for _, c := range []struct {
		status       int
		header, with string
		want         string
	}{
		{403, "X-Error-Code", "GatedRepo", "gated"}, {500, "X-Error-Message", "secret", "500"}, {302, "Location", "http://[secret", "(the token)"},
		{200, "X-Repo-Commit", "../..", "no commit"}, {200, "ETag", "../../x", "no checksum"},
	} {
		h.Intercept = func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("X-Repo-Commit", hubtest.Commit)
			w.Header().Set(c.header, c.with)
			w.WriteHeader(c.status)
			return true
		}
		if got := get(hubtest.Model, weights); !strings.Contains(got, c.want) || strings.Contains(got, "secret") {
			t.Errorf("%v gives %q", c, got)
		}
	}
}

func TestRacersDownloadOnce(t *testing.T) {
	h := hubtest.Start(t, files)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { expect(t, get(hubtest.Model, weights), "0123456789") })
	}
	if wg.Wait(); strings.Count(h.Requests(), "store GET") != 1 {
		t.Error("the file came more than once")
	}
}

func TestCacheIsSharedWithPython(t *testing.T) {
	python := tooltest.Python(t, "huggingface_hub")
	h := hubtest.Start(t, files)
	expect(t, get(hubtest.Model, weights), "0123456789")
	const script = `import huggingface_hub.file_download as f
print(open(f.hf_hub_download("owner/name", "model.safetensors", local_files_only=True)).read())
f.hf_hub_download("owner/name", "config.json")`
	t.Setenv("HF_HUB_DISABLE_TELEMETRY", "1")
	out, err := exec.Command(python, "-c", script).CombinedOutput()
	if expect(t, string(out), "0123456789"); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	h.Requests()
	expect(t, get(hubtest.Model, "config.json"), "{}")
	expect(t, h.Requests(), "")
	if blobs, _ := filepath.Glob(filepath.Join(h.Cache, "models--owner--name", "blobs", "*")); len(blobs) != 2 {
		t.Errorf("the blobs are %v", blobs)
	}
}
