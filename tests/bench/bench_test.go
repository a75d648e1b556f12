package main

import (
	"bytes"
	"math"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// TestMain lets the test binary stand in when the benchmark starts itself.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "-serve" {
		main()
		return
	}
	m.Run()
}

func TestEveryWorkloadRunsBesideItsPeers(t *testing.T) {
	python := tooltest.Python(t, "torch")
	var out bytes.Buffer
	if err := contest(options{device: "cpu", python: python, rounds: 1}, &out); err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		if !w.gpuOnly && !regexp.MustCompile(`(?m)^. .`+w.name+`.( \| [0-9.]+){3} `).Match(out.Bytes()) {
			t.Errorf("no times and ratio for %s in:\n%s", w.name, &out)
		}
	}
}

func TestScaledWorkloadRunsAlone(t *testing.T) {
	var out bytes.Buffer
	if err := contest(options{device: "cpu", rounds: 1, scaling: true, names: []string{"tiny"}}, &out); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?m)^. .tiny. \| [0-9.]+ \| [0-9.]+× \| [0-9]+ GFLOP/s`).Match(out.Bytes()) {
		t.Errorf("got:\n%s", &out)
	}
}

func TestUnknownWorkload(t *testing.T) {
	if err := contest(options{rounds: 1, names: []string{"alexnet"}}, nil); err == nil || !strings.Contains(err.Error(), "gpt-small") {
		t.Errorf("got %v, want a list of the workloads", err)
	}
}

func TestRatioIsTheMedianOfRounds(t *testing.T) {
	a, b := &contestant{times: []float64{2, 40, 9}}, &contestant{times: []float64{1, 10, 3}}
	if got := a.over(b); got != 3 {
		t.Errorf("got %v, want 3", got)
	}
}

func TestEveryCaseOfTheSweepRuns(t *testing.T) {
	python := tooltest.Python(t, "torch")
	var out bytes.Buffer
	if err := sweep(options{device: "cpu", python: python, worst: 1000, cpuTime: runtime.GOOS != "windows", names: []string{"Float32", "small"}}, &out); err != nil {
		t.Fatal(err)
	}
	for _, op := range operations() {
		if !strings.Contains(out.String(), "`"+op.name+"/Float32/small` | ") {
			t.Errorf("no times for %s in:\n%s", op.name, &out)
		}
	}
}

func TestSweepListsTheWorstFirst(t *testing.T) {
	timed := func(name string, ours, torch float64) *trial {
		return &trial{operation{name: name}, "Float32", "small", ours, torch}
	}
	var out bytes.Buffer
	report([][]*trial{{timed("Fast", 1e-6, 3e-6), timed("Absent", 1, math.NaN()), timed("Slow", 4e-6, 2e-6), timed("Level", 1e-6, 1e-6)}}, 1, &out)
	for _, want := range []string{"| Float32 | small | 3 | 1.00 | 0.50 | 1 |\n", "---|\n| `Slow/Float32/small` | 4 | 2 | 0.50 |\n"} {
		if !strings.Contains(out.String(), want) || strings.Contains(out.String(), "Level") {
			t.Errorf("want %q and one case in:\n%s", want, &out)
		}
	}
}
