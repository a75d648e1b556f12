package tooltest

import (
	"os"
	"path/filepath"
	"testing"
)

// MPIs returns the mpiexec of each prefix in the list $GRADBOOK_TEST_MPI.
func MPIs(t testing.TB) (launchers []string) {
	t.Helper()
	for _, prefix := range filepath.SplitList(os.Getenv("GRADBOOK_TEST_MPI")) {
		launchers = append(launchers, Program(t, filepath.Join(prefix, "bin", "mpiexec")))
	}
	if launchers == nil {
		Lacks(t, "MPICH or Open MPI (set GRADBOOK_TEST_MPI)")
	}
	return launchers
}
