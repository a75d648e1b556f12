package headless

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/gradbook/gradbook/internal/show/output"
)

const (
	// redrawGap is the time between two drawings of a terminal's status line.
	redrawGap = 100 * time.Millisecond
	// A log gets a status line after logGap, and then ever more rarely, up to
	// maxLogGap. That keeps a long job's log short, and its CI service patient.
	logGap, maxLogGap = 5 * time.Second, 2 * time.Minute
)

// A console writes what cells print and show to standard output, and the run's
// progress and errors to standard error.
//
// A display that can still change, such as a curve, is printed when its cell ends,
// in its final state. Until then it is part of the status line.
type console struct {
	stdout, stderr io.Writer
	width          func() int // of the terminal; nil for a log
	stop           chan struct{}
	hurry          func() // makes writes give up on a stalled reader

	mu      sync.Mutex
	title   string // of the running cell, or empty
	started time.Time
	order   []string // the ids of the displays that have changed since they were printed
	changed map[string]output.Bundle
	bars    []string // the ids of the unfinished progress bars, outermost first
	lastBar string   // the text of the latest outermost bar that has finished
	drawn   bool     // the terminal shows a status line
	midLine bool     // the cursor is not at the start of a line
	logged  time.Time
}

func newConsole(stdout, stderr io.Writer) *console {
	c := &console{stop: make(chan struct{}), changed: map[string]output.Bundle{}, logged: time.Now()}
	stopping, hurry := context.WithCancel(context.Background())
	c.stdout, c.stderr = &impatientWriter{w: stdout, stopping: stopping}, &impatientWriter{w: stderr, stopping: stopping}
	c.hurry = hurry
	if f, ok := stderr.(*os.File); ok && term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" && enableEscapes(f) {
		c.width = func() int {
			if w, _, err := term.GetSize(int(f.Fd())); err == nil && w > 0 {
				return w
			}
			return 80
		}
	}
	go func() {
		ticker := time.NewTicker(redrawGap)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				c.showStatus(time.Now())
			case <-c.stop:
				return
			}
		}
	}()
	return c
}

func (c *console) close() { close(c.stop) }

func (c *console) begin(title string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.title, c.started = title, time.Now()
}

// end prints the displays that have changed, and how the cell's progress ended.
func (c *console) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	if len(c.bars) > 0 {
		c.lastBar = c.changed[c.bars[0]].Data["text/plain"]
	}
	if c.lastBar != "" {
		c.writeLine(c.stderr, c.lastBar)
	}
	for _, id := range c.order {
		if b := c.changed[id]; b.Progress == nil {
			c.writeLine(c.stdout, b.Data["text/plain"])
		}
	}
	c.title, c.lastBar, c.order, c.bars = "", "", nil, nil
	clear(c.changed)
}

func (c *console) stream(name, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if name == output.Stderr {
		c.write(c.stderr, text)
	} else {
		c.write(c.stdout, text)
	}
}

func (c *console) display(id string, b output.Bundle) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, known := c.changed[id]
	switch {
	case b.Progress != nil && b.Progress.Final:
		c.bars = slices.DeleteFunc(c.bars, func(bar string) bool { return bar == id })
		delete(c.changed, id)
		if len(c.bars) == 0 {
			c.lastBar = b.Data["text/plain"]
		}
		return
	case id == "":
		c.writeLine(c.stdout, b.Data["text/plain"])
		return
	case known:
	case b.Progress != nil:
		c.bars = append(c.bars, id)
	default:
		c.order = append(c.order, id)
	}
	c.changed[id] = b
}

// prompt asks for input, and keeps the status line out of the user's typing.
func (c *console) prompt(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	c.write(c.stderr, text)
	c.midLine = c.midLine || c.width != nil
}

// note writes the run's own words, in colour only to a terminal.
func (c *console) note(text string) {
	if c.width == nil || os.Getenv("NO_COLOR") != "" {
		text = plain(text)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.midLine {
		c.write(c.stderr, "\n")
	}
	c.writeLine(c.stderr, text)
}

func (c *console) writeLine(w io.Writer, text string) {
	if text != "" {
		c.write(w, strings.TrimSuffix(text, "\n")+"\n")
	}
}

// write ignores errors: a closed pipe must not cost the run its output files.
func (c *console) write(w io.Writer, text string) {
	if text != "" {
		c.erase()
		_, _ = io.WriteString(w, text)
		c.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (c *console) erase() {
	if c.drawn {
		fmt.Fprint(c.stderr, "\r\x1b[K")
		c.drawn = false
	}
}

func (c *console) showStatus(now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := now.Sub(c.started)
	if c.title == "" || c.midLine {
		return
	}
	if c.width != nil {
		if elapsed > time.Second || len(c.changed) > 0 {
			fmt.Fprint(c.stderr, "\r", shorten(c.status(elapsed), c.width()-1), "\x1b[K")
			c.drawn = true
		}
	} else if now.Sub(c.logged) >= min(max(logGap, elapsed/2), maxLogGap) {
		c.logged = now
		c.writeLine(c.stderr, shorten(c.status(elapsed), 200))
	}
}

// status describes the running cell by its outermost bar and its latest curve.
func (c *console) status(elapsed time.Duration) string {
	if len(c.bars) == 0 && len(c.order) == 0 {
		return fmt.Sprintf("%s: running for %v", c.title, elapsed.Truncate(time.Second))
	}
	name, _, _ := strings.Cut(c.title, " (")
	parts := []string{name + ":"}
	if len(c.bars) > 0 {
		parts = append(parts, c.changed[c.bars[0]].Data["text/plain"])
	}
	if len(c.order) > 0 {
		parts = append(parts, asides.ReplaceAllString(c.changed[c.order[len(c.order)-1]].Data["text/plain"], ""))
	}
	return strings.Join(parts, "  ")
}

var (
	escapes = regexp.MustCompile("\x1b\\[[0-9;]*[A-Za-z]")
	asides  = regexp.MustCompile(`(?m) \([^()]*\)$`) // for which a status line has no room
)

// plain removes colours.
func plain(text string) string { return escapes.ReplaceAllString(text, "") }

// shorten returns text as one line of at most n characters.
func shorten(text string, n int) string {
	var line []rune
	for _, r := range strings.TrimSpace(plain(text)) {
		if len(line) >= n {
			return string(line[:max(0, n-3)]) + "..."
		}
		if unicode.IsControl(r) {
			r = ' '
		}
		line = append(line, r)
	}
	return string(line)
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// brief rounds a duration to what a reader cares for.
func brief(d time.Duration) time.Duration {
	if d < time.Second {
		return d.Round(time.Millisecond)
	}
	return d.Round(100 * time.Millisecond)
}
