package statedict

import (
	"testing"
	"time"

	"github.com/gradbook/gradbook/tensor"
)

// The walk itself is tested through package nn.

// FuzzParse feeds any text to each kind of plain value. What Parse accepts must be written
// as text that gives the same value again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"", "1", "-0", "NaN", "1e999", "true", "[", "[255]", `[["a",[1,"+Inf"]],["b",null]]`, `[[1]]`, "null", "{}", "AQ=="} {
		f.Add(seed)
	}
	type values struct {
		N     int8
		U     uint64
		X     float32
		B     bool
		S     string
		List  []string
		Pair  [2]int
		Table map[string][]float64
		When  time.Time
		G     tensor.Generator
	}
	places := func(t *testing.T) (all []*Place) {
		if err := Walk(new(values), Visitor{Plain: func(p *Place) { all = append(all, p) }}); err != nil || len(all) != 10 {
			t.Fatalf("found %d places: %v", len(all), err)
		}
		return all
	}
	f.Fuzz(func(t *testing.T, text string) {
		again := places(t)
		for i, p := range places(t) {
			store, err := Parse(p, text)
			if err != nil || store == nil {
				continue
			}
			store()
			written, err := Text(p.Value)
			if err != nil {
				continue // a time whose zone cannot be written
			}
			if store, err = Parse(again[i], written); err != nil {
				t.Fatalf("%q was written as %q: %v", text, written, err)
			} else if store != nil {
				store()
			}
			if got, _ := Text(again[i].Value); got != written {
				t.Errorf("%s: %q came back as %q", p.Name(), written, got)
			}
		}
	})
}
