package tests

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
)

const validate = "import nbformat, sys; [nbformat.validate(nbformat.read(f, nbformat.NO_CONVERT)) for f in sys.argv[1:]]"

func TestRunTrainsTheBuiltInNotebookWithNothingInstalled(t *testing.T) {
	u := newUser(t)
	stdout, stderr := u.run(0, gradbook(t), "run", "-o", "out.ipynb", "--figures", "figures", "--junit", "report.xml")
	m := regexp.MustCompile(`(?i)test accuracy\D*([\d.]+)`).FindStringSubmatch(stdout)
	if m == nil || must(strconv.ParseFloat(m[1], 64)) < 0.89 {
		t.Errorf("no good test accuracy in:\n%s", stdout)
	}
	if strings.ContainsAny(stdout+stderr, "\r\x1b") {
		t.Errorf("a log got terminal codes: %q", stdout+stderr)
	}
	contains(t, u.read("out.ipynb"), "image/svg+xml")
	contains(t, u.read("report.xml"), `failures="0"`)
	if len(must(filepath.Glob(u.path("figures/digits-*.svg")))) == 0 {
		t.Error("no figure was written")
	}

	_, stderr = u.run(0, gradbook(t), "run", "out.ipynb", "--check")
	contains(t, stderr, "the outputs match")
	_, stderr = u.run(1, gradbook(t), "run", "out.ipynb", "--check", "-p", "epochs=1", "-o", "short.ipynb")
	contains(t, stderr, "differs from its stored output", "\n- ", "\n+ ")

	u.run(0, tooltest.Python(t, "nbformat"), "-W", "error", "-c", validate, "out.ipynb", "short.ipynb")
}

func TestRunParametersAreValuesOfTheirOwnTypes(t *testing.T) {
	u := newUser(t)
	u.write("sub/data.txt", "beside the notebook")
	u.write("sub/nb.ipynb", notebook(
		"epochs := 3\nvar rate float32 = 0.1\nname := \"a\"\nfast := false",
		`fmt.Printf("%v %T %v %s %v\n", epochs, rate, rate, name, fast)`,
		`fmt.Println(string(must(os.ReadFile("data.txt"))))`,
	))
	const text = `"; os.Exit(7); "` + "\n`é"
	stdout, _ := u.run(0, gradbook(t), "run", "-p", "epochs=5", "sub/nb.ipynb", "-p", "rate=1", "-p", "name="+text, "-p", "fast=true")
	if want := "5 float32 1 " + text + " true\nbeside the notebook\n"; stdout != want {
		t.Errorf("printed %q, want %q", stdout, want)
	}
	for _, bad := range []string{"epoch=5", "epochs=2.5", "epochs=1+1", "fast=maybe"} {
		name, _, _ := strings.Cut(bad, "=")
		_, stderr := u.run(2, gradbook(t), "run", "sub/nb.ipynb", "-p", bad)
		contains(t, stderr, "-p "+name)
	}
}

func TestCheckIgnoresTimesButNotWhatATimedCellPrints(t *testing.T) {
	u := newUser(t)
	u.write("nb.ipynb", notebook("n := 1", "%%time\nfmt.Println(n)", "%timeit n + 1", "%%profile\nfmt.Println(tensor.Ones(3).Sum().Item() * float64(n))"))
	u.run(0, gradbook(t), "run", "nb.ipynb", "-p", "n=1", "-o", "nb.ipynb")
	u.run(0, gradbook(t), "run", "nb.ipynb", "--check")
	_, stderr := u.run(1, gradbook(t), "run", "nb.ipynb", "--check", "-p", "n=2")
	contains(t, stderr, "- 1\n+ 2\n", "- 3\n+ 6\n", "2 differed")
}

func TestRunGoFile(t *testing.T) {
	u := newUser(t)
	u.write("main.go", "\uFEFFpackage main\r\n\r\nimport \"fmt\"\r\n\r\nfunc main() {\r\n\tfmt.Println(tensor.Ones(2).Sum().Item())\r\n\tpanic(\"late\")\r\n}\r\n")
	stdout, stderr := u.run(1, gradbook(t), "run", "main.go")
	contains(t, stdout, "2\n")
	contains(t, stderr, "late", "line 7")
}

func TestRunSavesTheNotebookSoFar(t *testing.T) {
	needSignals(t)
	u := newUser(t)
	u.write("nb.ipynb", notebook(`fmt.Println("first")`, "fmt.Println(\"looping\")\nfor {}", `fmt.Println("never")`))

	_, stderr := u.run(1, gradbook(t), "run", "nb.ipynb", "--timeout", "2s", "-o", "timeout.ipynb")
	contains(t, stderr, "cell 2 ran longer than 2s")
	contains(t, u.read("timeout.ipynb"), `"first\n"`, `"looping\n"`, `"ename": "timeout"`)

	p := u.start(u.command(gradbook(t), "run", "nb.ipynb", "-o", "interrupted.ipynb"))
	eventually(t, "the loop", func() bool { return strings.Contains(p.output(), "looping\n") })
	must(0, p.Process.Signal(os.Interrupt))
	wantExit(t, p, 1)
	contains(t, p.output(), "interrupted in cell 2")
	contains(t, u.read("interrupted.ipynb"), `"looping\n"`, `"ename": "interrupt"`)

	u.run(0, tooltest.Python(t, "nbformat"), "-W", "error", "-c", validate, "timeout.ipynb", "interrupted.ipynb")
}

func TestRunOutlivesTheReaderOfItsOutput(t *testing.T) {
	u := newUser(t)
	u.write("nb.ipynb", notebook(`fmt.Println("unread")`))
	reader, writer, err := os.Pipe()
	must(0, err)
	reader.Close()
	defer writer.Close()
	cmd := u.command(gradbook(t), "run", "nb.ipynb", "-o", "out.ipynb")
	cmd.Stdout = writer
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	contains(t, u.read("out.ipynb"), `"unread\n"`)
}

func TestRunReportsTheDeathOfItsKernel(t *testing.T) {
	u := newUser(t)
	for cause, code := range map[string]string{
		"fatal error: stack overflow": "debug.SetMaxStack(1 << 10)\njson.Unmarshal([]byte(strings.Repeat(`[`, 5000)+strings.Repeat(`]`, 5000)), new(any))",
		"":                            "must(os.FindProcess(os.Getpid())).Kill()\ntime.Sleep(time.Hour)",
	} {
		u.write("nb.ipynb", notebook(`fmt.Println("first")`, "fmt.Println(\"last words\")\n"+code, `fmt.Println("never")`))
		stdout, stderr := u.run(1, gradbook(t), "run", "nb.ipynb", "--allow-errors", "-o", "out.ipynb", "--junit", "report.xml")
		if stdout != "first\nlast words\n" {
			t.Errorf("printed %q", stdout)
		}
		contains(t, stderr, `cell 2 (fmt.Println("last words")) failed: the kernel died`)
		contains(t, u.read("out.ipynb"), `"first\n"`, `"last words\n"`, `"ename": "the kernel died"`, `"evalue": "`+cause)
		contains(t, u.read("report.xml"), `failures="1"`, `skipped="1"`, `type="the kernel died"`)
	}
}

func TestRunLeavesNoKernelBehindWhenItIsKilled(t *testing.T) {
	u := newUser(t)
	u.write("main.go", "var line string\nfmt.Scan(&line)\nfmt.Println(line)\nfor {}")
	cmd := u.command(gradbook(t), "run", "main.go")
	cmd.Stdin = strings.NewReader("looping\n")
	stdout := bufio.NewReader(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	contains(t, must(stdout.ReadString('\n')), "looping")
	must(0, cmd.Process.Kill())
	must(io.ReadAll(stdout)) // the kernel holds the pipe for as long as it lives
	_ = cmd.Wait()
}

func TestAGoroutinesPanicFailsTheRunAfterItsCellHasEnded(t *testing.T) {
	u := newUser(t)
	u.write("nb.ipynb", notebook("start := make(chan bool)\ngo func() { <-start; panic(\"worker\") }()", "close(start)\nselect {}", `fmt.Println("never")`))
	stdout, stderr := u.run(1, gradbook(t), "run", "nb.ipynb", "--junit", "report.xml")
	contains(t, stderr, "worker", "cell 1 (start := make(chan bool)) failed")
	contains(t, u.read("report.xml"), "worker", `skipped="1"`)
	if stdout != "" {
		t.Errorf("printed %q", stdout)
	}
}
