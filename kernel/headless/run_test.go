package headless

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/kerneltest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%.2000s", what, diff)
	}
}

func contains(t *testing.T, text string, fragments ...string) {
	t.Helper()
	for _, f := range fragments {
		if !strings.Contains(text, f) {
			t.Errorf("%q is not in %.2000q", f, text)
		}
	}
}

// notebook returns a notebook of code cells, each with a stale output. A cell may
// start with "[TAG]".
func notebook(cells ...string) string {
	var list []string
	for i, code := range cells {
		tags := []string{}
		if rest, ok := strings.CutPrefix(code, "["); ok {
			var tag string
			tag, code, _ = strings.Cut(rest, "]")
			tags = append(tags, tag)
		}
		list = append(list, fmt.Sprintf(`{"cell_type":"code","id":"c%d","execution_count":9,"metadata":{"tags":%s},"source":%s,
			"outputs":[{"output_type":"stream","name":"stdout","text":"stale"}]}`, i, must(json.Marshal(tags)), must(json.Marshal(code))))
	}
	return `{"nbformat":4,"nbformat_minor":5,"metadata":{},"cells":[` + strings.Join(list, ",") + `]}`
}

type result struct {
	err                   error
	stdout, stderr, saved string
}

// outputs returns each cell's count and outputs, as compact JSON.
func (r result) outputs() (cells []string) {
	var nb struct{ Cells []fields }
	must(0, json.Unmarshal([]byte(r.saved), &nb))
	for _, c := range nb.Cells {
		var b bytes.Buffer
		must(0, json.Compact(&b, c["outputs"]))
		cells = append(cells, string(c["execution_count"])+" "+b.String())
	}
	return cells
}

type funcs = map[string]func(context.Context, output.Sink)

func run(ctx context.Context, t *testing.T, text string, o Options, fs funcs) result {
	t.Helper()
	var stdout, stderr strings.Builder
	o.Stdout, o.Stderr = &stdout, &stderr
	if o.Output == "" {
		o.Output = filepath.Join(t.TempDir(), "new", "out.ipynb")
	}
	script := &kerneltest.Script{Funcs: fs}
	err := Run(ctx, must(Parse("nb.ipynb", []byte(text))), script, o)
	equal(t, "calls of Close", script.Closed.Load(), 1)
	saved, _ := os.ReadFile(o.Output)
	return result{err, stdout.String(), stderr.String(), string(saved)}
}

func TestRunRecordsAndPrints(t *testing.T) {
	r := run(t.Context(), t, notebook("print a\r\nprint b\r\nwarn c\nshow d one\nresult 7", " \n", "update d two\nask name?\nwhoami"),
		Options{Stdin: strings.NewReader("Ada\r\n")}, nil)
	equal(t, "error", r.err, nil)
	equal(t, "stdout", r.stdout, "a\nb\none\n7\nAda\n2 c2\ntwo\n")
	contains(t, r.stderr, "c\nname?", "nb.ipynb: ran 2 cells in")
	equal(t, "outputs", r.outputs(), []string{
		`1 [{"name":"stdout","output_type":"stream","text":["a\n","b\n"]},{"name":"stderr","output_type":"stream","text":["c\n"]},` +
			`{"data":{"text/plain":["two"]},"metadata":{},"output_type":"display_data"},` +
			`{"data":{"text/plain":["7"]},"execution_count":1,"metadata":{},"output_type":"execute_result"}]`,
		`null []`,
		`2 [{"name":"stdout","output_type":"stream","text":["Ada\n","2 c2\n"]}]`,
	})
}

func TestFailureTimeoutAndInterruptSaveTheNotebookSoFar(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	for _, test := range []struct {
		code, name, report string
		options            Options
	}{
		{"fail why", "panic", "cell 2 (print b) failed: panic", Options{}},
		{"wait", "timeout", "cell 2 ran longer than 200ms", Options{Timeout: 200 * time.Millisecond, AllowErrors: true}},
		{"ctrl-c", "interrupt", "interrupted in cell 2 (print b)", Options{AllowErrors: true}},
	} {
		r := run(ctx, t, notebook("print a", "print b\n"+test.code, "print c"), test.options,
			funcs{"ctrl-c": func(context.Context, output.Sink) { interrupt() }})
		if !errors.Is(r.err, ErrFailed) {
			t.Errorf("%s: Run returned %v", test.code, r.err)
		}
		contains(t, r.stderr, test.report)
		contains(t, r.outputs()[1], `["b\n"]`, `"ename":"`+test.name)
		equal(t, "the cell after", r.outputs()[2], "null []")
	}
	r := run(ctx, t, notebook("print a"), Options{}, nil)
	if !errors.Is(r.err, ErrFailed) || r.stdout != "" {
		t.Errorf("an interrupt before the first cell gave %v and %q", r.err, r.stdout)
	}
}

func TestALateFailureFailsItsCellAndEndsTheRun(t *testing.T) {
	var first kernel.LateSink
	fs := funcs{
		"start": func(_ context.Context, out output.Sink) { first = out.(kernel.LateSink) },
		"late":  func(context.Context, output.Sink) { first.FailLate(&kernel.Failure{Name: "panic", Message: "worker"}) },
	}
	junit := filepath.Join(t.TempDir(), "report.xml")
	r := run(t.Context(), t, notebook("start", "late\nwait", "print never"), Options{JUnit: junit}, fs)
	contains(t, fmt.Sprint(r.err, r.stderr), ErrFailed.Error(), "panic: worker", "cell 1 (start) failed: panic")
	contains(t, r.outputs()[0], `"evalue":"worker"`)
	contains(t, string(must(os.ReadFile(junit))), `message="worker"`)
	equal(t, "the cell after", r.outputs()[2], "null []")

	r = run(t.Context(), t, notebook("start", "late", "print on"), Options{AllowErrors: true}, fs)
	equal(t, "error", r.err, nil)
	contains(t, r.stdout+r.stderr, "on\n", "1 failed")
}

func TestStalledReaderDoesNotKeepATimeoutFromSaving(t *testing.T) {
	unread, stdout := io.Pipe()
	defer unread.Close()
	var stderr strings.Builder
	o := Options{Timeout: 50 * time.Millisecond, Output: filepath.Join(t.TempDir(), "out.ipynb"), Stdout: stdout, Stderr: &stderr}
	err := Run(t.Context(), must(Parse("nb.ipynb", []byte(notebook("print a")))), &kerneltest.Script{}, o)
	contains(t, fmt.Sprint(err, &stderr, string(must(os.ReadFile(o.Output)))), ErrFailed.Error(), "failed: timeout", `"a\n"`)
}

func TestTagsAndAllowErrors(t *testing.T) {
	r := run(t.Context(), t, notebook("[skip-execution]fail no", "[raises-exception]fail yes", "[raises-exception]print a"), Options{}, nil)
	equal(t, "error", r.err, nil)
	contains(t, r.outputs()[0], "9 ", "stale")
	contains(t, r.outputs()[1], "1 ", `"evalue":"yes"`)

	r = run(t.Context(), t, notebook("fail first", "print a"), Options{AllowErrors: true}, nil)
	equal(t, "error", r.err, nil)
	contains(t, r.stdout+r.stderr, "a\n", "panic: first", "1 failed")
}

func TestParameters(t *testing.T) {
	text := notebook("print before", "[parameters]print defaults", "print after")
	for _, value := range []string{"1", "2"} { // the second run replaces the first's cell
		r := run(t.Context(), t, text, Options{Parameters: []Parameter{{"rate", value}}}, nil)
		equal(t, "stdout", r.stdout, "before\ndefaults\nrate="+value+"\nafter\n")
		equal(t, "injected cells", strings.Count(r.saved, tagInjected), 1)
		text = r.saved
	}
	for want, text := range map[string]string{"-p nope: no variable": text, "no cell tagged": notebook("print a")} {
		r := run(t.Context(), t, text, Options{Parameters: []Parameter{{"nope", "1"}}}, nil)
		contains(t, fmt.Sprint(r.err), want)
		equal(t, "the saved notebook", r.saved, "")
	}
}

func TestUnwritablePathIsFoundBeforeAnyCellRuns(t *testing.T) {
	r := run(t.Context(), t, notebook("print a"), Options{Output: t.TempDir()}, nil)
	if r.err == nil || errors.Is(r.err, ErrFailed) || r.stdout != "" {
		t.Errorf("got %v after %q", r.err, r.stdout)
	}
}

func TestJUnitAndFigures(t *testing.T) {
	dir := t.TempDir()
	o := Options{JUnit: filepath.Join(dir, "report.xml"), Figures: filepath.Join(dir, "figures")}
	run(t.Context(), t, notebook("print <&\x1b[31m\x00\ndraw", "[skip-execution]x", "fail ]]>", "print late"), o,
		funcs{"draw": func(_ context.Context, out output.Sink) {
			out.Display("c", output.Bundle{Data: map[string]string{"image/svg+xml": "<svg>early</svg>"}})
			out.Display("", output.Bundle{Data: map[string]string{"image/png": base64.StdEncoding.EncodeToString([]byte("\x89PNG"))}})
			out.Update("c", output.Bundle{Data: map[string]string{"image/svg+xml": "<svg>final</svg>"}})
		}})
	equal(t, "curve", string(must(os.ReadFile(filepath.Join(o.Figures, "nb-cell1-1.svg")))), "<svg>final</svg>")
	equal(t, "picture", string(must(os.ReadFile(filepath.Join(o.Figures, "nb-cell1-2.png")))), "\x89PNG")
	var report struct {
		Suite junitSuite `xml:"testsuite"`
	}
	must(0, xml.Unmarshal(must(os.ReadFile(o.JUnit)), &report))
	s := report.Suite
	equal(t, "tests, failures and skips", []int{s.Tests, s.Failures, s.Skipped}, []int{4, 1, 2})
	equal(t, "stdout", s.Cases[0].Stdout, "<&\uFFFD\n")
	equal(t, "failure", *s.Cases[2].Failure, junitVerdict{"panic", "]]>", "panic: ]]>"})
	equal(t, "a cell that was not reached", s.Cases[3].Name, "cell 3 (print late)")
}

func TestEndlessTextIsCutInTheNotebookAlone(t *testing.T) {
	text := strings.Repeat("x", maxStreamBytes+5)
	r := run(t.Context(), t, notebook("flood"), Options{}, funcs{"flood": func(_ context.Context, out output.Sink) { out.Stream(output.Stdout, text) }})
	equal(t, "bytes printed", len(r.stdout), len(text))
	contains(t, r.saved[len(r.saved)-1000:], "cut 5 bytes")
}

func bar(text string, final bool) output.Bundle {
	b := output.Text(text)
	b.Progress = &output.Progress{Final: final}
	return b
}

func TestLogGetsAFewPlainLines(t *testing.T) {
	var stdout, stderr strings.Builder
	c := &console{stdout: &stdout, stderr: &stderr, changed: map[string]output.Bundle{}, logged: time.Now()}
	c.begin("cell 1 (train)")
	for second := range 3600 {
		c.display("outer", bar(fmt.Sprintf("%d/3600", second), false))
		c.display(fmt.Sprint("inner", second), bar("inner", false))
		c.display(fmt.Sprint("inner", second), bar("inner", true))
		c.display("curve", output.Text(fmt.Sprint("loss ", second)))
		c.showStatus(c.started.Add(time.Duration(second) * time.Second))
	}
	c.display("outer", bar("3600/3600", true))
	c.end()
	equal(t, "stdout", stdout.String(), "loss 3599\n")
	log := stderr.String()
	contains(t, log, "cell 1:  5/3600  loss 5\n", "\n3600/3600\n")
	if n := strings.Count(log, "\n"); n > 45 || strings.ContainsAny(log, "\r\x1b") || strings.Contains(log, "inner") {
		t.Errorf("an hour gave %d lines: %q", n, log)
	}
}

func TestTerminalGetsALiveLineThatOutputReplaces(t *testing.T) {
	var screen strings.Builder
	c := &console{stdout: &screen, stderr: &screen, changed: map[string]output.Bundle{}, width: func() int { return 20 }}
	c.begin("cell 1 (train)")
	c.display("bar", bar("1/2 and more than fits", false))
	c.showStatus(time.Now())
	c.stream(output.Stdout, "half a ")
	c.showStatus(time.Now())
	c.stream(output.Stdout, "line\n")
	equal(t, "screen", screen.String(), "\rcell 1:  1/2 and...\x1b[K\r\x1b[Khalf a line\n")
}

func TestInputEndsWithAnInterruptAndLosesNoLine(t *testing.T) {
	from, to := io.Pipe()
	r := &lineReader{from: from}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := r.line(ctx); err == nil {
		t.Error("an interrupted read succeeded")
	}
	must(io.WriteString(to, "last"))
	to.Close()
	equal(t, "line", must(r.line(t.Context())), "last")
	if _, err := r.line(t.Context()); !errors.Is(err, io.EOF) {
		t.Errorf("the end gave %v", err)
	}
}
