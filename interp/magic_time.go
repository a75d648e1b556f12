package interp

import (
	"fmt"
	"slices"
	"time"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/tensor"
)

// timed returns how long f takes, with the work that it queues on devices.
func timed(f func()) time.Duration {
	tensor.Sync()
	start := time.Now()
	f()
	tensor.Sync()
	return time.Since(start)
}

// seconds formats a time to three digits.
func seconds(s float64) string {
	for _, unit := range []string{"s", "ms", "µs"} {
		if s >= 999.5 {
			return fmt.Sprintf("%.0f %s", s, unit)
		}
		if s >= 0.9995 {
			return fmt.Sprintf("%.3g %s", s, unit)
		}
		s *= 1000
	}
	return fmt.Sprintf("%.3g ns", s)
}

// timeCell is timed for the rest of a cell. A device reports its faults when it is
// waited for, as a panic.
func timeCell(rest func() error) (elapsed time.Duration, err error) {
	defer func() {
		if r := recover(); r != nil && err == nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	elapsed = timed(func() { err = rest() })
	return elapsed, err
}

func (e *execution) time(rest func() error) error {
	elapsed, err := timeCell(rest)
	if err == nil {
		e.print("Wall time: " + seconds(elapsed.Seconds()) + "\n")
	}
	return err
}

func (e *execution) profile(rest func() error) error {
	stop := lifetime.Profile()
	elapsed, err := timeCell(rest)
	stats := stop()
	if err != nil && len(stats) == 0 {
		return err
	}
	row := func(name string, d time.Duration, more string) string {
		return fmt.Sprintf("%s\t%s\t%.1f%%\t%s", name, seconds(d.Seconds()), 100*d.Seconds()/elapsed.Seconds(), more)
	}
	rows, other := []string{"operation\ttime\tshare\tcalls\tbytes"}, elapsed
	for _, op := range stats {
		rows, other = append(rows, row(op.Name, op.Time, fmt.Sprintf("%d\t%s", op.Calls, lifetime.Size(op.Bytes)))), other-op.Time
	}
	e.printTable(append(rows, row("(other code)", max(other, 0), "\t"), row("(whole cell)", elapsed, "\t")))
	return err
}

func (e *execution) timeit(p part, code string) error {
	source := e.source(p.line, check.Timed(code))
	source.Lines[p.line] = check.Timed(code) // so that a caret points right
	return e.runCode(source)
}

// timeIt runs f in rounds of a tenth of a second or more, and prints the time of
// one run.
func timeIt(f func()) {
	const rounds, least, budget = 7, 100 * time.Millisecond, 5 * time.Second
	runs := 1
	round := func() time.Duration {
		return timed(func() {
			for range runs {
				tensor.Scope(f)
			}
		})
	}
	for elapsed := round(); elapsed < least; elapsed = round() {
		runs = max(runs+1, int(float64(runs)*min(100, 1.2*float64(least)/float64(elapsed+1))))
	}
	var times []float64
	for start := time.Now(); len(times) < rounds && (len(times) < 3 || time.Since(start) < budget); {
		times = append(times, round().Seconds()/float64(runs))
	}
	slices.Sort(times)
	task.Current().Job.Sink.Stream(output.Stdout, fmt.Sprintf("%s a run (median of %d rounds of %d; from %s to %s)\n",
		seconds(times[len(times)/2]), len(times), runs, seconds(times[0]), seconds(times[len(times)-1])))
}
