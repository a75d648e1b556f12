package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// FirstNotebook is the name that the built-in notebook is saved under.
const FirstNotebook = "digits.ipynb"

// exportOrder is the order in which an HTML export prefers the forms of an output. It is
// nbconvert's own, but for SVG.
var exportOrder = []string{
	"application/vnd.jupyter.widget-view+json", "application/javascript", "image/svg+xml", "text/html",
	"text/markdown", "text/vnd.mermaid", "text/latex", "image/png", "image/jpeg", "text/plain",
}

// Lab prepares to open a folder or a notebook, and returns the command line that
// starts JupyterLab on it. It installs the kernel, sets up a private JupyterLab if
// there is none, and saves first into a folder that has no notebook.
func Lab(ctx context.Context, path string, first []byte, log io.Writer) (argv []string, err error) {
	dir, open := absolute(path), ""
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		dir, open = filepath.Split(dir)
	} else if err != nil && filepath.Ext(dir) == ".ipynb" {
		return nil, err
	}
	if argv = findLab(); argv == nil {
		if argv, err = setUpLab(ctx, log); err != nil {
			return nil, err
		}
	}
	if k, _ := readKernel(filepath.Join(userDataDir(), "kernels", DefaultName)); k != nil && k.custom() && exists(k.Binary()) {
		fmt.Fprintf(log, "keeping the kernel of: gradbook install%s\n", k.flags())
	} else if _, err := Install(ctx, Options{}, log); err != nil {
		return nil, err
	}
	if open == "" {
		if open, err = welcome(dir, first, log); err != nil {
			return nil, err
		}
	}
	argv = append(argv, "--ServerApp.root_dir="+dir)
	// An export's sanitiser drops the picture from a curve's HTML, so exports take its SVG.
	for _, mime := range exportOrder {
		argv = append(argv, "--HTMLExporter.NbConvertBase.display_data_priority="+mime)
	}
	if open != "" {
		argv = append(argv, "--LabApp.default_url=/lab/tree/"+url.PathEscape(open))
	}
	if os.Geteuid() == 0 { // as in most containers, where there is no other user to be
		argv = append(argv, "--allow-root")
	}
	return argv, nil
}

// welcome returns the notebook to open in a folder, or "" if it holds the user's
// own work.
func welcome(dir string, first []byte, log io.Writer) (string, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	notebooks := slices.DeleteFunc(entries, func(e os.DirEntry) bool { return filepath.Ext(e.Name()) != ".ipynb" })
	switch {
	case len(notebooks) == 0:
		if err := os.WriteFile(filepath.Join(dir, FirstNotebook), first, 0o666); err != nil {
			fmt.Fprintln(log, "cannot save the first notebook:", err)
			return "", nil
		}
		fmt.Fprintln(log, "saved", filepath.Join(dir, FirstNotebook))
	case len(notebooks) > 1 || notebooks[0].Name() != FirstNotebook:
		return "", nil
	}
	return FirstNotebook, nil
}

// labReady is the file that marks a private JupyterLab whose set-up has finished.
const labReady = "gradbook-ready"

func privateLab() (string, error) {
	cache, err := cacheDir()
	return filepath.Join(cache, "lab"), err
}

// findLab returns the command that starts JupyterLab, or nil.
func findLab() []string {
	// A version manager leaves a shim on PATH also when the program is not there.
	if script, err := exec.LookPath("jupyter-lab"); err == nil && (filepath.Base(filepath.Dir(script)) != "shims" || exec.Command(script, "--version").Run() == nil) {
		return []string{script}
	}
	if env, err := privateLab(); err == nil && exists(filepath.Join(env, labReady)) {
		for _, py := range pythonsIn(env) {
			if exists(py) {
				return []string{py, "-m", "jupyterlab"}
			}
		}
	}
	return nil
}

// labRecipes lists the ways to make an environment that holds JupyterLab, each as
// commands of which the first names the tool that it needs.
func labRecipes(env string) (recipes [][][]string) {
	py := filepath.Join(env, "bin", "python")
	if runtime.GOOS == "windows" {
		py = filepath.Join(env, "Scripts", "python.exe")
	}
	conda := func(tool string) [][]string {
		return [][]string{{tool, "create", "--yes", "--quiet", "--prefix", env, "--override-channels", "--channel", "conda-forge", "jupyterlab"}}
	}
	venv := func(tool string) [][]string {
		return [][]string{{tool, "-m", "venv", env}, {py, "-m", "pip", "install", "--quiet", "jupyterlab"}}
	}
	uv := [][]string{{"uv", "venv", "--quiet", env}, {"uv", "pip", "install", "--quiet", "--python", py, "jupyterlab"}}
	python := "python3"
	if findScript(python) == "" || runtime.GOOS == "windows" {
		python = "python"
	}
	return [][][]string{conda("micromamba"), uv, venv(python), conda("conda")}
}

// setUpLab tries each tool that is on PATH until one has made a private JupyterLab.
func setUpLab(ctx context.Context, log io.Writer) ([]string, error) {
	env, err := privateLab()
	if err != nil {
		return nil, err
	}
	var tried []string
	for _, recipe := range labRecipes(env) {
		tool := recipe[0][0]
		if findScript(tool) == "" {
			continue
		}
		fmt.Fprintf(log, "there is no JupyterLab on PATH, so %s sets one up in %s, once\n", tool, env)
		err := follow(ctx, recipe, env, log)
		if argv := findLab(); err == nil && argv != nil {
			return argv, nil
		}
		os.RemoveAll(env)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		fmt.Fprintf(log, "%s failed: %v\n", tool, err)
		tried = append(tried, tool)
	}
	why := "there is no JupyterLab, and no micromamba, uv or Python to set one up with"
	if len(tried) > 0 {
		why = "JupyterLab could not be set up with " + strings.Join(tried, " or ")
	}
	return nil, errors.New(why + `. Install one of these, and run "gradbook lab" again:
  uv          https://docs.astral.sh/uv/getting-started/installation/
  micromamba  https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html
  Python 3    with its venv module (on Debian and Ubuntu: apt install python3-venv)
  JupyterLab  so that jupyter-lab is on PATH (pip install jupyterlab)
"gradbook run" needs none of them`)
}

func follow(ctx context.Context, recipe [][]string, env string, log io.Writer) error {
	if err := errors.Join(os.RemoveAll(env), os.MkdirAll(filepath.Dir(env), 0o755)); err != nil {
		return err
	}
	for _, argv := range recipe {
		cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
		cmd.Stdout, cmd.Stderr = log, log
		if err := cmd.Run(); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(env, labReady), nil, 0o644)
}
