package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/child"
	"github.com/gradbook/gradbook/kernel/kerneltest"
)

// TestMain makes the test program the kernel of the runs that it starts.
func TestMain(m *testing.M) {
	if !child.Wanted() {
		os.Exit(m.Run())
	}
	p := Program{Stderr: os.Stderr, NewExecutor: func() (kernel.Executor, error) {
		if device := os.Getenv(deviceVariable); device != "" && device != "cpu" {
			return nil, errors.New("unknown device " + device)
		}
		return &kerneltest.Script{}, nil
	}}
	os.Exit(p.Run(nil))
}

func notebook(code string) []byte {
	return fmt.Appendf(nil, `{"nbformat":4,"cells":[{"cell_type":"code","metadata":{"tags":["parameters"]},"source":%q}]}`, code)
}

// run carries out a command line in a folder that holds a few notebooks.
func run(t *testing.T, line string) (status int, stdout, stderr string) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("JUPYTER_DATA_DIR", dir)
	t.Setenv(deviceVariable, "")
	for name, text := range map[string][]byte{
		"ok.ipynb": notebook("print a"), "bad.ipynb": notebook("fail b"), "slow.ipynb": notebook("wait"), "-x.go": []byte("print go"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	var out, errs strings.Builder
	p := Program{Notebook: notebook("print built in"), Stdout: &out, Stderr: &errs}
	return p.Run(strings.Fields(line)), out.String(), errs.String()
}

func TestCommandLines(t *testing.T) {
	for _, test := range []struct {
		line           string
		status         int
		stdout, stderr string // a fragment of each
	}{
		{"", 2, "", "gradbook run ["},
		{"--help", 0, "gradbook doctor", ""},
		{"help run", 0, "--junit FILE", ""},
		{"lab -h", 0, "Usage: gradbook lab", ""},
		{"--version", 0, "gradbook ", ""},
		{"ok.ipynb", 2, "", `Try "gradbook run ok.ipynb"`},
		{"run", 0, "built in\n", "digits.ipynb: ran 1 cell"},
		{"run -p rate=a=b ok.ipynb --device cpu -o ok.ipynb", 0, "a\nrate=a=b\n", "wrote"},
		{"run -- -x.go", 0, "go\n", ""},
		{"run bad.ipynb", 1, "", "cell 1 (fail b) failed"},
		{"run bad.ipynb --allow-errors", 0, "", "1 failed"},
		{"run slow.ipynb --timeout 0.01", 1, "", "longer than 10ms"},
		{"run ok.ipynb --check", 1, "a\n", "+ a"},
		{"run ok.ipynb bad.ipynb", 2, "", `unexpected argument "bad.ipynb"`},
		{"run absent.ipynb", 2, "", "absent.ipynb"},
		{"run .", 2, "", "gradbook run: "},
		{"run --nope", 2, "", "nope"},
		{"run -p rate", 2, "", "NAME=VALUE"},
		{"run -p nope=1", 2, "built in", "-p nope"},
		{"run --timeout soon", 2, "", "90s"},
		{"run --tolerance NaN", 2, "", "0.01"},
		{"run --device abacus", 2, "", "unknown device abacus"},
		{"run --check -- -x.go", 2, "", "needs a notebook"},
		{"run -o ./-x.go -- -x.go", 2, "", "would overwrite"},
		{"run ok.ipynb --junit ok.ipynb", 2, "", "would overwrite"},
		{"install --name a/b", 2, "", "only letters"},
		{"uninstall --prefix=", 2, "", "empty"},
		{"kernel", 2, "", "connection file"},
		{"kernel ok.ipynb", 2, "", "shell_port"},
	} {
		t.Run(test.line, func(t *testing.T) {
			status, stdout, stderr := run(t, test.line)
			if status != test.status || !strings.Contains(stdout, test.stdout) || !strings.Contains(stderr, test.stderr) || test.stdout == "" && stdout != "" {
				t.Errorf("status %d, stdout %q, stderr %q", status, stdout, stderr)
			}
		})
	}
}

func TestEveryFlagInTheHelpExists(t *testing.T) {
	for _, c := range commands {
		for _, m := range regexp.MustCompile(`(?m)^    (-[-\w]+)( \S)?`).FindAllStringSubmatch(c.help, -1) {
			// The last argument stops the command before it does anything.
			if _, _, stderr := run(t, c.name+" "+m[1]+"=true x y"); strings.Contains(stderr, "not defined") {
				t.Errorf("%s: %s", c.name, stderr)
			}
		}
	}
}

func TestSplitLabArgs(t *testing.T) {
	for line, want := range map[string]string{
		"":                                  ` []`,
		"work --no-browser":                 `work [--no-browser]`,
		"--no-browser work":                 `work [--no-browser]`,
		"--port 9000 work --ip=127.0.0.1":   `work [--port 9000 --ip=127.0.0.1]`,
		"-- --IdentityProvider.token x a.b": `a.b [--IdentityProvider.token x]`,
	} {
		path, flags, err := splitLabArgs(strings.Fields(line))
		if got := fmt.Sprint(path, " ", flags); got != want || err != nil {
			t.Errorf("%q: got %s, %v", line, got, err)
		}
	}
}
