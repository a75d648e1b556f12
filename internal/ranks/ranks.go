// Package ranks keeps in step the processes that a launcher such as mpiexec has started
// on one notebook. It knows nothing of tensors, and is not public API.
//
// All that the ranks do together is a call. One goroutine makes the calls, in order, and
// before each the ranks compare what they are about to do. A failure, the end of a cell and
// the end of the run are told in that same comparison. So data moves only when every rank is
// ready for it, no transfer is ever left half done, and a disagreement is an error, not a hang.
package ranks

import (
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

// Variable names the MPI library, or is "none" to ignore the launcher.
const Variable = "GRADBOOK_MPI"

// A Launch is what a launcher has told this process.
type Launch struct {
	Rank, Size int
	By         string // the variable that gave the size; empty with no launcher
}

// launchers holds the variables for the size and the rank. An mpiexec inside a Slurm job
// has Slurm's too, so those come last. SLURM_NTASKS is set even where srun has not run.
var launchers = [][2]string{
	{"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
	{"PMI_SIZE", "PMI_RANK"},
	{"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"},
}

// Launched returns how the process was started. Size is 1 with no launcher, and 0 under one
// that leaves it to MPI to tell.
var Launched = sync.OnceValue(func() Launch { return launchOf(os.Getenv) })

func launchOf(getenv func(string) string) Launch {
	if getenv(Variable) == "none" {
		return Launch{Size: 1}
	}
	for _, names := range launchers {
		size, errSize := strconv.Atoi(getenv(names[0]))
		rank, errRank := strconv.Atoi(getenv(names[1]))
		if errSize == nil && errRank == nil && 0 <= rank && rank < size {
			return Launch{rank, size, names[0]}
		}
	}
	for _, name := range []string{"PMIX_RANK", "PMI_ID"} {
		if rank, err := strconv.Atoi(getenv(name)); err == nil {
			return Launch{Rank: rank, By: name}
		}
	}
	return Launch{Size: 1}
}

var current atomic.Pointer[World]

// Current returns the World that this process has joined, or nil if it is alone.
func Current() *World { return current.Load() }

// Needed is Current for work that would be wrong if the other ranks were ignored.
func Needed() (*World, error) {
	w := Current()
	if l := Launched(); w == nil && l.Size != 1 {
		return nil, fmt.Errorf(`a launcher has started this process as rank %d (%s is set), but only "gradbook run" joins the other ranks; `+
			"to run separate copies, set %s=none", l.Rank, l.By, Variable)
	}
	return w, nil
}
