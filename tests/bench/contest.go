package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
)

func (o options) workloads() (chosen []workload, err error) {
	var known []string
	for _, w := range workloads {
		known = append(known, w.name)
		if slices.Contains(o.names, w.name) || (len(o.names) == 0 && (!w.gpuOnly || o.device != "cpu")) {
			chosen = append(chosen, w.on(o.device))
		}
	}
	for _, name := range o.names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no workload %q: they are %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

// contest times the workloads, and prints a row for each.
func contest(o options, out io.Writer) error {
	chosen, err := o.workloads()
	if err != nil {
		return err
	}
	if o.rounds < 1 {
		return fmt.Errorf("-rounds is %d, and must be at least 1", o.rounds)
	}
	var f field
	defer f.stop()
	if err := f.start(o, out); err != nil {
		return err
	}
	fmt.Fprint(out, "\nTimes are ms a step. A ratio is PyTorch's time over gradbook's.\n")
	header := []string{"Workload", "gradbook"}
	for _, column := range f.columns() {
		header = append(header, column.title)
	}
	printHeader(out, append(header, "Rate")...)
	for _, w := range chosen {
		if err := f.play(o, w, out); err != nil {
			return fmt.Errorf("%s: %w", w.name, err)
		}
	}
	return nil
}

// A column of the table is shown if its contestant takes part.
type column struct {
	title string
	of    *contestant
	cell  func(workload) string
}

func milliseconds(c *contestant) string { return figure(1e3 * median(c.times)) }

func (f *field) columns() []column {
	ratio := func(a, b *contestant) string { return fmt.Sprintf("%.2f", a.over(b)) }
	both := f.avx2
	if f.torch == nil {
		both = nil
	}
	return slices.DeleteFunc([]column{
		{"PyTorch", f.torch, func(workload) string { return milliseconds(f.torch) }},
		{"Ratio", f.torch, func(workload) string { return ratio(f.torch, f.ours) }},
		{"Goal", f.torch, func(w workload) string {
			switch {
			case w.goal == 0:
				return ""
			case f.torch.over(f.ours) < w.goal-0.005:
				return fmt.Sprint(w.goal, ", missed")
			}
			return fmt.Sprint(w.goal)
		}},
		{"AVX2", f.avx2, func(workload) string { return milliseconds(f.avx2) }},
		{"AVX2 ratio", both, func(workload) string { return ratio(f.torch, f.avx2) }},
		{"BLAS", f.blas, func(workload) string { return milliseconds(f.blas) }},
		{"Time at 10× the batch", f.tenfold, func(workload) string { return fmt.Sprintf("%.1f×", f.tenfold.over(f.ours)) }},
	}, func(c column) bool { return c.of == nil })
}

func (f *field) play(o options, w workload, out io.Writer) error {
	playing := slices.DeleteFunc(slices.Clone(f.all), func(c *contestant) bool { return c == f.blas && !strings.HasPrefix(w.name, "matmul") })
	for _, c := range playing {
		if err := c.warm(w, o.turn); err != nil {
			return err
		}
		o.restAfter(c)
	}
	limit := 0.0
	for range o.rounds {
		for _, c := range playing {
			if err := c.takeTurn(w); err != nil {
				return err
			}
			o.restAfter(c)
		}
		if f.cpu != nil && !o.cpuTime {
			measured, err := f.limit(w)
			if err != nil {
				return err
			}
			limit = max(limit, measured)
		}
	}

	cells := []string{"`" + w.name + "`", milliseconds(f.ours)}
	for _, column := range f.columns() {
		cell := ""
		if slices.Contains(playing, column.of) {
			cell = column.cell(w)
		}
		cells = append(cells, cell)
	}
	printRow(out, append(cells, w.rate(median(f.ours.times), limit))...)
	return nil
}

// limit measures the machine's best rate at what bounds a workload, or returns 0.
func (f *field) limit(w workload) (float64, error) {
	switch {
	case w.bytes > 0:
		return f.cpu.Bandwidth(w.bytes)
	case w.flops > 0:
		return f.cpu.Peak()
	}
	return 0, nil
}

func (w workload) rate(seconds, limit float64) string {
	work, unit := w.flops, "GFLOP/s"
	if w.bytes > 0 {
		work, unit = float64(w.bytes), "GB/s"
	}
	if work == 0 {
		return ""
	}
	text := fmt.Sprintf("%.0f %s", work/seconds/1e9, unit)
	if limit > 0 {
		text += fmt.Sprintf(", %.0f%% of %.0f", 100*work/seconds/limit, limit/1e9)
	}
	return text
}
