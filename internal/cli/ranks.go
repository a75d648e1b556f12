package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/internal/ranks/mpi"
	"github.com/gradbook/gradbook/internal/show/output"
	"github.com/gradbook/gradbook/kernel"
	"github.com/gradbook/gradbook/kernel/child"
)

// newRank returns the Executor of a run. Under a launcher it first joins the other ranks.
func (p *Program) newRank() (kernel.Executor, error) {
	launch := ranks.Launched()
	if launch.Size == 1 {
		return p.NewExecutor()
	}
	w, err := ranks.Join(mpi.Open)
	if err != nil {
		return nil, fmt.Errorf("rank %d: %w", launch.Rank, err)
	}
	// A gradbook that a cell starts is no rank.
	if err := os.Setenv(ranks.Variable, "none"); err != nil {
		return nil, err
	}
	if w == nil {
		return p.NewExecutor()
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(max(1, runtime.GOMAXPROCS(0)/w.Neighbours))
	}
	e, err := p.NewExecutor()
	if err != nil {
		w.Close()
		return nil, fmt.Errorf("rank %d: %w", w.Rank, err)
	}
	return rank{kernel.Guard(e), w}, nil
}

// leaveRanks tells the other ranks that this one's run has been killed. It gives rank 0 a moment
// to write that down, before the launcher ends them all.
func (p *Program) leaveRanks() {
	if w := ranks.Current(); w != nil {
		fmt.Fprintf(p.Stdout, "gradbook run: rank %d was killed\n", w.Rank) // Stderr led through that process
		go w.Close()
		time.Sleep(2 * time.Second)
	}
}

// forsakeRanks ends a run that has failed with no word to the other ranks. MPICH's launcher
// ends those only if this one ends by a signal, or if it sees this one's connection close
// before it sees its status, which is a race.
func forsakeRanks() {
	if l := ranks.Launched(); l.Size != 1 && strings.HasPrefix(l.By, "PMI_") {
		signal.Reset(syscall.SIGTERM)
		if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(syscall.SIGTERM) == nil {
			time.Sleep(time.Second)
		}
	}
}

// A rank is an Executor whose cells end, and fail, together with those of the other ranks.
type rank struct {
	kernel.Executor
	world *ranks.World
}

func (r rank) Execute(ctx context.Context, cell kernel.Cell, out output.Sink) kernel.Outcome {
	running, interrupt := context.WithCancel(ctx)
	defer interrupt()
	r.world.Begin(interrupt)
	outcome := r.Executor.Execute(running, cell, out)
	var own *ranks.Failure
	if f := outcome.Failure; f != nil {
		own = &ranks.Failure{Name: f.Name, Message: f.Message, Report: f.Traceback}
	}
	switch f := r.world.End(ctx, own); {
	case f == nil:
		return outcome
	case f.Final:
		return kernel.Outcome{Failure: &kernel.Failure{Name: child.Died, Message: f.Message}}
	default:
		return kernel.Outcome{Failure: &kernel.Failure{Name: f.Name, Message: f.Message, Traceback: f.Report}}
	}
}

func (r rank) Close() {
	r.world.Close()
	r.Executor.Close()
}
