package install

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/system/atomicfile"
	"github.com/gradbook/gradbook/kernel/wire"
)

// A Kernel is an installed kernelspec of gradbook's. All but Dir is recorded in
// its kernel.json.
type Kernel struct {
	Dir     string   `json:"-"`
	Version string   `json:"version"`
	With    []string `json:"with,omitempty"`
	CUDA    bool     `json:"cuda,omitempty"`
	// Translators lists the folders outside Dir that hold the papermill translator.
	Translators []string `json:"translators,omitempty"`
	// Created is the outermost folder that the installation had to make.
	Created string `json:"created,omitempty"`

	argv []string
}

type kernelJSON struct {
	Argv          []string `json:"argv"`
	DisplayName   string   `json:"display_name"`
	Language      string   `json:"language"`
	InterruptMode string   `json:"interrupt_mode"`
	Protocol      string   `json:"kernel_protocol_version"`
	Metadata      struct {
		Debugger   bool     `json:"debugger"`
		Encryption []string `json:"supported_encryption"`
		Gradbook   *Kernel  `json:"gradbook"`
	} `json:"metadata"`
}

var errForeign = errors.New("it is not a gradbook kernel")

// Name returns what Jupyter calls the kernel.
func (k *Kernel) Name() string { return filepath.Base(k.Dir) }

// Binary returns the path of the kernel's own copy of the program.
func (k *Kernel) Binary() string { return filepath.Join(k.Dir, executable("gradbook")) }

// custom reports whether the kernel holds more than the standard build.
func (k *Kernel) custom() bool { return k.CUDA || len(k.With) > 0 }

// prefix returns the --prefix that the kernel lies under, or "".
func (k *Kernel) prefix() string {
	if data := filepath.Dir(filepath.Dir(k.Dir)); data != userDataDir() && strings.HasSuffix(data, prefixData) {
		return filepath.Dir(filepath.Dir(data))
	}
	return ""
}

// flags returns the arguments of the install command that makes this kernel again.
func (k *Kernel) flags() (flags string) {
	if prefix := k.prefix(); prefix != "" {
		flags += " --prefix " + prefix
	}
	if k.Name() != DefaultName {
		flags += " --name " + k.Name()
	}
	if k.CUDA {
		flags += " --cuda"
	}
	for _, module := range k.With {
		flags += " --with " + module
	}
	return flags
}

func executable(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}

func readKernel(dir string) (*Kernel, error) {
	text, err := os.ReadFile(filepath.Join(dir, "kernel.json"))
	if err != nil {
		return nil, err
	}
	var spec kernelJSON
	if err := json.Unmarshal(text, &spec); err != nil {
		// A damaged file is known as gradbook's by the program beside it.
		if k := (&Kernel{Dir: dir}); exists(k.Binary()) {
			return k, nil
		}
	}
	k := spec.Metadata.Gradbook
	if k == nil {
		return nil, fmt.Errorf("%s: %w", dir, errForeign)
	}
	k.Dir, k.argv = dir, spec.Argv
	return k, nil
}

func (k *Kernel) writeJSON() error {
	spec := kernelJSON{
		Argv:        []string{k.Binary(), "kernel", "{connection_file}"},
		DisplayName: "Go (" + k.Name() + ")", Language: "go",
		InterruptMode: "message", Protocol: wire.ProtocolVersion,
	}
	spec.Metadata.Gradbook, spec.Metadata.Debugger, spec.Metadata.Encryption = k, true, []string{"curve"}
	return atomicfile.Write(filepath.Join(k.Dir, "kernel.json"), func(w io.Writer) error {
		e := json.NewEncoder(w)
		e.SetIndent("", " ")
		return e.Encode(spec)
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// prefixData is where Jupyter's data lies under an environment's prefix.
var prefixData = filepath.Join("share", "jupyter")

var systemDataDirs = []string{"/usr/local/share/jupyter", "/usr/share/jupyter"}

// userDataDir follows jupyter_core. It returns "" for a user with no home.
func userDataDir() string {
	if dir := os.Getenv("JUPYTER_DATA_DIR"); dir != "" {
		return absolute(dir)
	}
	home, err := os.UserHomeDir()
	under := func(parts ...string) string {
		if err != nil {
			return ""
		}
		return filepath.Join(home, filepath.Join(parts...))
	}
	platformDirs := !slices.Contains([]string{"", "no", "n", "false", "off", "0", "0.0"}, strings.ToLower(os.Getenv("JUPYTER_PLATFORM_DIRS")))
	switch {
	case runtime.GOOS == "darwin" && platformDirs:
		return under("Library", "Application Support", "jupyter")
	case runtime.GOOS == "darwin":
		return under("Library", "Jupyter")
	case runtime.GOOS == "windows" && platformDirs && os.Getenv("LOCALAPPDATA") != "":
		return filepath.Join(os.Getenv("LOCALAPPDATA"), "jupyter")
	case runtime.GOOS == "windows" && os.Getenv("APPDATA") != "":
		return filepath.Join(os.Getenv("APPDATA"), "jupyter")
	case runtime.GOOS == "windows":
		return under(".jupyter", "data")
	case os.Getenv("XDG_DATA_HOME") != "":
		return filepath.Join(os.Getenv("XDG_DATA_HOME"), "jupyter")
	}
	return under(".local", "share", "jupyter")
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// activePrefix returns the prefix of the activated Python environment, or "".
func activePrefix() string {
	if prefix := os.Getenv("VIRTUAL_ENV"); prefix != "" {
		return prefix
	}
	return os.Getenv("CONDA_PREFIX")
}

// dataDirs lists where Jupyter looks for kernelspecs, in its order, without asking
// a Python. It takes the environment from the programs on PATH.
func dataDirs() []string {
	dirs := filepath.SplitList(os.Getenv("JUPYTER_PATH"))
	if prefix := activePrefix(); prefix != "" {
		dirs = append(dirs, filepath.Join(prefix, prefixData))
	}
	dirs = append(dirs, userDataDir())
	if script := findScript("jupyter"); script != "" {
		dirs = append(dirs, filepath.Join(filepath.Dir(filepath.Dir(script)), prefixData))
	}
	return append(dirs, systemDataDirs...)
}

// allDataDirs is dataDirs, corrected by what the Jupyter on PATH says.
func allDataDirs(ctx context.Context) []string {
	if py := pythonOf(ctx, "jupyter"); py != nil {
		return append(py.JupyterPath, dataDirs()...)
	}
	return dataDirs()
}

// kernelsIn returns the gradbook kernels under data directories, in their order.
func kernelsIn(dirs ...string) (kernels []*Kernel) {
	var seen []os.FileInfo
	for _, dir := range dirs {
		if dir == "" {
			continue
		}
		dir = filepath.Join(absolute(dir), "kernels")
		info, err := os.Stat(dir)
		if err != nil || slices.ContainsFunc(seen, func(s os.FileInfo) bool { return os.SameFile(s, info) }) {
			continue
		}
		seen = append(seen, info)
		entries, _ := os.ReadDir(dir)
		for _, e := range entries {
			if k, err := readKernel(filepath.Join(dir, e.Name())); err == nil {
				kernels = append(kernels, k)
			}
		}
	}
	return kernels
}

// self returns the kernel whose binary is running, or nil.
func self() *Kernel {
	program, err := os.Executable()
	if err != nil {
		return nil
	}
	k, _ := readKernel(filepath.Dir(program))
	return k
}

// Substitute returns the installed custom build that should run a notebook in
// place of this program, or nil. That is the kernel which the notebook names, as in
// Jupyter, or else any that has CUDA if the run needs it.
func Substitute(name string, needsCUDA bool) *Kernel {
	if self() != nil {
		return nil
	}
	var anyCUDA *Kernel
	for _, k := range kernelsIn(dataDirs()...) {
		if strings.EqualFold(k.Name(), name) {
			if k.custom() && (k.CUDA || !needsCUDA) {
				return k
			}
			name = "" // it hides its namesakes
		}
		if anyCUDA == nil && needsCUDA && k.CUDA {
			anyCUDA = k
		}
	}
	return anyCUDA
}
