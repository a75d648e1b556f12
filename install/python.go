package install

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"time"
)

// A python is what one Python interpreter says of itself.
type python struct {
	Executable, Prefix string
	SitePackages       string
	JupyterPath        []string          // where its Jupyter looks for data
	Versions           map[string]string // of the packages that matter here and are installed
}

// probeTime is how long a program may take to describe itself.
const probeTime = 30 * time.Second

const probe = `
import importlib.metadata as metadata, json, sys, sysconfig
versions, path = {}, []
for name in "jupyterlab", "jupyter_client", "papermill", "gradbook_papermill":
    try:
        versions[name] = metadata.version(name)
    except metadata.PackageNotFoundError:
        pass
try:
    from jupyter_core.paths import jupyter_path
    path = jupyter_path()
except ImportError:
    pass
print(json.dumps(dict(Executable=sys.executable, Prefix=sys.prefix, SitePackages=sysconfig.get_path("purelib"),
                      JupyterPath=path, Versions=versions)))
`

// firstPython returns the first of the programs that is a working Python, or nil.
func firstPython(ctx context.Context, programs ...string) *python {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	for _, program := range programs {
		// The first statement keeps the working directory's files from being imported.
		answer, err := exec.CommandContext(ctx, program, "-c", "import sys; sys.path[:] = filter(None, sys.path)"+probe).Output()
		var py python
		if err == nil && json.Unmarshal(answer, &py) == nil {
			return &py
		}
	}
	return nil
}

// pythonsIn lists where an environment may keep its interpreter.
func pythonsIn(prefix string) []string {
	return []string{
		filepath.Join(prefix, "bin", "python3"), filepath.Join(prefix, "bin", "python"),
		filepath.Join(prefix, "Scripts", "python.exe"), filepath.Join(prefix, "python.exe"),
	}
}

// findScript returns the real path of a program on PATH, or "".
func findScript(name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		return ""
	}
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	return path
}

// pythonOf returns the interpreter behind a script on PATH, or nil. It lies beside
// the script, unless that was installed for one user or is a version manager's shim.
func pythonOf(ctx context.Context, script string) *python {
	path := findScript(script)
	if path == "" {
		return nil
	}
	return firstPython(ctx, append(pythonsIn(filepath.Dir(filepath.Dir(path))), "python3", "python")...)
}
