package data

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gradbook/gradbook/internal/show/live/livetest"
)

var tinyIDX = [2]string{
	"\x00\x00\x08\x03\x00\x00\x00\x02\x00\x00\x00\x01\x00\x00\x00\x02\x00\xff\x33\x00",
	"\x00\x00\x08\x01\x00\x00\x00\x02\x07\x02",
}

// tinyMNIST swaps in four small files with their checksums, and an empty cache. It leaves
// no default mirror, so that a test can reach only the server that it starts.
func tinyMNIST(t *testing.T) (files map[string][]byte, cache string) {
	oldFiles, oldMirrors, oldPatience := mnistFiles, mnistMirrors, patience
	t.Cleanup(func() { mnistFiles, mnistMirrors, patience = oldFiles, oldMirrors, oldPatience })
	mnistMirrors, files = nil, map[string][]byte{}
	for i, f := range mnistFiles {
		var b bytes.Buffer
		z := gzip.NewWriter(&b)
		_, _ = z.Write([]byte(tinyIDX[i%2]))
		_ = z.Close()
		files[f.name], mnistFiles[i] = b.Bytes(), download{f.name, b.Len(), fmt.Sprintf("%x", sha256.Sum256(b.Bytes()))}
	}
	t.Setenv("GRADBOOK_CACHE", t.TempDir())
	return files, filepath.Join(os.Getenv("GRADBOOK_CACHE"), "mnist")
}

func serve(t *testing.T, h http.HandlerFunc) Option {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return Mirror(server.URL + "/")
}

func checkTiny(t *testing.T, d Dataset, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	check(t, []any{d.Train.X.Shape(), d.Test.X.Float32s(), d.Test.Y.DType(), d.Train.Y.Ints()}, "[[2 1 1 2] [0 1 0.2 0] int64 [7 2]]")
}

func TestMNISTIsDownloadedOnce(t *testing.T) {
	files, cache := tinyMNIST(t)
	var requests atomic.Int32
	broken := serve(t, http.NotFound)
	good := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(files[path.Base(r.URL.Path)])
	})
	load := func(wantRequests int32, wantBars int) {
		t.Helper()
		var d Dataset
		var err error
		bars := livetest.Run(func(*livetest.Cell) { d, err = MNIST("", broken, good) }).Saved()
		checkTiny(t, d, err)
		if n := requests.Swap(0); n != wantRequests || len(bars) != wantBars || wantBars > 0 && !strings.Contains(bars[0].Text(), "100%") {
			t.Errorf("%d requests, and the bars %v", n, bars)
		}
	}
	load(4, 1)
	load(0, 0)
	if err := os.WriteFile(filepath.Join(cache, mnistFiles[1].name), []byte("damaged"), 0o600); err != nil {
		t.Fatal(err)
	}
	load(1, 1)
}

func TestABadDownloadLeavesNoFile(t *testing.T) {
	_, cache := tinyMNIST(t)
	size := mnistFiles[0].size
	send := func(n int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, n)) }
	}
	for want, handler := range map[string]http.HandlerFunc{
		"404":          http.NotFound,
		"checksum":     send(size),
		"cut short":    send(size - 1),
		"longer":       send(1 << 20),
		"sent nothing": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
	} {
		if patience = time.Minute; want == "sent nothing" {
			patience = 20 * time.Millisecond
		}
		var err error
		livetest.Run(func(*livetest.Cell) { _, err = MNIST("", serve(t, handler)) })
		left, _ := os.ReadDir(cache)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), mnistFiles[0].name) || len(left) > 0 {
			t.Errorf("got %v and the files %v, want %q", err, left, want)
		}
	}
}

func TestADownloadCanBeInterrupted(t *testing.T) {
	_, cache := tinyMNIST(t)
	livetest.Run(func(cell *livetest.Cell) {
		_, err := MNIST("", serve(t, func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			cell.Job.Stop(errors.New("interrupted"))
			<-r.Context().Done()
		}))
		t.Errorf("the cell went on, with %v", err)
	})
	if left, _ := os.ReadDir(cache); len(left) > 0 {
		t.Errorf("%v was left", left)
	}
}

func TestMNISTFromAFolder(t *testing.T) {
	dir := t.TempDir()
	for i, name := range []string{"train-images.idx3-ubyte", "train-labels-idx1-ubyte", "t10k-images-idx3-ubyte.gz", "t10k-labels-idx1-ubyte"} {
		if _, err := MNIST(dir); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), mnistFiles[i].name) {
			t.Errorf("got %v", err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), []byte(tinyIDX[i%2]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	d, err := MNIST(dir)
	checkTiny(t, d, err)
}
