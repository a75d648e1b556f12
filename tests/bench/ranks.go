package main

import (
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

//go:embed ddp.py
var ddp string

// rankTiming prints the mean seconds of a step, as ddp.py does.
const rankTiming = `
step := func() { %s }
for range 5 {
	step()
}
dist.Barrier()
start := time.Now()
for range 40 {
	step()
}
fmt.Println(time.Since(start).Seconds() / 40)
`

// scaleOut times gpt-small on ranks of one thread, each with a whole batch of its own.
func scaleOut(o options, out io.Writer) error {
	dir, err := os.MkdirTemp("", "gradbook-ranks-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	w := workloads[slices.IndexFunc(workloads, func(w workload) bool { return w.name == "gpt-small" })]
	cell := strings.Replace(w.setup, optimizer, strings.TrimSuffix(optimizer, ")")+", optim.Distributed())", 1) + fmt.Sprintf(rankTiming, w.step)
	for name, text := range map[string]string{"gpt.go": "const scale = 1\n" + cell, "peer.py": peer, "ddp.py": ddp} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	program := os.Getenv("GRADBOOK_TEST_BINARY")
	if program == "" {
		program = filepath.Join(dir, "gradbook")
		if text, err := exec.Command("go", "build", "-o", program, "github.com/gradbook/gradbook/cmd/gradbook").CombinedOutput(); err != nil {
			return fmt.Errorf("%w\n%s", err, text)
		}
	}
	var commands [][]string // one rank, then two
	for _, n := range []string{"1", "2"} {
		commands = append(commands, []string{o.mpiexec, "-n", n, program, "run", filepath.Join(dir, "gpt.go")})
	}
	if o.python != "" {
		commands = append(commands, []string{o.python, filepath.Join(dir, "ddp.py"), "1"}, []string{o.python, filepath.Join(dir, "ddp.py"), "2"})
	}
	rates := make([]float64, len(commands))
	for range min(o.rounds, 3) {
		for i, argv := range commands {
			seconds, err := secondsOf(argv)
			if err != nil {
				return err
			}
			rates[i] = max(rates[i], float64(1+i%2)/seconds)
		}
	}
	fmt.Fprint(out, "| gpt-small, batches a second | 1 rank | 2 ranks | Gain |\n|---|---|---|---|\n")
	for i := 0; i < len(rates); i += 2 {
		fmt.Fprintf(out, "| %s | %.1f | %.1f | %.2f |\n", []string{"gradbook on MPI", "PyTorch's DistributedDataParallel on gloo"}[i/2], rates[i], rates[i+1], rates[i+1]/rates[i])
	}
	return nil
}

func secondsOf(argv []string) (float64, error) {
	var errs strings.Builder
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOMAXPROCS=1", "OMP_NUM_THREADS=1"), &errs
	text, err := cmd.Output()
	if err != nil {
		return 0, fmt.Errorf("%v: %w\n%s%s", argv, err, text, &errs)
	}
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	return strconv.ParseFloat(lines[len(lines)-1], 64)
}
