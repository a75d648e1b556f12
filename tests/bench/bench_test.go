package main

import (
	"bytes"
	"os"
	"regexp"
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
	if err := run(options{device: "cpu", python: python, rounds: 1}, &out); err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads {
		if !w.gpuOnly && !regexp.MustCompile(`(?m)^`+w.name+`( +[0-9.e+]+){3} `).Match(out.Bytes()) {
			t.Errorf("no times and ratio for %s in:\n%s", w.name, &out)
		}
	}
}

func TestScaledWorkloadRunsAlone(t *testing.T) {
	var out bytes.Buffer
	if err := run(options{device: "cpu", rounds: 1, scaling: true, names: []string{"tiny"}}, &out); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?m)^tiny +[0-9.]+( +-){4}.* [0-9.]+ +[0-9.]+ `).Match(out.Bytes()) {
		t.Errorf("got:\n%s", &out)
	}
}

func TestUnknownWorkload(t *testing.T) {
	if err := run(options{rounds: 1, names: []string{"resnet"}}, nil); err == nil || !strings.Contains(err.Error(), "gpt-small") {
		t.Errorf("got %v, want a list of the workloads", err)
	}
}

func TestRatioIsTheMedianOfRounds(t *testing.T) {
	a, b := &contestant{times: []float64{2, 40, 9}}, &contestant{times: []float64{1, 10, 3}}
	if got := a.over(b); got != 3 {
		t.Errorf("got %v, want 3", got)
	}
}
