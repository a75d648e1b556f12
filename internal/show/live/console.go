package live

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/gradbook/gradbook/internal/show/grid"
	"github.com/gradbook/gradbook/internal/show/output"
)

// logPause is the time between frames that cannot replace each other.
const logPause = 5 * time.Second

// console is where a compiled program's output goes: bars to standard error, and all
// else to standard output.
var console terminal

type terminal struct {
	mu      sync.Mutex
	open    int      // the width of a bar that has been left without a line end
	waiting sync.Map // its keys are the views that have a frame to come
}

// columns returns the width of the terminal on standard error, or 0 if it is none.
func columns() int {
	width, _, _ := term.GetSize(int(os.Stderr.Fd()))
	return width
}

func (t *terminal) print(b output.Bundle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open > 0 {
		fmt.Fprintf(os.Stderr, "\r%*s\r", t.open, "")
		t.open = 0
	}
	switch text := b.Data["text/plain"]; {
	case b.Progress == nil:
		fmt.Println(text)
	case b.Progress.Final || columns() < 2:
		fmt.Fprintln(os.Stderr, text)
	default:
		text = grid.Clean(text, columns()-2)
		fmt.Fprint(os.Stderr, text)
		t.open = grid.Width(text)
	}
}

// flush draws the frames that are waiting. A compiled program has no end of a cell to
// do that at, so the end of a bar stands in for it.
func (t *terminal) flush() {
	var views []*View
	for v := range t.waiting.Range {
		views = append(views, v.(*View))
	}
	slices.SortFunc(views, func(a, b *View) int { return cmp.Compare(a.order, b.order) })
	for _, v := range views {
		v.Flush()
	}
}

// FlushConsole draws the frames that a compiled program has yet to print.
func FlushConsole() { console.flush() }
