package headless

import (
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

// checkPaths makes the folders of the output files, and proves that each file can
// be written, so that no long run ends with nowhere to go.
func (r *runner) checkPaths() error {
	paths := []string{r.Output, r.JUnit}
	if r.Figures != "" {
		paths = append(paths, filepath.Join(r.Figures, "figure"))
	}
	rehearsal := errors.New("only a rehearsal")
	for _, path := range paths {
		if path == "" {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := atomicfile.Write(path, func(io.Writer) error { return rehearsal }); !errors.Is(err, rehearsal) {
			return err
		}
	}
	return nil
}

// writeFiles writes all that it can, and returns a line about each kind of file.
func (r *runner) writeFiles() (written []string, err error) {
	report := func(what string, failure error) {
		if err = errors.Join(err, failure); failure == nil {
			written = append(written, "wrote "+what)
		}
	}
	if r.Output != "" {
		report(r.Output, r.writeNotebook())
	}
	if r.JUnit != "" {
		report(r.JUnit, r.writeJUnit())
	}
	if r.Figures != "" {
		n, failure := r.writeFigures()
		report(plural(n, "figure")+" to "+r.Figures, failure)
	}
	return written, err
}

func (r *runner) writeNotebook() error {
	for _, s := range r.steps {
		if !s.tagged(tagSkip) {
			r.recorder.store(s)
		}
	}
	return r.nb.write(r.Output)
}

var figureTypes = []struct{ mime, extension string }{
	{"image/svg+xml", ".svg"}, {"image/png", ".png"}, {"image/jpeg", ".jpg"}, {"image/gif", ".gif"},
}

// writeFigures saves the final state of each picture as NOTEBOOK-CELL-N.
func (r *runner) writeFigures() (count int, err error) {
	stem := strings.TrimSuffix(filepath.Base(r.nb.Name), filepath.Ext(r.nb.Name))
	for _, s := range r.steps {
		n := 0
		for _, e := range r.recorder.snapshot(s) {
			picture, extension := figure(e.bundle)
			if picture == nil {
				continue
			}
			n++
			path := filepath.Join(r.Figures, fmt.Sprintf("%s-cell%d-%d%s", stem, s.number, n, extension))
			if err := atomicfile.Write(path, func(w io.Writer) error { _, err := io.Copy(w, picture); return err }); err != nil {
				return count, err
			}
			count++
		}
	}
	return count, nil
}

// figure returns the picture in a bundle, or nil.
func figure(b output.Bundle) (picture io.Reader, extension string) {
	for _, t := range figureTypes {
		if text, ok := b.Data[t.mime]; ok {
			if picture = strings.NewReader(text); t.extension != ".svg" {
				picture = base64.NewDecoder(base64.StdEncoding, picture)
			}
			return picture, t.extension
		}
	}
	return nil, ""
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Time     string      `xml:"time,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string        `xml:"classname,attr"`
	Name    string        `xml:"name,attr"`
	Time    string        `xml:"time,attr"`
	Failure *junitVerdict `xml:"failure"`
	Skipped *junitVerdict `xml:"skipped"`
	Stdout  string        `xml:"system-out,omitempty"`
	Stderr  string        `xml:"system-err,omitempty"`
}

type junitVerdict struct {
	Type    string `xml:"type,attr,omitempty"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// junitText is how much of the end of each stream a test case holds. Common XML
// parsers refuse text of 10 MB.
const junitText = 64 << 10

func (r *runner) writeJUnit() error {
	suite := junitSuite{Name: filepath.Base(r.nb.Name), Tests: len(r.steps)}
	var total float64
	count := 0
	for _, s := range r.steps {
		c := junitCase{Class: suite.Name, Name: s.title(), Time: fmt.Sprintf("%.3f", s.elapsed.Seconds())}
		if s.runnable() {
			// A cell has one name whether or not the run reached it, as CI histories need.
			count++
			c.Name = (&step{cell: s.cell, number: count}).title()
		} else {
			c.Name = "skipped cell (" + c.Name + ")"
		}
		total += s.elapsed.Seconds()
		switch {
		case s.skipped != "":
			c.Skipped = &junitVerdict{Message: s.skipped}
			suite.Skipped++
		case s.failed():
			c.Failure = &junitVerdict{s.failure.Name, plain(s.failure.Message), plain(strings.Join(s.failure.Report(), "\n"))}
		case s.difference != "":
			c.Failure = &junitVerdict{"difference", "the output differs from the stored one", s.difference}
		}
		if c.Failure != nil {
			suite.Failures++
		}
		streams := map[string][]byte{}
		for _, e := range r.recorder.snapshot(s) {
			streams[e.stream] = append(streams[e.stream], e.text...)
		}
		c.Stdout, c.Stderr = lastText(streams[output.Stdout]), lastText(streams[output.Stderr])
		suite.Cases = append(suite.Cases, c)
	}
	suite.Time = fmt.Sprintf("%.3f", total)
	report := struct {
		XMLName xml.Name   `xml:"testsuites"`
		Suite   junitSuite `xml:"testsuite"`
	}{Suite: suite}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(r.JUnit, func(w io.Writer) error { _, err := fmt.Fprintf(w, "%s%s\n", xml.Header, text); return err })
}

func lastText(text []byte) string {
	if cut := len(text) - junitText; cut > 0 {
		return fmt.Sprintf("[%d earlier bytes are left out]\n%s", cut, plain(string(text[cut:])))
	}
	return plain(string(text))
}
