// Package tooltest finds the outside tools that tests need. A test that lacks one
// skips and says so, or fails if CI=true. It is not public API.
package tooltest

import (
	"cmp"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// Lacks ends a test that cannot run without the thing described.
func Lacks(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("CI must have %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Program returns the path of a program on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Lacks(t, "the program "+name)
	}
	return path
}

// Python returns the path of an interpreter that has the modules: the one that
// GRADBOOK_TEST_PYTHON names, or else python3.
func Python(t testing.TB, modules ...string) string {
	t.Helper()
	const probe = "import importlib.util as u, sys; assert all(map(u.find_spec, sys.argv[1:])); print(sys.executable)"
	python := cmp.Or(os.Getenv("GRADBOOK_TEST_PYTHON"), "python3")
	path, err := exec.Command(python, append([]string{"-c", probe}, modules...)...).Output()
	if err != nil {
		Lacks(t, "a Python with "+strings.Join(modules, ", ")+" (set GRADBOOK_TEST_PYTHON)")
	}
	return strings.TrimSpace(string(path))
}
