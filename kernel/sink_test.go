package kernel_test

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/kerneltest"
)

// startFunc returns the client of a kernel in which the cell "go" calls f.
func startFunc(t *testing.T, f func(context.Context, output.Sink)) *kerneltest.Client {
	t.Helper()
	t.Parallel()
	return start(t, &kerneltest.Script{Funcs: map[string]func(context.Context, output.Sink){"go": f}})
}

func numbered(n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintln(&b, i, "é")
	}
	return b.String()
}

func TestHeavyPrintingIsBatchedPacedAndWhole(t *testing.T) {
	want := numbered(160_000) // 1.5 MB: more than one burst
	c := startFunc(t, func(_ context.Context, out output.Sink) {
		for line := range strings.Lines(want) {
			out.Stream(output.Stdout, line)
		}
	})
	begin := time.Now()
	r := c.Execute("go")
	elapsed := time.Since(begin)
	if r.Stdout != want || r.Stderr != "" {
		t.Errorf("got %d bytes of %d, and %q", len(r.Stdout), len(want), r.Stderr)
	}
	if len(r.Types) > 500 || elapsed < 800*time.Millisecond {
		t.Errorf("%d messages in %v would pass the server's limits", len(r.Types), elapsed)
	}
}

func TestAFloodIsCutWithANoticeThatCountsIt(t *testing.T) {
	line := strings.Repeat("x", 1023) + "\n"
	const lines = 12<<10 + 200
	c := startFunc(t, func(_ context.Context, out output.Sink) {
		out.Stream(output.Stderr, "a warning\n")
		for range lines {
			out.Stream(output.Stdout, line)
		}
		out.Stream(output.Stdout, "end\n")
	})
	r := c.Execute("go")
	total := len(r.Stdout)
	for _, notice := range regexp.MustCompile(`cut (\d+) bytes`).FindAllStringSubmatch(r.Stderr, -1) {
		n, _ := strconv.Atoi(notice[1])
		total += n
	}
	equal(t, "bytes sent or reported", total, lines*len(line)+len("end\n"))
	if !strings.HasSuffix(r.Stdout, "\nend\n") || !strings.Contains(r.Stderr, "a warning") {
		t.Errorf("the last line or the warning is missing; stderr is %q", r.Stderr)
	}
}

func TestInterruptEndsAnEndlessFloodAtOnce(t *testing.T) {
	started := make(chan struct{})
	c := startFunc(t, func(ctx context.Context, out output.Sink) {
		for i := 0; ctx.Err() == nil; i++ {
			out.Stream(output.Stdout, strings.Repeat("x", 1000))
			out.Display("", output.Text("y"))
			if i == 1200 {
				close(started)
			}
		}
	})
	cell := c.Start("go", nil)
	<-started
	c.Interrupt()
	r := c.Finish(cell, kerneltest.Patience)
	equal(t, "failure", r.Reply["ename"], "interrupt")
	if !strings.Contains(r.Stderr, "displays here") {
		t.Errorf("no notice in %q", r.Stderr)
	}
}

func TestAlternatingStreamsAndUpdatesAreMerged(t *testing.T) {
	const n = 20_000
	c := startFunc(t, func(_ context.Context, out output.Sink) {
		out.Display("d", output.Text("first"))
		for i := range n {
			out.Stream(output.Stdout, fmt.Sprintln(i, "é"))
			out.Stream(output.Stderr, fmt.Sprintln(i, "é"))
			out.Update("d", output.Text(strconv.Itoa(i)))
		}
	})
	r := c.Execute("go")
	if want := numbered(n); r.Stdout != want || r.Stderr != want {
		t.Error("text was lost or reordered")
	}
	if !strings.HasSuffix(r.Shown, "update_display_data text/plain\n19999\n") || len(r.Types) > 3000 {
		t.Errorf("%d messages, and the displays end in %q", len(r.Types), r.Shown[max(0, len(r.Shown)-60):])
	}
}

func TestEveryDisplayArrives(t *testing.T) {
	const n = 1300
	c := startFunc(t, func(_ context.Context, out output.Sink) {
		for i := range n {
			out.Display("", output.Text(strconv.Itoa(i)))
		}
	})
	equal(t, "displays", strings.Count(c.Execute("go").Shown, "display_data"), n)
}

func TestOutputComesWhileTheCellRunsAndKeepsCharactersWhole(t *testing.T) {
	resume := make(chan struct{})
	c := startFunc(t, func(_ context.Context, out output.Sink) {
		out.Stream(output.Stdout, "a\xe2\x82")
		<-resume
		out.Stream(output.Stdout, "\xac \xff")
	})
	cell := c.Start("go", nil)
	c.IOPub.NextFor(cell) // busy
	c.IOPub.NextFor(cell) // execute_input
	equal(t, "early text", kerneltest.Content(c.IOPub.NextFor(cell))["text"], "a")
	close(resume)
	equal(t, "later text", c.Finish(cell, kerneltest.Patience).Stdout, "€ \uFFFD")
}

func TestLateOutputKeepsItsCell(t *testing.T) {
	sinks := make(chan output.Sink, 1)
	c := startFunc(t, func(_ context.Context, out output.Sink) { sinks <- out })
	cell := c.Start("go", nil)
	c.Finish(cell, kerneltest.Patience)
	c.Execute("print other")
	(<-sinks).Stream(output.Stdout, "late")
	equal(t, "text", kerneltest.Content(c.IOPub.NextFor(cell))["text"], "late")
}

func TestBundleContent(t *testing.T) {
	c := startFunc(t, func(_ context.Context, out output.Sink) {
		out.Display("d", output.Bundle{
			Data:     map[string]string{"text/plain": "{}", "application/json": `{"a":1}`},
			Metadata: map[string]any{"width": math.NaN()},
			Progress: &output.Progress{},
		})
	})
	cell := c.Start("go", nil)
	c.IOPub.NextFor(cell)
	c.IOPub.NextFor(cell)
	equalJSON(t, kerneltest.Content(c.IOPub.NextFor(cell)), `{"data":{"text/plain":"{}","application/json":{"a":1}},
		"metadata":{"`+kernel.ProgressKey+`":true},"transient":{"display_id":"d"}}`)
}
