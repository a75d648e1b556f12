package interp

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/gradbook/gradbook/internal/engine/lifetime"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/interp/check"
	"github.com/gradbook/gradbook/interp/rt"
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

// timeCode is timed for cell code, less the time that compiling it takes. A device
// reports its faults when it is waited for, as a panic.
func (e *execution) timeCode(run func() error) (elapsed time.Duration, err error) {
	defer func() {
		if r := recover(); r != nil && err == nil {
			err = fmt.Errorf("%v", r)
		}
	}()
	before := e.compiling
	elapsed = timed(func() { err = run() })
	return elapsed - (e.compiling - before), err
}

func (e *execution) printTime(run func() error) error {
	elapsed, err := e.timeCode(run)
	if err == nil {
		e.print("Wall time: " + seconds(elapsed.Seconds()) + "\n")
	}
	return err
}

func (e *execution) time(rest []part) error {
	return e.printTime(func() error { return e.runParts(rest) })
}

func (e *execution) timeLine(p part, code string) error {
	return e.printTime(func() error { return e.runCode(e.argumentSource(p, code)) })
}

func (e *execution) profile(rest []part) error {
	stop := lifetime.Profile()
	elapsed, err := e.timeCode(func() error { return e.runParts(rest) })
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

var timeitFlag = regexp.MustCompile(`^-[nr]\s*\d+\s`)

func (e *execution) timeit(p part, code string) error {
	if timeitFlag.MatchString(code) {
		return errors.New("%timeit takes no -n or -r: it chooses the counts itself")
	}
	return e.runTimed(e.argumentSource(p, code))
}

func (e *execution) timeitCell(rest []part) error {
	if len(rest) != 1 || rest[0].magic {
		return errors.New("%%timeit needs Go code below it, and no other magic")
	}
	return e.runTimed(e.source(rest[0].line, rest[0].text))
}

func (e *execution) runTimed(source *check.Source) error {
	source.Timed = true
	err := e.runCode(source)
	if fault, ok := errors.AsType[*rt.Fault](err); ok && len(fault.Calls) > 0 {
		fault.Calls[len(fault.Calls)-1].Function = "" // the statements run as a func literal
	}
	return err
}

// timeIt runs f in rounds of a tenth of a second or more, and prints the time of
// one run.
func timeIt(f func()) {
	const rounds, least, budget = 7, 100 * time.Millisecond, 5 * time.Second
	runs, run := 1, func() { f(); lifetime.Compute() }
	round := func() time.Duration {
		return timed(func() {
			for range runs {
				tensor.Scope(run)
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
