// Package mpi links the ranks through an MPI library that it loads at run time, with no cgo.
// It knows the ABIs of MPICH and of Open MPI. It is not public API.
package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/ranks"
)

// candidates lists the libraries to try, the launcher's own first.
func candidates(l ranks.Launch) (paths []string) {
	if path := os.Getenv(ranks.Variable); path != "" && path != "none" {
		return []string{path}
	}
	mpich, openMPI := []string{"libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"}, []string{"libmpi.so.40"}
	dirs := []string{os.Getenv("OMPI_LIBDIR_LOC")}
	for _, program := range programs() {
		prefix := filepath.Dir(filepath.Dir(program))
		dirs = append(dirs, filepath.Join(prefix, "lib"), filepath.Join(prefix, "lib", "release"), filepath.Join(prefix, "lib64"))
	}
	if runtime.GOOS == "darwin" {
		mpich, openMPI = []string{"libmpi.12.dylib"}, []string{"libmpi.40.dylib"}
	}
	names := slices.Concat(mpich, openMPI)
	if strings.HasPrefix(l.By, "OMPI") {
		names = openMPI
	} else if strings.HasPrefix(l.By, "PMIX") || os.Getenv("PMIX_RANK") != "" {
		names = slices.Concat(openMPI, mpich)
	}
	for _, dir := range dirs {
		for _, name := range names {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); err == nil && dir != "" && !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return append(paths, names...) // for the system's loader to find
}

// programs returns the launcher among this process's ancestors, and the one on PATH.
func programs() (paths []string) {
	for pid := os.Getppid(); pid > 1; {
		path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // another user's has no name
		if slices.Contains([]string{"hydra_pmi_proxy", "prte", "prted", "prterun", "orted", "orterun"}, filepath.Base(path)) {
			paths = append(paths, path)
			break
		}
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, parent, _ := strings.Cut(string(status), "PPid:")
		if _, err := fmt.Sscan(parent, &pid); err != nil {
			break
		}
	}
	if path, err := exec.LookPath("mpiexec"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}
