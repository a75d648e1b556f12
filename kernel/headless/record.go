package headless

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
)

// maxStreamBytes is how much printed text the notebook keeps for one cell.
const maxStreamBytes = 16 << 20

// A step is one code cell and what running it gave.
type step struct {
	*cell
	stored  []byte // the outputs that the file held, as JSON
	skipped string // why the cell did not run, or empty

	number     int
	elapsed    time.Duration
	failure    *kernel.Failure
	stopped    bool   // whatever its tags say: by a timeout, an interrupt or the kernel's death
	difference string // from the stored outputs

	// A recorder's lock guards these, since goroutines may outlive their cell.
	outputs   []*entry
	kept, cut int // bytes of text
}

// failed reports whether the cell failed in a way that its tags do not expect.
func (s *step) failed() bool { return s.stopped || s.failure != nil && !s.tagged(tagRaises) }

// title names the cell as tracebacks do, with its first line.
func (s *step) title() string {
	first, _, _ := strings.Cut(strings.TrimSpace(s.source), "\n")
	if s.number == 0 {
		return shorten(first, 50)
	}
	return fmt.Sprintf("cell %d (%s)", s.number, shorten(first, 50))
}

// An entry is one output of a cell.
type entry struct {
	kind    string // the output type
	stream  string
	text    []byte
	bundle  output.Bundle
	failure *kernel.Failure
}

// A recorder keeps outputs as a notebook holds them: streams joined, and displays
// in their latest state.
type recorder struct {
	enabled bool // false when nothing will read the record

	mu       sync.Mutex
	displays map[string][]*entry
}

func (r *recorder) stream(s *step, name, text string) {
	if !r.enabled {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if room := maxStreamBytes - s.kept; len(text) > room {
		s.cut += len(text) - room
		text = text[:room]
	}
	if text == "" {
		return
	}
	s.kept += len(text)
	if n := len(s.outputs); n == 0 || s.outputs[n-1].stream != name {
		s.outputs = append(s.outputs, &entry{kind: "stream", stream: name})
	}
	last := s.outputs[len(s.outputs)-1]
	last.text = append(last.text, text...)
}

// add appends an output. One with a display id also updates its namesakes.
func (r *recorder) add(s *step, id string, e *entry) {
	if !r.enabled {
		return
	}
	r.update(id, e.bundle)
	r.mu.Lock()
	defer r.mu.Unlock()
	s.outputs = append(s.outputs, e)
	if id != "" {
		r.displays[id] = append(r.displays[id], e)
	}
}

func (r *recorder) update(id string, b output.Bundle) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.displays[id] {
		e.bundle = b
	}
}

// snapshot returns a copy of a cell's outputs as they stand.
func (r *recorder) snapshot(s *step) []entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := make([]entry, len(s.outputs))
	for i, e := range s.outputs {
		entries[i] = *e
	}
	if s.cut > 0 {
		const format = "\n[gradbook cut %d bytes here: a notebook keeps %d MiB of a cell's text. The console had it all.]\n"
		entries = append(entries, entry{kind: "stream", stream: output.Stderr, text: fmt.Appendf(nil, format, s.cut, maxStreamBytes>>20)})
	}
	return entries
}

// store puts a cell's outputs into the notebook. A cell that has not run has none,
// so that no old output passes for a fresh one.
func (r *recorder) store(s *step) {
	outputs := []map[string]any{}
	for _, e := range r.snapshot(s) {
		outputs = append(outputs, e.content(s.number))
	}
	s.fields.set("outputs", outputs)
	if s.number == 0 {
		s.fields.set("execution_count", nil)
	} else {
		s.fields.set("execution_count", s.number)
	}
}

// content returns the output in nbformat.
func (e entry) content(number int) (content map[string]any) {
	switch e.kind {
	case "stream":
		content = map[string]any{"name": e.stream, "text": splitLines(string(e.text))}
	case "error":
		content = kernel.ErrorContent(e.failure)
	default:
		content = kernel.BundleContent(e.bundle)
		data := content["data"].(map[string]any)
		for mime, text := range e.bundle.Data {
			if strings.HasPrefix(mime, "text/") || mime == "image/svg+xml" {
				data[mime] = splitLines(text) // as Jupyter saves them, for line-wise diffs
			}
		}
		if e.kind == "execute_result" {
			content["execution_count"] = number
		}
	}
	content["output_type"] = e.kind
	return content
}
