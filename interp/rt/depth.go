package rt

import (
	"fmt"
	"sync"

	"github.com/gradbook/gradbook/internal/system/hostmem"
	"github.com/gradbook/gradbook/interp/rt/native"
)

const (
	// maxDepth is how deep calls may nest, in either tier.
	maxDepth = 501 * depthStep
	// depthStep is how many levels lie between two checks.
	depthStep = 256
	// exitMargin is for the deferred calls of the frames that the limit ends.
	exitMargin = 1024
	// shallowStack is the bytes of stack that any goroutine may use.
	shallowStack = 1 << 20
)

// maxStack returns the bytes of Go stack that deep goroutines may take together. It ends
// recursion on many goroutines at once, or through compiled code with large frames,
// before maxDepth does. A stack doubles as it grows, and both copies exist for a moment.
var maxStack = sync.OnceValue(func() uintptr { return uintptr(min(500<<20, hostmem.Read().Total/8)) })

// deepStacks holds the goroutines that have gone past shallowStack.
var deepStacks = struct {
	sync.Mutex
	of map[*stack]*native.Stack
}{of: map[*stack]*native.Stack{}}

// checkDepth ends the goroutine if a call of f is one too many.
func (s *stack) checkDepth(f *Function, depth int) {
	switch own := native.CurrentStack(); {
	case s.exitAt != nil && depth > s.exitAt.depth+exitMargin:
	case s.cause != nil:
		return
	case depth < maxDepth && (own.Used() < shallowStack || s.fitsBesideOthers(own)):
		return
	}
	s.exit(depthError{f.Name, depth - 1})
}

func (s *stack) fitsBesideOthers(own *native.Stack) bool {
	deepStacks.Lock()
	defer deepStacks.Unlock()
	s.deep, deepStacks.of[s] = true, own
	total := own.Used()
	for other, theirs := range deepStacks.of {
		if other != s {
			total += theirs.Size() / 2 // what it uses at least, until the collector shrinks it
		}
	}
	return total <= maxStack()
}

// forgetDepth comes before the goroutine ends.
func (s *stack) forgetDepth() {
	if s.deep {
		deepStacks.Lock()
		defer deepStacks.Unlock()
		delete(deepStacks.of, s)
	}
}

// A depthError names the function whose call passed a limit of nesting.
type depthError struct {
	function string
	depth    int
}

func (e depthError) Error() string {
	return fmt.Sprintf("the calls of %s nest more than %d deep: does the recursion end?", e.function, e.depth)
}
