package interp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
)

// holdings returns the tensors that a variable leads to, and their bytes.
func (s *Session) holdings(d *check.Decl) (list []lifetime.Holding, bytes int64) {
	if v := s.variables[d]; v.Type.MayHoldTensors() {
		rt.WithMapsLocked(func() { list = lifetime.Holdings(v.Value()) })
	}
	for _, h := range list {
		bytes += h.Bytes
	}
	return list, bytes
}

// holders names the variables for an out-of-memory error.
func (s *Session) holders() (list []lifetime.Holder) {
	rt.Thawed(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, d := range s.notebook.Variables() {
			if _, bytes := s.holdings(d); bytes > 0 {
				list = append(list, lifetime.Holder{Name: d.Names[0], Bytes: bytes})
			}
		}
	})
	return list
}

// describeHoldings gives the first few shapes, grouped by dtype and device.
func describeHoldings(list []lifetime.Holding) string {
	const most = 4
	var words []string
	shown := list[:min(len(list), most)]
	for i, h := range shown {
		if h.Released {
			words = append(words, "released")
			continue
		}
		words = append(words, fmt.Sprint(h.Shape))
		if i+1 == len(shown) || shown[i+1].DType != h.DType || shown[i+1].Device != h.Device || shown[i+1].Released {
			words = append(words, h.DType, h.Device)
		}
	}
	if len(list) > most {
		words = append(words, fmt.Sprintf("and %d more", len(list)-most))
	}
	return strings.Join(words, " ")
}

func (e *execution) who(part, string) error {
	lifetime.Sweep() // for the code above it in the same cell
	e.mu.Lock()
	rows := []string{"name\ttype\tcell\tbytes\ttensors"}
	for _, d := range e.notebook.Variables() {
		typ, size := d.TypeText(), ""
		if runes := []rune(typ); len(runes) > 50 {
			typ = string(runes[:47]) + "..."
		}
		if d.Stale != "" {
			typ += " (stale)"
		}
		list, bytes := e.holdings(d)
		if len(list) > 0 {
			size = lifetime.Size(bytes)
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%d\t%s\t%s", d.Names[0], typ, d.Source.Cell, size, describeHoldings(list)))
	}
	rest := e.unnamed()
	e.mu.Unlock()
	if len(rows) == 1 {
		rows = []string{"The notebook has no variables."}
	}
	e.printTable(rows)
	if rest > 0 {
		e.print("Closures, channels, goroutines and packages hold " + lifetime.Size(rest) + " more.\n")
	}
	return nil
}

// unnamed returns the live bytes that no walk from a variable finds.
func (s *Session) unnamed() int64 {
	var values []any
	for _, d := range s.notebook.Variables() {
		if v := s.variables[d]; v.Type.MayHoldTensors() {
			values = append(values, v.Value())
		}
	}
	var list []lifetime.Holding
	rt.WithMapsLocked(func() { list = lifetime.Holdings(values) })
	rest := lifetime.Report().Live
	for _, h := range list {
		rest -= h.Bytes
	}
	return rest
}

func (e *execution) mem(part, string) error {
	lifetime.Sweep() // for the code above it in the same cell
	usage := lifetime.Report()
	rows := []string{"device\tlive\tpeak\tcached\tlimit"}
	for _, d := range usage.Devices {
		rows = append(rows, strings.Join([]string{d.Name, lifetime.Size(d.Live), lifetime.Size(d.Peak), lifetime.Size(d.Cached), lifetime.Size(d.Limit)}, "\t"))
	}
	if len(usage.Cells) > 0 {
		rows = append(rows, "", "made in\tlive")
	}
	for _, c := range usage.Cells {
		place := task.Place(c.Cell)
		if c.Cell == 0 {
			place = "no cell"
		}
		rows = append(rows, place+"\t"+lifetime.Size(c.Live))
	}
	e.printTable(append(rows, "", fmt.Sprintf("The last cell released %s in %d buffers.", lifetime.Size(e.released.Bytes), e.released.Buffers)))
	return nil
}

func (e *execution) drop(_ part, argument string) error {
	names := strings.FieldsFunc(argument, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
	if err := e.dropNames(names); err != nil {
		return err
	}
	lifetime.Sweep()
	return nil
}

func (e *execution) dropNames(names []string) (err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer catchOwnFault(&err)
	if i := slices.IndexFunc(names, func(name string) bool { return e.notebook.Lookup(name) == nil }); i >= 0 {
		return fmt.Errorf("%%drop: the notebook has no %s, so nothing was dropped", names[i])
	}
	for _, name := range names {
		e.apply(e.notebook.Drop(name, fmt.Sprintf("undefined: %s, which was dropped in cell %d", name, e.cell.Number)), nil)
	}
	return nil
}

func (e *execution) resetMagic(part, string) error {
	e.job.End() // the job may have goroutines, and so be stopped with the rest
	e.reset()
	e.begin(e.job.Sink)
	return nil
}
