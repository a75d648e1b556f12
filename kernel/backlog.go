package kernel

import (
	"bytes"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/gradbook/gradbook/internal/show/output"
)

const (
	// chunkBytes is the most text that one message carries.
	chunkBytes = 32 << 10
	// When more than maxText waits, all but the newest keptText is cut. Printing
	// therefore never slows a cell, and its last lines always arrive.
	maxText, keptText = 4 << 20, 32 << 10
	// Once this many items wait, text joins earlier text of its own stream, at the
	// cost of the order between the two streams.
	crowded = 100
	// A display waits for room when this many items or display bytes wait.
	maxItems, maxDisplayBytes = 1000, 32 << 20
)

// A backlog is the output of one cell that has not been sent yet.
type backlog struct {
	items        []*item
	textBytes    int
	displayBytes int
	updates      map[string]*item // the waiting update of each display id

	cutBytes, cutDisplays int // what was dropped, and has not been reported
}

// An item becomes one message, or several if it is long text.
type item struct {
	kind   string // the message type
	name   string // the stream, or the display id
	text   []byte
	bundle output.Bundle
}

func (it *item) content() object {
	if it.kind == "stream" {
		return object{"name": it.name, "text": string(it.text)}
	}
	content := BundleContent(it.bundle)
	content["transient"] = object{}
	if it.name != "" {
		content["transient"] = object{"display_id": it.name}
	}
	return content
}

func (it *item) bundleBytes() (n int) {
	for _, text := range it.bundle.Data {
		n += len(text)
	}
	return n
}

func (b *backlog) full() bool {
	return len(b.items) >= maxItems || b.displayBytes >= maxDisplayBytes
}

func (b *backlog) hasCut() bool { return b.cutBytes > 0 || b.cutDisplays > 0 }

func (b *backlog) addText(stream, text string) {
	it := b.openText(stream)
	it.text = append(it.text, text...)
	if b.textBytes += len(text); b.textBytes > maxText {
		b.cutText()
	}
}

// openText returns the item that more text of a stream joins.
func (b *backlog) openText(stream string) *item {
	for _, it := range slices.Backward(b.items) {
		if it.kind == "stream" && it.name == stream {
			return it
		}
		// Where an update stands makes no difference to the reader.
		if it.kind == "display_data" || it.kind == "stream" && len(b.items) < crowded {
			break
		}
	}
	it := &item{kind: "stream", name: stream}
	b.items = append(b.items, it)
	return it
}

func (b *backlog) addDisplay(id string, bundle output.Bundle) {
	delete(b.updates, id) // a later update must follow this display
	it := &item{kind: "display_data", name: id, bundle: bundle}
	b.items = append(b.items, it)
	b.displayBytes += it.bundleBytes()
}

// addUpdate replaces the waiting update of the same display, if there is one.
func (b *backlog) addUpdate(id string, bundle output.Bundle) {
	it := b.updates[id]
	if it == nil {
		it = &item{kind: "update_display_data", name: id}
		b.items = append(b.items, it)
		if b.updates == nil {
			b.updates = map[string]*item{}
		}
		b.updates[id] = it
	}
	b.displayBytes -= it.bundleBytes()
	it.bundle = bundle
	b.displayBytes += it.bundleBytes()
}

// cutText drops all but the newest text of each stream, which then starts at a line
// if it can. A flood on one stream so spares the warnings on the other.
func (b *backlog) cutText() {
	kept := map[string]int{}
	for _, it := range slices.Backward(b.items) {
		room := keptText - kept[it.name]
		kept[it.name] += min(room, len(it.text))
		if len(it.text) <= room {
			continue
		}
		tail := it.text[len(it.text)-room:]
		if i := bytes.IndexByte(tail, '\n'); i >= 0 && i < len(tail)-1 {
			tail = tail[i+1:]
		}
		for len(tail) > 0 && !utf8.RuneStart(tail[0]) {
			tail = tail[1:]
		}
		b.cutBytes += len(it.text) - len(tail)
		b.textBytes -= len(it.text) - len(tail)
		it.text = bytes.Clone(tail)
	}
	b.items = slices.DeleteFunc(b.items, func(it *item) bool { return it.kind == "stream" && len(it.text) == 0 })
}

// cutAll leaves so little that it can be sent at once, as an interrupt needs.
func (b *backlog) cutAll() {
	b.cutText()
	for len(b.items) > crowded {
		if it := b.shift(); it.kind == "stream" {
			b.cutBytes += len(it.text)
		} else {
			b.cutDisplays++
		}
	}
}

func (b *backlog) shift() *item {
	it := b.items[0]
	b.items[0], b.items = nil, b.items[1:]
	b.textBytes -= len(it.text)
	b.displayBytes -= it.bundleBytes()
	if b.updates[it.name] == it {
		delete(b.updates, it.name)
	}
	return it
}

// next removes and returns what the next message carries, or nil. Unless final is
// set, it leaves the first bytes of a character whose rest may still be written.
func (b *backlog) next(final bool) *item {
	if b.hasCut() {
		return b.notice()
	}
	if len(b.items) == 0 {
		return nil
	}
	it := b.items[0]
	n := min(len(it.text), chunkBytes)
	if n < len(it.text) || !final && len(b.items) == 1 {
		n = wholeRunes(it.text[:n])
	}
	switch n {
	case len(it.text):
		return b.shift()
	case 0:
		return nil
	}
	chunk := &item{kind: it.kind, name: it.name, text: it.text[:n]}
	it.text = it.text[n:]
	b.textBytes -= n
	return chunk
}

func (b *backlog) notice() *item {
	what := fmt.Sprintf("%d bytes of text", b.cutBytes)
	if b.cutDisplays > 0 {
		what += fmt.Sprintf(" and %d displays", b.cutDisplays)
	}
	b.cutBytes, b.cutDisplays = 0, 0
	const format = "\n[gradbook cut %s here: output came faster than Jupyter takes it. Write it to a file to keep it all.]\n"
	return &item{kind: "stream", name: output.Stderr, text: fmt.Appendf(nil, format, what)}
}

// wholeRunes returns the length of text without an unfinished last character.
func wholeRunes(text []byte) int {
	for i := len(text) - 1; i >= 0 && i > len(text)-utf8.UTFMax; i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				return i
			}
			break
		}
	}
	return len(text)
}
