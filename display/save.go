package display

import (
	"encoding/csv"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gradbook/gradbook/display/internal/chart"
	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

// Save writes the whole curve to a .png or .svg file, on white, or every point to a .csv
// file with the columns series, x and y, and run if it has runs. A failed Save leaves the
// old file as it was.
func (c *Curve) Save(path string) error {
	switch extension(path) {
	case ".png", ".svg":
		return save(path, c.open("Save").figure(false))
	case ".csv":
		return saveOnce(path, c.open("Save").writeCSV)
	}
	return fmt.Errorf("cannot save a curve as %s: the name must end in .png, .svg or .csv", path)
}

func (c *curve) writeCSV(to io.Writer) error {
	c.reading.Lock()
	defer c.reading.Unlock()
	all, columns, writeX := c.record(), 3, exact
	if slices.ContainsFunc(all, func(s *series) bool { return s.run.name != "" }) {
		columns = 4
	}
	if zone := c.frame().Zone; zone != nil {
		writeX = func(x float64) string { return chart.Date(x).In(zone).Format(time.RFC3339Nano) }
	}
	w := csv.NewWriter(to)
	_ = w.Write([]string{"series", "x", "y", "run"}[:columns]) // Error reports what fails
	for _, s := range all {
		name, run := noFormula(s.name), noFormula(s.run.name)
		for _, p := range s.points {
			_ = w.Write([]string{name, writeX(p.X), exact(p.Y), run}[:columns])
		}
	}
	w.Flush()
	return w.Error()
}

// noFormula puts an apostrophe before a name that a spreadsheet would compute.
func noFormula(name string) string {
	if _, err := strconv.ParseFloat(name, 64); err != nil && strings.IndexAny(name, "=+-@\t\r") == 0 {
		return "'" + name
	}
	return name
}

func exact(v float64) string {
	if v == math.Trunc(v) && math.Abs(v) < 1e15 {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', -1, 64)
}

// saveOnce leaves a file that several ranks save to rank 0.
func saveOnce(path string, fill func(io.Writer) error) error {
	return ranks.WriteOnce(path, func() error { return atomicfile.Write(path, fill) })
}

func save(path string, f *chart.Figure) error {
	return saveOnce(path, func(w io.Writer) (err error) {
		if extension(path) == ".svg" {
			_, err = io.WriteString(w, f.SVG(chart.Paper))
		} else {
			_, err = w.Write(f.PNG(chart.Paper, 2))
		}
		return err
	})
}
