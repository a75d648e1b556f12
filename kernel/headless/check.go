package headless

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
)

// DefaultTolerance allows for the rounding that differs between CPUs and devices.
const DefaultTolerance = 1e-3

const (
	// nearZero is the size below which numbers are compared absolutely, since a
	// result that should be zero has no digits in common from run to run.
	nearZero = 1e-3
	// pixelTolerance is the share of a picture's pixels that may differ visibly.
	pixelTolerance = 0.005
	maxPixels      = 1 << 26
)

var (
	number     = regexp.MustCompile(`-?(\d+\.\d*|\.\d+|\d+)([eE][-+]?\d+)?`)
	cellNumber = regexp.MustCompile(`\bcell \d+`)
	// Warnings are advice and not results, and each version has more of them.
	warning = regexp.MustCompile(`(?m)^warning: .*\n?`)
	// A magic prints these, and they differ in every run. A profile's table is the
	// end of its cell's text.
	timingMagic = regexp.MustCompile(`(?m)^\s*%%?(time|timeit|profile)\b`)
	timings     = regexp.MustCompile(`(?m)Wall time: .*|\S+ \S+ a run \(median of .*|operation +time +share(?s:.*)`)
)

// A transcript is what a check sees of a cell's outputs.
type transcript struct {
	lines    []string
	pictures []string // PNG, in base64
}

// compare returns how two lists of outputs in nbformat differ, or "".
func compare(stored, fresh []byte, source string, tolerance float64) string {
	timed := timingMagic.MatchString(source)
	was, err := transcribe(stored, timed)
	if err != nil {
		return "the stored outputs are malformed: " + err.Error()
	}
	now, err := transcribe(fresh, timed)
	if err != nil {
		return "the fresh outputs are malformed: " + err.Error()
	}
	if text := diff(was.lines, now.lines, func(a, b string) bool { return sameLine(a, b, tolerance) }); text != "" {
		return text
	}
	for i := range min(len(was.pictures), len(now.pictures)) {
		if !samePicture(was.pictures[i], now.pictures[i]) {
			return fmt.Sprintf("picture %d has changed", i+1)
		}
	}
	return ""
}

// transcribe puts each stream, and then the displays, in a section of their own,
// because the order between them depends on timing.
func transcribe(raw []byte, timed bool) (transcript, error) {
	var outputs []struct {
		Type                string `json:"output_type"`
		Name, Ename, Evalue string
		Text                multiline
		Data, Metadata      fields
	}
	var t transcript
	if err := json.Unmarshal(raw, &outputs); err != nil {
		return t, err
	}
	var stdout, stderr, shown strings.Builder
	for _, o := range outputs {
		switch {
		case o.Type == "stream" && o.Name == output.Stdout:
			stdout.WriteString(string(o.Text))
		case o.Type == "stream":
			stderr.WriteString(string(o.Text))
		case o.Type == "error":
			// The numbers of cells depend on the session that stored the notebook.
			fmt.Fprintf(&shown, "[error] %s: %s\n", o.Ename, cellNumber.ReplaceAllString(o.Evalue, "cell N"))
		case o.Metadata[kernel.ProgressKey] == nil:
			var text, picture multiline
			if err := o.Data.get("text/plain", &text); err != nil {
				return t, err
			}
			if err := o.Data.get("image/png", &picture); err != nil {
				return t, err
			}
			fmt.Fprintf(&shown, "[%s]\n%s\n", strings.Join(slices.Sorted(maps.Keys(o.Data)), ", "), text)
			if picture != "" {
				t.pictures = append(t.pictures, string(picture))
			}
		}
	}
	printed := stdout.String()
	if timed {
		printed = timings.ReplaceAllString(printed, "[timing]")
	}
	t.lines = visibleLines(printed)
	if errs := visibleLines(cellNumber.ReplaceAllString(warning.ReplaceAllString(stderr.String(), ""), "cell N")); len(errs) > 0 {
		t.lines = append(append(t.lines, "[stderr]"), errs...)
	}
	t.lines = append(t.lines, visibleLines(shown.String())...)
	return t, nil
}

// visibleLines returns lines as a front end shows them, where a carriage return
// writes over the start of its line.
func visibleLines(text string) (lines []string) {
	for line := range strings.Lines(plain(text)) {
		var visible []rune
		for part := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), "\r") {
			over := []rune(part)
			visible = append(over, visible[min(len(over), len(visible)):]...)
		}
		lines = append(lines, string(visible))
	}
	return lines
}

// sameLine compares words exactly, and numbers by value. The amount of space does
// not count, because it follows the width of numbers in aligned output.
func sameLine(a, b string, tolerance float64) bool {
	if a == b {
		return true
	}
	sameWords := func(x, y string) bool { return slices.Equal(strings.Fields(x), strings.Fields(y)) }
	return slices.EqualFunc(number.Split(a, -1), number.Split(b, -1), sameWords) &&
		slices.EqualFunc(number.FindAllString(a, -1), number.FindAllString(b, -1), func(x, y string) bool {
			return sameNumber(x, y, tolerance)
		})
}

// sameNumber compares two integers exactly: they are counts, labels and shapes.
func sameNumber(a, b string, tolerance float64) bool {
	if !strings.ContainsAny(a+b, ".eE") {
		return a == b || strings.Trim(a+b, "-0") == ""
	}
	x, errX := strconv.ParseFloat(a, 64)
	y, errY := strconv.ParseFloat(b, 64)
	if errX != nil || errY != nil {
		return a == b
	}
	return math.Abs(x-y) <= tolerance*max(math.Abs(x), math.Abs(y), nearZero)
}

func samePicture(a, b string) bool {
	if a == b {
		return true
	}
	x, y := decodePicture(a), decodePicture(b)
	if x == nil || y == nil || x.Bounds() != y.Bounds() {
		return false
	}
	const visible = 0x0800 // of 0xffff
	far := func(p, q uint32) bool { return max(p, q)-min(p, q) > visible }
	size, differing := x.Bounds().Size(), 0
	for i := range size.X * size.Y {
		r1, g1, b1, a1 := x.At(i%size.X, i/size.X).RGBA()
		r2, g2, b2, a2 := y.At(i%size.X, i/size.X).RGBA()
		if far(r1, r2) || far(g1, g2) || far(b1, b2) || far(a1, a2) {
			differing++
		}
	}
	return float64(differing) <= pixelTolerance*float64(size.X*size.Y)
}

// decodePicture returns nil for what is not a PNG of a sane size.
func decodePicture(text string) image.Image {
	config, err := png.DecodeConfig(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil || config.Width*config.Height > maxPixels {
		return nil
	}
	picture, err := png.Decode(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err != nil {
		return nil
	}
	return picture
}
