package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/gradbook/gradbook/internal/system/buildinfo"
)

const mainFile = `package main

import "` + buildinfo.Module + `"

func main() { gradbook.Main() }
`

// A build makes a custom kernel in a temporary module that requires gradbook.
type build struct {
	dir  string // the module's folder, which the caller removes
	log  io.Writer
	cuda bool
	tags []string
	env  []string // added to the go command's environment

	mod      *modfile.File
	sums     []byte   // the go.sum files of the local modules, which spare downloads
	with     []string // as the user could give them again, from any folder
	queries  []string // for go get
	patterns []string // the packages that cells may import
}

// newBuild checks the request and plans the module.
func newBuild(o Options, log io.Writer) (*build, error) {
	if _, err := exec.LookPath("go"); err != nil {
		return nil, errors.New("--with and --cuda compile a kernel, and there is no go command on PATH; install Go from https://go.dev/dl")
	}
	mod, err := modfile.Parse("go.mod", []byte("module gradbook-custom\n"), nil)
	if err != nil {
		return nil, err
	}
	b := &build{log: log, cuda: o.CUDA, mod: mod, env: []string{"GOWORK=off", "GOOS=" + runtime.GOOS, "GOARCH=" + runtime.GOARCH}}
	if err := b.requireGradbook(); err != nil {
		return nil, err
	}
	for _, with := range o.With {
		if err := b.add(with); err != nil {
			return nil, fmt.Errorf("--with %s: %w", with, err)
		}
	}
	b.dir, err = os.MkdirTemp("", "gradbook-build-")
	return b, err
}

// requireGradbook requires this program's version, or its checkout.
func (b *build) requireGradbook() error {
	source, err := findSource()
	switch {
	case err != nil:
		return err
	case source == "":
		return b.mod.AddRequire(buildinfo.Module, buildinfo.Version())
	}
	_, err = b.addLocal(source)
	return err
}

// findSource returns the checkout to build gradbook from, or "" if the go command
// is to download this program's version.
func findSource() (string, error) {
	isSource := func(dir string) bool {
		text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
		return err == nil && modfile.ModulePath(text) == buildinfo.Module
	}
	if dir := os.Getenv("GRADBOOK_SOURCE"); dir != "" {
		if !isSource(dir) {
			return "", fmt.Errorf("GRADBOOK_SOURCE=%s is not a checkout of gradbook", dir)
		}
		return absolute(dir), nil
	}
	if buildinfo.Published() {
		return "", nil
	}
	_, compiled, _, _ := runtime.Caller(0)
	for _, near := range []string{filepath.Dir(compiled), absolute(".")} {
		if root := moduleRoot(near); filepath.IsAbs(near) && isSource(root) {
			return root, nil
		}
	}
	if v := buildinfo.Version(); v == buildinfo.Development || strings.HasSuffix(v, "+dirty") {
		return "", errors.New("a custom kernel or an exported program is built from gradbook's source, which this program cannot find; " +
			"run the command in a checkout, or set GRADBOOK_SOURCE to one")
	}
	return "", nil
}

// moduleRoot returns the nearest folder at or above dir that has a go.mod, or "".
func moduleRoot(dir string) string {
	for !exists(filepath.Join(dir, "go.mod")) {
		if dir == filepath.Dir(dir) {
			return ""
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// add plans for one --with: every package at or below a path or a folder.
func (b *build) add(with string) error {
	path, version, _ := strings.Cut(with, "@")
	path = strings.TrimSuffix(path, "/...")
	folder := strings.TrimSuffix(with, "/...")
	if modfile.IsDirectoryPath(folder) || exists(folder) && module.CheckPath(path) != nil {
		return b.addFolder(absolute(folder))
	}
	if err := module.CheckPath(path); err != nil {
		return fmt.Errorf("it is neither a folder nor a module: %w", err)
	}
	query := path + "/..."
	if version != "" {
		query += "@" + version
	}
	b.with, b.queries, b.patterns = append(b.with, with), append(b.queries, query), append(b.patterns, path+"/...")
	return nil
}

func (b *build) addFolder(dir string) error {
	if _, err := os.ReadDir(dir); err != nil {
		return err
	}
	root := moduleRoot(dir)
	if root == "" {
		return fmt.Errorf("%s is in no Go module; run \"go mod init NAME\" there", dir)
	}
	path, err := b.addLocal(root)
	if err != nil {
		return err
	}
	b.with, b.patterns = append(b.with, dir), append(b.patterns, path+filepath.ToSlash(dir[len(root):])+"/...")
	return nil
}

// addLocal requires the module in a folder, and returns its path. It copies the
// module's replacements, which the go command obeys only in the main module.
func (b *build) addLocal(root string) (path string, err error) {
	file := filepath.Join(root, "go.mod")
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	local, err := modfile.Parse(file, text, nil)
	if err != nil {
		return "", err
	}
	if local.Module == nil {
		return "", fmt.Errorf("%s names no module", file)
	}
	path = local.Module.Mod.Path
	_, major, _ := module.SplitPathVersion(path)
	errs := []error{
		b.mod.AddRequire(path, module.ZeroPseudoVersion(module.PathMajorPrefix(major))),
		b.mod.AddReplace(path, "", root, ""),
	}
	for _, r := range local.Replace {
		if r.New.Version == "" && !filepath.IsAbs(r.New.Path) {
			r.New.Path = filepath.Join(root, r.New.Path)
		}
		if r.Old.Path != buildinfo.Module {
			errs = append(errs, b.mod.AddReplace(r.Old.Path, r.Old.Version, r.New.Path, r.New.Version))
		}
	}
	sums, _ := os.ReadFile(filepath.Join(root, "go.sum"))
	b.sums = append(append(b.sums, sums...), '\n')
	return path, errors.Join(errs...)
}

// run builds the kernel, sees that it starts, and returns its path.
func (b *build) run(ctx context.Context) (program string, err error) {
	if b.cuda {
		if err := b.addCUDA(ctx); err != nil {
			return "", err
		}
	}
	goMod, err := b.mod.Format()
	if err != nil {
		return "", err
	}
	for name, text := range map[string][]byte{"go.mod": goMod, "go.sum": b.sums, "main.go": []byte(mainFile)} {
		if err := os.WriteFile(filepath.Join(b.dir, name), text, 0o644); err != nil {
			return "", err
		}
	}
	// Packages are loaded by the generator too, so the flag goes in the environment.
	flags, _ := exec.CommandContext(ctx, "go", "env", "GOFLAGS").Output()
	b.env = append(b.env, "GOFLAGS="+strings.TrimSpace(string(flags))+" -mod=mod -buildvcs=false")

	if len(b.queries) > 0 {
		if err := b.goCommand(ctx, "fetching "+strings.Join(b.queries, " "), append([]string{"get"}, b.queries...)); err != nil {
			return "", err
		}
	}
	if len(b.patterns) > 0 {
		generate := []string{"run", buildinfo.Module + "/interp/symbols/gen", "-custom", "-o", b.dir}
		if err := b.goCommand(ctx, "reading the packages", append(generate, b.patterns...)); err != nil {
			return "", err
		}
	}
	program = filepath.Join(b.dir, executable("gradbook"))
	compile := []string{"build", "-tags=" + strings.Join(b.tags, ","), "-ldflags=" + buildinfo.LinkerFlags(buildinfo.Version()), "-o", program, "."}
	if err := b.goCommand(ctx, "compiling the kernel", compile); err != nil {
		return "", err
	}
	if err := tryStart(ctx, program); err != nil {
		if b.cuda && lacksGPU(err) {
			fmt.Fprintf(b.log, "warning: the kernel is built, but cannot start here: %s\n", startCure(true, err))
			return program, nil
		} else if b.cuda {
			err = fmt.Errorf("%w\n%s", err, startCure(true, err))
		}
		return "", fmt.Errorf("the new kernel does not start: %w", err)
	}
	return program, nil
}

// goCommand shows the command's output only if it fails.
func (b *build) goCommand(ctx context.Context, doing string, args []string) error {
	fmt.Fprintln(b.log, doing)
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = b.dir
	cmd.Env = append(cmd.Environ(), b.env...)
	if text, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s failed (%w):\n%s", doing, err, bytes.TrimSpace(text))
	}
	return nil
}

// tryStart returns an error that holds the program's output if it cannot run.
func tryStart(ctx context.Context, program string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	text, err := exec.CommandContext(ctx, program, "version").CombinedOutput()
	if text = bytes.TrimSpace(text); err != nil && len(text) > 0 {
		return fmt.Errorf("%w: %s", err, text)
	}
	return err
}
