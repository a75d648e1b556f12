package cpu_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	"github.com/gradbook/gradbook/devices/cpu"
)

func open(t testing.TB, path string) *cpu.Device {
	t.Helper()
	d, err := cpu.New(path)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// On the CPU, RoPE is a fused chain.
var declines = conformance.Declines{"Rotate": conformance.Wholly}

func TestConformance(t *testing.T) {
	for _, path := range cpu.Paths() {
		t.Run(path, func(t *testing.T) { conformance.Verify(t, open(t, path), conformance.Cases(), declines) })
	}
}

func TestResultsDoNotDependOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	d := open(t, "")
	for _, c := range conformance.Cases() {
		if c.DType != devices.Float32 || strings.HasPrefix(c.Name, "Rotate/") {
			continue
		}
		var first conformance.Report
		for i, threads := range []int{1, 2, 7} {
			runtime.GOMAXPROCS(threads)
			report, err := c.Run(d)
			if i == 0 {
				first = report
			}
			if err != nil || report != first || report.Declined > 0 {
				t.Errorf("%s on %d threads: %+v, %v; on one thread: %+v", c.Name, threads, report, err, first)
			}
		}
	}
}
