//go:build linux

package main

import "testing"

func TestCasesLoadAndPlay(t *testing.T) {
	for _, name := range names() {
		if _, err := load(name); err != nil {
			t.Error(err)
		}
	}
	t.Chdir(".") // play leaves the process in a folder that is gone
	if figures, err := play(must(load("set-from-own-view")), 10); err != nil || len(figures) != 2 || figures[0].Seconds <= 0 {
		t.Errorf("got %v, %v", figures, err)
	}
}
