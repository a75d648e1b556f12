// Latency measures how long gradbook and ipykernel take to launch and to answer a
// trivial cell, in turns and through the same jupyter_client.
//
//	go run ./tests/latency [-launches N] [-cells N]
//
// It uses the Python of GRADBOOK_TEST_PYTHON, else python3, which needs ipykernel.
package main

import (
	"cmp"
	_ "embed"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/gradbook/gradbook/internal/system/buildinfo"
)

//go:embed latency.py
var script string

func main() {
	launches := flag.Int("launches", 10, "how often to launch each kernel")
	cells := flag.Int("cells", 100, "how many cells to run after each launch")
	flag.Parse()
	if err := measure(*launches, *cells); err != nil {
		fmt.Fprintln(os.Stderr, "latency:", err)
		os.Exit(1)
	}
}

func measure(launches, cells int) error {
	prefix, err := os.MkdirTemp("", "gradbook-latency-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(prefix)
	python := cmp.Or(os.Getenv("GRADBOOK_TEST_PYTHON"), "python3")
	for _, argv := range [][]string{
		{"go", "run", buildinfo.Module + "/cmd/gradbook", "install", "--prefix", prefix},
		{python, "-c", script, strconv.Itoa(launches), strconv.Itoa(cells)},
	} {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Env = append(os.Environ(), "JUPYTER_PATH="+filepath.Join(prefix, "share", "jupyter"), "IPYTHONDIR="+filepath.Join(prefix, "ipython"))
		cmd.Stderr = os.Stderr
		if argv[0] == python {
			cmd.Stdout = os.Stdout
		}
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s: %w", argv[0], err)
		}
	}
	return nil
}
