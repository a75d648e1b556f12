//go:build linux

package host

import (
	"strings"
	"testing"
	"unsafe"

	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// The harness is worth having only if a kernel that would go wrong on a GPU goes wrong here.
func TestBarriersAndExchanges(t *testing.T) {
	tooltest.Program(t, Compiler)
	kernel := func(name, body string) Source {
		return Source{name, "struct Args { i64 base; };\n__global__ void " + name + `(float *x, const Args p) {
			SHARED float shared[THREADS];
			const int tid = threadIdx.x;
			shared[tid] = p.base + tid;
			` + body + "}"}
	}
	sources := []Source{
		kernel("waits", "barrier(); x[tid] = shared[tid ^ 33];"),
		kernel("exchanges", "barrier(); x[tid] = exchange(shared[tid ^ 32], 1);"),
		kernel("races", "x[tid] = shared[tid ^ 33];"),
		kernel("leaves", "if (tid >= 64) return; barrier();"),
		kernel("diverges", "if (tid % 2) x[tid] = exchange(1.0f, 2);"),
	}
	library, err := Build(gpu.CUDA, sources)
	if err != nil {
		t.Fatal(err)
	}
	run := func(s Source) string {
		k, err := library.Find(s.Name, gpu.Prelude(gpu.CUDA)+s.Text)
		if err != nil {
			t.Fatal(err)
		}
		var x [gpu.Threads]float32
		if err := library.Run(k, 1, []unsafe.Pointer{unsafe.Pointer(&x)}, []byte{7, 0, 0, 0, 0, 0, 0, 0}); err != nil {
			return err.Error()
		}
		for tid, got := range x {
			if got != float32(7+(tid^33)) {
				return "wrong"
			}
		}
		return "right"
	}
	for _, test := range []struct {
		source int
		want   string
	}{{0, "right"}, {1, "right"}, {2, "wrong"}, {3, "only some threads"}, {4, "only some threads"}, {0, "right"}} {
		if got := run(sources[test.source]); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %s, want %s", sources[test.source].Name, got, test.want)
		}
	}
	if _, err := library.Find("waits", "another text"); err == nil {
		t.Error("a source that was not compiled was found")
	}
}
