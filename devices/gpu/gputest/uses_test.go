package gputest

import "testing"

func TestUsesLooksThroughThePrelude(t *testing.T) {
	const prelude = "FN void barrier() { __syncthreads(); }\n#define WAIT \\\n  barrier()\nFN void pause(int n) {\n  WAIT;\n}\nFN int one() { return 1; }\n"
	for text, want := range map[string]bool{"barrier();": true, "WAIT;": true, "pause(1);": true, "x = one(); // no barrier": false} {
		if Uses(prelude, text, "barrier") != want {
			t.Errorf("%q: want %v", text, want)
		}
	}
}
