// Package output carries what a cell prints and shows to whoever runs it: a
// Jupyter client or the headless runner. It is not public API.
package output

// The names of the two text streams.
const (
	Stdout = "stdout"
	Stderr = "stderr"
)

// A Bundle is one value in several MIME types.
type Bundle struct {
	// Data maps a MIME type to its text. Binary types, such as image/png, hold
	// base64. There is always a text/plain entry.
	Data map[string]string
	// Metadata is Jupyter's display metadata. It may be nil.
	Metadata map[string]any
	// Progress is set when the bundle is a progress bar, so that a terminal or a
	// log can draw the bar in its own way.
	Progress *Progress
}

// Progress is the state of a progress bar.
type Progress struct {
	Done, Total int
	Final       bool // no update follows
}

// Text returns a bundle of plain text alone.
func Text(s string) Bundle {
	return Bundle{Data: map[string]string{"text/plain": s}}
}

// A Sink receives the output of one run of a cell. Any goroutine may call it,
// also after the cell has ended.
type Sink interface {
	// Stream appends text to Stdout or Stderr.
	Stream(name, text string)
	// Display shows a bundle. A non-empty id lets Update replace it.
	Display(id string, b Bundle)
	// Update replaces what Display showed under the same id, in any cell.
	Update(id string, b Bundle)
	// Input asks the user for one line, and returns it without its newline. It
	// returns an error when the client takes no input or the cell is interrupted.
	Input(prompt string) (string, error)
}
