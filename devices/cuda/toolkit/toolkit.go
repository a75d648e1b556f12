// Package toolkit finds a CUDA toolkit, and says how to build package cuda against it.
// It is not public API.
package toolkit

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/gradbook/gradbook/internal/system/atomicfile"
)

//go:embed compat/cuda.h
var compatHeader []byte

// Advice says how to get a toolkit.
const Advice = "install CUDA 12 or 13 from NVIDIA, or with conda:\n" +
	"    conda install -c conda-forge cuda-version=12.6 cuda-driver-dev cuda-cudart-dev cuda-nvrtc-dev libcublas libcudnn\n" +
	"and set CUDA_PATH if it is in an unusual place"

// A Toolkit is an installation of CUDA that the driver can be built against.
type Toolkit struct {
	Root         string
	Major, Minor int
	Include      string // holds cuda.h and nvrtc.h
	Lib          string // holds libnvrtc.so
	Stubs        string // holds a libcuda.so to link against
}

func (t *Toolkit) String() string { return fmt.Sprintf("CUDA %d.%d in %s", t.Major, t.Minor, t.Root) }

// systemRoots are the patterns of the usual places.
var systemRoots = []string{"/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/usr"}

// errAbsent marks a folder with no trace of CUDA.
var errAbsent = errors.New("it has no include/cuda.h")

// Find returns the toolkit in $CUDA_PATH if that is set. Otherwise it returns the first
// usable one in $CUDA_HOME, beside nvcc, in the usual places, or in $CONDA_PREFIX.
func Find() (*Toolkit, error) {
	if root := os.Getenv("CUDA_PATH"); root != "" {
		t, err := At(root)
		if err != nil {
			return nil, fmt.Errorf("CUDA_PATH=%s: %w; %s", root, err, Advice)
		}
		return t, nil
	}

	patterns := []string{literal(os.Getenv("CUDA_HOME"))}
	if nvcc, err := exec.LookPath("nvcc"); err == nil {
		if nvcc, err = filepath.EvalSymlinks(nvcc); err == nil {
			patterns = append(patterns, literal(filepath.Dir(filepath.Dir(nvcc))))
		}
	}
	var rejected strings.Builder
	for _, pattern := range slices.Concat(patterns, systemRoots, []string{literal(os.Getenv("CONDA_PREFIX"))}) {
		roots, _ := filepath.Glob(pattern) // every pattern is valid
		var found []*Toolkit
		for _, root := range roots {
			if t, err := At(root); err == nil {
				found = append(found, t)
			} else if !errors.Is(err, errAbsent) {
				fmt.Fprintf(&rejected, "\n%s will not do: %v", root, err)
			}
		}
		if len(found) > 0 {
			return slices.MaxFunc(found, func(a, b *Toolkit) int { return cmp.Or(a.Major-b.Major, a.Minor-b.Minor) }), nil
		}
	}
	return nil, fmt.Errorf("found no CUDA toolkit; %s%s", Advice, rejected.String())
}

// literal returns the pattern that matches only path.
func literal(path string) string {
	return strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]").Replace(path)
}

var versionLine = regexp.MustCompile(`(?m)^#define\s+CUDA_VERSION\s+(\d+)`)

// At returns the toolkit in a folder, laid out as by NVIDIA, conda or Debian.
func At(root string) (*Toolkit, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	machine, target := "x86_64", "x86_64"
	if runtime.GOARCH == "arm64" {
		machine, target = "aarch64", "sbsa"
	}
	bases := []string{filepath.Join(root, "targets", target+"-linux"), filepath.Join(root, "targets", machine+"-linux"), root}
	// The folders are resolved, so that the kernel keeps its toolkit when a link moves.
	holding := func(file string, folders ...string) string {
		for _, base := range bases {
			for _, folder := range folders {
				dir, err := filepath.EvalSymlinks(filepath.Join(base, folder))
				if _, missing := os.Stat(filepath.Join(dir, file)); err == nil && missing == nil {
					return dir
				}
			}
		}
		return ""
	}

	t := &Toolkit{Root: root, Include: holding("cuda.h", "include")}
	if t.Include == "" {
		return nil, errAbsent
	}
	header, err := os.ReadFile(filepath.Join(t.Include, "cuda.h"))
	if err != nil {
		return nil, err
	}
	match := versionLine.FindSubmatch(header)
	if match == nil {
		return nil, errors.New("its cuda.h has no CUDA_VERSION")
	}
	version, _ := strconv.Atoi(string(match[1])) // too many digits fail the next test
	if t.Major, t.Minor = version/1000, version%1000/10; t.Major != 12 && t.Major != 13 {
		return nil, fmt.Errorf("it is CUDA %d.%d, and gradbook needs 12 or 13", t.Major, t.Minor)
	}

	debian := "lib/" + machine + "-linux-gnu"
	t.Lib = holding("libnvrtc.so", "lib64", "lib", debian)
	if _, err := os.Stat(filepath.Join(t.Include, "nvrtc.h")); err != nil || t.Lib == "" {
		return nil, errors.New("it lacks NVRTC's nvrtc.h or libnvrtc.so (package cuda-nvrtc-dev)")
	}
	if t.Stubs = holding("libcuda.so", "lib64/stubs", "lib/stubs", debian+"/stubs", debian); t.Stubs == "" {
		return nil, errors.New("it lacks lib/stubs/libcuda.so (package cuda-driver-dev)")
	}
	return t, nil
}

// HasBLAS reports whether the toolkit holds cuBLAS.
func (t *Toolkit) HasBLAS() bool {
	_, err := os.Stat(filepath.Join(t.Lib, fmt.Sprint("libcublas.so.", t.Major)))
	return err == nil
}

// Env returns the variables under which "go build -tags cuda" works. It writes a header
// in the user's cache, since a fixed place lets the go command reuse its work.
func (t *Toolkit) Env() ([]string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("a CUDA build needs a cache folder: %w", err)
	}
	dir := filepath.Join(cache, "gradbook", "include")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	if err := atomicfile.Write(filepath.Join(dir, "cuda.h"), func(w io.Writer) error { _, err := w.Write(compatHeader); return err }); err != nil {
		return nil, err
	}
	// The go command does not notice when a header changes, so the version is a flag.
	compile, err1 := flags("CGO_CFLAGS", "-O1", "-Wno-deprecated-declarations", fmt.Sprintf("-DGRADBOOK_CUDA=%d.%d", t.Major, t.Minor), "-I"+dir, "-I"+t.Include)
	// An RPATH, unlike a RUNPATH, also serves what NVRTC and cuBLAS load in their turn.
	link, err2 := flags("CGO_LDFLAGS", "-L"+t.Lib, "-L"+t.Stubs, "-Wl,--disable-new-dtags", "-Xlinker", "-rpath="+t.Lib)
	return []string{"CGO_ENABLED=1", compile, link}, errors.Join(err1, err2)
}

// flags sets a variable to a list in the go command's quoting, before what it holds.
func flags(variable string, list ...string) (string, error) {
	for i, flag := range list {
		if strings.Contains(flag, `"`) {
			return "", fmt.Errorf("the go command cannot pass a path with a quotation mark: %s", flag)
		}
		if strings.ContainsAny(flag, " \t\n'") {
			list[i] = `"` + flag + `"`
		}
	}
	return variable + "=" + strings.TrimSpace(strings.Join(list, " ")+" "+os.Getenv(variable)), nil
}
