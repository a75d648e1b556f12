package gputest

import "testing"

func TestUsesLooksThroughDefinitions(t *testing.T) {
	const head = `FN void barrier() { __syncthreads(); }
#define WAIT \
  barrier()
FN void pause(int n) {
  n++;

#if 1
  WAIT;
#endif
}
template <typename X> struct Team {
  static FN void meet() { barrier(); }
};
FN int one() { return 1; }
kernel void k(S *x) {
  const int tid = int(threadIndex);
`
	for body, want := range map[string]bool{
		"barrier();": true, "WAIT;": true, "pause(1);": true, "Team<T>::meet();": true, "x[0] = one(); // no barrier": false,
	} {
		if Uses(head+body, "barrier") != want {
			t.Errorf("%q: want %v", body, want)
		}
	}
}
