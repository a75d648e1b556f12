// Package install puts gradbook where Jupyter finds it, builds custom kernels,
// sets up JupyterLab, and diagnoses all of that. It is not public API.
package install

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/system/atomicfile"
	"github.com/gradbook/gradbook/internal/system/buildinfo"
)

// DefaultName is the name of the standard kernelspec.
const DefaultName = "gradbook"

//go:embed logo.svg
var logo []byte

// A Target says which kernelspec a command is about. The zero Target is the
// standard one in the user's Jupyter data directory.
type Target struct {
	Prefix    string // under PREFIX/share/jupyter
	SysPrefix bool   // under the prefix of the active Python environment
	Name      string
}

// Options say what to install.
type Options struct {
	Target
	CUDA bool
	With []string // modules or packages, each with an optional @version, and folders
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// Check reports a Target that makes no sense.
func (t Target) Check() error {
	if t.Prefix != "" && t.SysPrefix {
		return errors.New("give either --prefix or --sys-prefix")
	}
	if t.Name != "" && !validName.MatchString(t.Name) {
		return fmt.Errorf("--name %q: Jupyter takes only letters, digits, '.', '_' and '-', starting with a letter or digit", t.Name)
	}
	return nil
}

// resolve returns the target's data directory, and its prefix if it has one.
func (t Target) resolve(ctx context.Context) (data, prefix string, err error) {
	if err := t.Check(); err != nil {
		return "", "", err
	}
	prefix = t.Prefix
	if t.SysPrefix {
		if prefix = activePrefix(); prefix == "" {
			py := pythonOf(ctx, "jupyter")
			if py == nil {
				py = firstPython(ctx, "python3", "python")
			}
			if py == nil {
				return "", "", errors.New("--sys-prefix: there is no Python on PATH; activate an environment, or give --prefix")
			}
			prefix = py.Prefix
		}
	}
	if prefix != "" {
		prefix = absolute(prefix)
		return filepath.Join(prefix, prefixData), prefix, nil
	}
	if data = userDataDir(); data == "" {
		return "", "", errors.New("there is no home directory to install into; set JUPYTER_DATA_DIR, or give --prefix")
	}
	return data, "", nil
}

// Install writes a kernelspec with its own copy of the program, which is built
// first if the options ask for more than this one holds. It tells what it does on
// log. A failed build leaves the installed kernel as it was.
func Install(ctx context.Context, o Options, log io.Writer) (*Kernel, error) {
	data, prefix, err := o.resolve(ctx)
	if err != nil {
		return nil, err
	}
	name := DefaultName
	if o.CUDA {
		name = cudaName
	}
	k := &Kernel{Dir: filepath.Join(data, "kernels", strings.ToLower(cmp.Or(o.Name, name))), Version: buildinfo.Version()}
	old, err := readKernel(k.Dir)
	if errors.Is(err, errForeign) {
		return nil, fmt.Errorf("%w; choose another --name", err)
	}

	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if o.CUDA || len(o.With) > 0 {
		b, err := newBuild(o, log)
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(b.dir)
		if program, err = b.run(ctx); err != nil {
			return nil, err
		}
		k.CUDA, k.With = o.CUDA, b.with
	} else if running := self(); running != nil {
		k.CUDA, k.With = running.CUDA, running.With
	}

	if old != nil {
		k.Translators = old.Translators
	}
	// Whichever kernel is removed last takes with it the folders that the first made.
	k.Created = outermostMissing(k.Dir)
	for _, other := range kernelsIn(data) {
		if other.Created != "" && within(k.Created, other.Created) {
			k.Created = other.Created
		}
	}
	if err := k.writeFiles(program); err != nil {
		return nil, err
	}
	fmt.Fprintf(log, "installed the kernel %s in %s\n", k.Name(), k.Dir)
	if old != nil && slices.ContainsFunc(old.With, func(m string) bool { return !slices.Contains(k.With, m) }) {
		fmt.Fprintf(log, "it replaces the kernel of: gradbook install%s\n", old.flags())
	}
	return k, k.shareTranslator(ctx, prefix, log)
}

func (k *Kernel) writeFiles(program string) error {
	if err := os.MkdirAll(k.Dir, 0o755); err != nil {
		return err
	}
	if err := copyProgram(k.Binary(), program); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(k.Dir, "logo-svg.svg"), logo, 0o644),
		writeTranslator(k.translatorDir()),
		k.writeJSON(),
	)
}

// copyProgram replaces a file by renaming, which leaves running kernels alone.
func copyProgram(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	if runtime.GOOS == "windows" { // a running program can be renamed there, but not replaced
		os.Remove(to + ".old")
		if os.Rename(to, to+".old") == nil {
			defer os.Remove(to + ".old")
		}
	}
	if err := atomicfile.Write(to, func(w io.Writer) error { _, err := io.Copy(w, source); return err }); err != nil {
		return err
	}
	return os.Chmod(to, 0o755)
}

// outermostMissing returns the first folder that making dir would create.
func outermostMissing(dir string) string {
	for parent := filepath.Dir(dir); parent != dir && !exists(parent); parent = filepath.Dir(dir) {
		dir = parent
	}
	return dir
}
