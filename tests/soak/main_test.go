package main

import (
	"strings"
	"testing"
)

func TestAShortSoakLeavesMemoryFlat(t *testing.T) {
	var out strings.Builder
	if err := run(&out, 50, 100, 0); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(out.String(), "tensor memory grew by 0 bytes") {
		t.Error(out.String())
	}
}
