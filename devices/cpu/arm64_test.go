//go:build linux && amd64

package cpu_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// TestNEONUnderEmulation runs the tests of the NEON kernels, and of all that is built
// on them, in an arm64 emulator.
func TestNEONUnderEmulation(t *testing.T) {
	if testing.Short() {
		t.Skip("cross-compiling is slow")
	}
	qemu := tooltest.Program(t, "qemu-aarch64-static")
	for pkg, tests := range map[string]string{
		"./internal/simd": "TestKernelsMatchTheirTwins|TestErrorBounds|TestWholeResults",
		".":               "Test(Conformance|NothingReadsPastATensor|Short|Floats|Convolutions)/neon/(Map|Reduce|MatMul|QuantMatMul|Conv|MaxPool|Attention|Softmax|LayerNorm|Recur)/(float32|bfloat16|int64|Short|Cast|Copy)",
	} {
		cmd := exec.CommandContext(t.Context(), "go", "test", "-exec", qemu, "-vet=off", "-count=1", "-short", "-v", "-run", tests, pkg)
		cmd.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0", "GOFLAGS=")
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "/neon") {
			t.Errorf("%s: %v\n%s", pkg, err, out)
		}
	}
}
