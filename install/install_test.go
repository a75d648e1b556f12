package install

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// TestMain lets the test binary stand for gradbook: Install copies it, and Doctor
// asks the copy for its version.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "version" {
		return
	}
	systemDataDirs = nil
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func contains(t *testing.T, text any, fragments ...string) {
	t.Helper()
	for _, f := range fragments {
		if !strings.Contains(fmt.Sprint(text), f) {
			t.Errorf("%q is not in:\n%v", f, text)
		}
	}
}

// newUser gives the test an empty home directory, and a PATH of one empty folder.
func newUser(t *testing.T) (home, bin string) {
	home, bin = filepath.Join(t.TempDir(), "Zoë Smith"), t.TempDir()
	must(0, os.Mkdir(home, 0o755))
	for _, name := range []string{"HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"} {
		t.Setenv(name, home)
	}
	for _, name := range []string{"JUPYTER_DATA_DIR", "JUPYTER_PATH", "XDG_DATA_HOME", "XDG_CACHE_HOME", "VIRTUAL_ENV", "CONDA_PREFIX", "GRADBOOK_SOURCE"} {
		t.Setenv(name, "")
	}
	t.Setenv("PATH", bin)
	return home, bin
}

func write(path, text string) {
	must(0, os.MkdirAll(filepath.Dir(path), 0o755))
	must(0, os.WriteFile(path, []byte(text), 0o755))
}

func tree(dir string) (paths []string) {
	must(0, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}

func TestUninstallLeavesNothing(t *testing.T) {
	home, _ := newUser(t)
	env := filepath.Join(home, "env")
	write(filepath.Join(env, prefixData, "kernels", "python3", "kernel.json"), `{"argv":["python"]}`)
	t.Setenv("VIRTUAL_ENV", env)
	before := tree(home)

	for _, target := range []Target{{}, {}, {Name: "Second"}, {SysPrefix: true}} {
		k := must(Install(t.Context(), Options{Target: target}, io.Discard))
		if argv := must(readKernel(k.Dir)).argv; exec.Command(argv[0], "version").Run() != nil || argv[2] != "{connection_file}" {
			t.Errorf("%+v installed the command %q", target, argv)
		}
	}
	_, err := Install(t.Context(), Options{Target: Target{Prefix: env, Name: "python3"}}, io.Discard)
	contains(t, err, "not a gradbook kernel")

	must(0, Uninstall(t.Context(), Target{Name: "gradbook"}, io.Discard))
	if left := kernelsIn(dataDirs()...); len(left) != 1 || left[0].Name() != "second" {
		t.Errorf("left %v", left)
	}
	must(0, Uninstall(t.Context(), Target{}, io.Discard))
	if after := tree(home); !slices.Equal(before, after) {
		t.Errorf("before: %q\nafter: %q", before, after)
	}
}

func TestBadTargets(t *testing.T) {
	newUser(t)
	for want, target := range map[string]Target{
		"only letters": {Name: "../up"}, "starting with": {Name: ".."}, "either": {Prefix: "x", SysPrefix: true}, "no Python": {SysPrefix: true},
	} {
		_, err := Install(t.Context(), Options{Target: target}, io.Discard)
		contains(t, err, want)
		contains(t, Uninstall(t.Context(), target, io.Discard), want)
	}
	_, err := Install(t.Context(), Options{With: []string{"example.com/m"}}, io.Discard)
	contains(t, err, "no go command")
}

func TestDoctorFindsFaultsAndItsCuresWork(t *testing.T) {
	newUser(t)
	doctor := func(healthy bool, fragments ...string) {
		t.Helper()
		var report strings.Builder
		if Doctor(t.Context(), &report) != healthy {
			t.Errorf("healthy is not %v:\n%s", healthy, &report)
		}
		contains(t, &report, fragments...)
	}
	doctor(true, "no JupyterLab", "no gradbook kernel", "cure: gradbook install")
	for fault, damage := range map[string]func(*Kernel){
		"program is missing":     func(k *Kernel) { os.Remove(k.Binary()) },
		"does not start":         func(k *Kernel) { write(k.Binary(), "garbage") },
		"kernel.json is damaged": func(k *Kernel) { write(filepath.Join(k.Dir, "kernel.json"), "{") },
	} {
		k := must(Install(t.Context(), Options{Target: Target{Name: "mine"}}, io.Discard))
		doctor(true, "ok    mine in")
		damage(k)
		doctor(false, fault, "gradbook install --name mine")
	}
}

// fakeCustom installs a kernel that claims to be a custom build.
func fakeCustom(t *testing.T, name string, cuda bool, with ...string) {
	k := must(Install(t.Context(), Options{Target: Target{Name: name}}, io.Discard))
	k.CUDA, k.With = cuda, with
	must(0, k.writeJSON())
}

func TestSubstitute(t *testing.T) {
	newUser(t)
	fakeCustom(t, "gradbook", false)
	fakeCustom(t, "stats", false, "example.com/stats")
	fakeCustom(t, cudaName, true)
	for _, test := range []struct {
		name string
		cuda bool
		want string
	}{
		{"gradbook", false, ""}, {"absent", false, ""}, {"", false, ""}, {"Stats", false, "stats"},
		{"gradbook", true, cudaName}, {"", true, cudaName}, {cudaName, false, cudaName},
	} {
		got := ""
		if k := Substitute(test.name, test.cuda); k != nil {
			got = k.Name()
		}
		if got != test.want {
			t.Errorf("Substitute(%q, %v) = %q, want %q", test.name, test.cuda, got, test.want)
		}
	}
}

func TestLabSetsUpWithTheFirstToolThatWorks(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the stand-ins for the tools are shell scripts")
	}
	mkdir := must(exec.LookPath("mkdir"))
	home, bin := newUser(t)
	dir := filepath.Join(home, "new work")
	_, err := Lab(t.Context(), dir, nil, io.Discard)
	contains(t, err, "no micromamba, uv or Python", "python3-venv")

	write(filepath.Join(bin, "micromamba"), "#!/bin/sh\nexit 1\n")
	_, err = Lab(t.Context(), dir, nil, io.Discard)
	contains(t, err, "could not be set up with micromamba")

	write(filepath.Join(bin, "uv"), "#!/bin/sh\nif [ $1 = venv ]; then "+mkdir+` -p "$3/bin"; : >"$3/bin/python"; fi`)
	argv := must(Lab(t.Context(), dir, []byte("first"), io.Discard))
	contains(t, argv, must(privateLab()), "-m jupyterlab --ServerApp.root_dir="+dir, "/lab/tree/digits.ipynb")

	// The second start needs no tool, and keeps both the user's edits and a custom kernel.
	t.Setenv("PATH", "")
	write(filepath.Join(dir, FirstNotebook), "edited")
	fakeCustom(t, "gradbook", false, "example.com/stats")
	must(Lab(t.Context(), dir, []byte("first"), io.Discard))
	contains(t, string(must(os.ReadFile(filepath.Join(dir, FirstNotebook)))), "edited")
	contains(t, kernelsIn(userDataDir())[0].With, "example.com/stats")

	write(filepath.Join(dir, "my #1.ipynb"), "")
	contains(t, must(Lab(t.Context(), filepath.Join(dir, "my #1.ipynb"), nil, io.Discard)), "/lab/tree/my%20%231.ipynb")
	if argv := must(Lab(t.Context(), dir, nil, io.Discard)); strings.Contains(fmt.Sprint(argv), "default_url") {
		t.Errorf("a folder of the user's own work opens with %q", argv)
	}
	must(0, Uninstall(t.Context(), Target{}, io.Discard))
	if findLab() != nil {
		t.Error("uninstall left the private JupyterLab")
	}
}

func TestBuildPlan(t *testing.T) {
	root := filepath.Join(t.TempDir(), "my code")
	write(filepath.Join(root, "go.mod"), "module example.com/mine/v2\nreplace example.com/sibling => ../sibling\n")
	write(filepath.Join(root, "layers", "a.go"), "package layers\n")
	t.Setenv("GRADBOOK_SOURCE", must(filepath.Abs("..")))
	t.Chdir(root)
	b := must(newBuild(Options{With: []string{"layers", "gonum.org/v1/gonum/mat@v0.16.0", "example.com/all/..."}}, io.Discard))
	defer os.RemoveAll(b.dir)
	contains(t, b.queries, "[gonum.org/v1/gonum/mat/...@v0.16.0 example.com/all/...]")
	contains(t, b.patterns, "[example.com/mine/v2/layers/... gonum.org/v1/gonum/mat/... example.com/all/...]")
	contains(t, string(must(b.mod.Format())), "example.com/mine/v2 v2.0.0-", "gradbook => ", filepath.Join(filepath.Dir(root), "sibling"))

	for with, want := range map[string]string{
		"-toolexec=x": "neither a folder nor a module", "gonum": "neither a folder nor a module",
		"./absent": "absent", t.TempDir(): "go mod init",
	} {
		_, err := newBuild(Options{With: []string{with}}, io.Discard)
		contains(t, err, want)
	}
	t.Setenv("GRADBOOK_SOURCE", root)
	_, err := findSource()
	contains(t, err, "not a checkout of gradbook")
}
