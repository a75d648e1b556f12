//go:build linux

package host

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gradbook/gradbook/devices/gpu"
)

//go:embed harness
var harness embed.FS

// A Library holds kernels that are compiled for the host.
type Library struct {
	Path   string // of the shared object, which exports harnessFind and harnessLaunch
	find   func(name string) *Kernel
	launch func(k *Kernel, groups uint32, buffers *unsafe.Pointer, args *byte) bool
	texts  map[string]string // each kernel's source, less the prelude
	common string

	dialect   gpu.Dialect
	generated sync.Map // a generated *Kernel to the *Library that has it
}

// A Kernel is the harness's description of one kernel.
type Kernel struct {
	_        *byte
	Buffers  int
	ArgsSize int
}

var libraries = [...]func() (*Library, error){
	gpu.CUDA:  sync.OnceValues(func() (*Library, error) { return Build(gpu.CUDA, Sources(gpu.CUDA)) }),
	gpu.Metal: sync.OnceValues(func() (*Library, error) { return Build(gpu.Metal, Sources(gpu.Metal)) }),
}

// Load returns the library of all the kernels of a dialect.
func Load(d gpu.Dialect) (*Library, error) { return libraries[d]() }

// A Source is the name of a kernel and its text, less the prelude.
type Source struct{ Name, Text string }

// Sources returns all the kernels of a dialect.
func Sources(d gpu.Dialect) []Source {
	var all []Source
	for _, k := range gpu.Kernels(d) {
		all = append(all, Source{k.Name(), k.Source(d)})
	}
	return all
}

// Build compiles kernels as one translation unit, or finds that done in the user's
// cache, and loads them. $GRADBOOK_TEST_CXXFLAGS adds to the compiler's flags.
func Build(d gpu.Dialect, sources []Source) (*Library, error) { return BuildAfter("", d, sources) }

// BuildAfter is Build, with some text before the prelude.
func BuildAfter(prefix string, d gpu.Dialect, sources []Source) (*Library, error) {
	l := &Library{texts: map[string]string{}, common: prefix + gpu.Prelude(d), dialect: d}
	var unit, table strings.Builder
	unit.WriteString(l.common)
	for _, s := range sources {
		l.texts[s.Name] = s.Text
		arguments, buffers := call(d, s)
		fmt.Fprintf(&unit, "namespace in_%s {\n#line 1 %[1]q\n%s\n", s.Name, s.Text)
		fmt.Fprintf(&unit, "void run(const harness::Pointer *b, const void *p) { %s(%s); }\n}\n", s.Name, arguments)
		fmt.Fprintf(&table, "{%q, %d, sizeof(in_%[1]s::Args), in_%[1]s::run},\n", s.Name, buffers)
	}
	fmt.Fprintf(&unit, "const harness::Kernel harnessKernels[] = {\n%s{}};\n", &table)

	flags := []string{"-std=c++17", "-O0", "-fno-strict-aliasing", "-fno-exceptions", "-fno-asynchronous-unwind-tables", "-fPIC", "-Wno-attributes", "-I."}
	flags = append(flags, strings.Fields(os.Getenv("GRADBOOK_TEST_CXXFLAGS"))...)
	dialect := []string{"-include", "cuda_host.h"}
	if d == gpu.Metal {
		dialect = []string{"-std=c++14", "-fsingle-precision-constant"}
	}
	var err error
	if l.Path, err = compile(unit.String(), flags, dialect); err != nil {
		return nil, err
	}
	handle, err := purego.Dlopen(l.Path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, err
	}
	purego.RegisterLibFunc(&l.find, handle, "harnessFind")
	purego.RegisterLibFunc(&l.launch, handle, "harnessLaunch")
	return l, nil
}

var attribute = regexp.MustCompile(`\[\[(?:buffer\((\d+)\)|(thread_position_in_threadgroup)|(threadgroup_position_in_grid))\]\]`)

// call returns the arguments with which a thread calls a kernel, and the number of
// buffers. Like the GPUs, it goes by position for CUDA and by attribute for Metal.
func call(d gpu.Dialect, s Source) (arguments string, buffers int) {
	_, parameters, _ := strings.Cut(s.Text, s.Name+"(")
	parameters, _, _ = strings.Cut(parameters, "{")
	buffers = strings.Count(parameters, "*")
	const args = "*static_cast<const Args *>(p)"
	var list []string
	if d == gpu.CUDA {
		for i := range buffers {
			list = append(list, fmt.Sprintf("b[%d]", i))
		}
		return strings.Join(append(list, args), ", "), buffers
	}
	for _, match := range attribute.FindAllStringSubmatch(parameters, -1) {
		switch {
		case match[2] != "":
			list = append(list, "harness::threadIndex")
		case match[3] != "":
			list = append(list, "harness::groupIndex")
		case match[1] == fmt.Sprint(buffers):
			list = append(list, args)
		default:
			list = append(list, "b["+match[1]+"]")
		}
	}
	return strings.Join(list, ", "), buffers
}

// Headers returns the harness's headers and its runner.
func Headers() fs.FS {
	files, _ := fs.Sub(harness, "harness") // the name is valid
	return files
}

// compile returns the path of the shared object for a translation unit.
func compile(unit string, flags, dialect []string) (string, error) {
	runner, err := cached("", ".o", slices.Concat(flags, []string{"-O1", fmt.Sprint("-DTHREADS=", gpu.Threads), "-c", "runner.cpp"}))
	if err != nil {
		return "", err
	}
	return cached(unit, ".so", slices.Concat(flags, dialect, []string{"-shared", "-Wl,-Bsymbolic", "kernels.cpp", runner}))
}

// cached returns the path of what the compiler makes from the harness's files and a kernels.cpp.
// Test binaries that run at the same time share one compilation.
func cached(unit, extension string, args []string) (string, error) {
	sum := sha256.New()
	fmt.Fprintln(sum, unit, args)
	names, _ := fs.Glob(Headers(), "*") // the pattern is valid
	for _, name := range names {
		text, _ := fs.ReadFile(Headers(), name) // embedded
		sum.Write(text)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	cache = filepath.Join(cache, "gradbook-test")
	path := filepath.Join(cache, fmt.Sprintf("%x%s", sum.Sum(nil)[:12], extension))
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	lock, err := os.Create(path + ".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}

	dir, err := os.MkdirTemp(cache, "build")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, Headers()); err != nil {
		return "", err
	}
	if err := os.WriteFile(filepath.Join(dir, "kernels.cpp"), []byte(unit), 0o600); err != nil {
		return "", err
	}
	cmd := exec.Command(Compiler, append(args, "-o", "result")...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("compiling kernels for the host: %w\n%.8000s", err, out)
	}
	return path, os.Rename(filepath.Join(dir, "result"), path)
}

// Find stands in for a driver's compiler. It refuses a source that is not, to the
// letter, what the library was built from, so gpu.Kernels can leave none out.
// Only the kernel of a chain is compiled now.
func (l *Library) Find(name, source string) (*Kernel, error) {
	if text, ok := strings.CutPrefix(source, l.common); ok && generated(name) {
		own, err := Build(l.dialect, []Source{{name, text}})
		if err != nil {
			return nil, err
		}
		k := own.find(name)
		l.generated.Store(k, own)
		return k, nil
	}
	if text, ok := l.texts[name]; !ok || source != l.common+text {
		return nil, fmt.Errorf("kernel %s is not among those compiled for the host", name)
	}
	return l.find(name), nil
}

func generated(name string) bool { return strings.HasPrefix(name, "chain_") }

// Run runs a launch to its end.
func (l *Library) Run(k *Kernel, groups int, buffers []unsafe.Pointer, args []byte) error {
	if own, ok := l.generated.Load(k); ok {
		l = own.(*Library)
	}
	if len(buffers) != k.Buffers || len(args) != k.ArgsSize {
		return fmt.Errorf("the kernel takes %d buffers and %d bytes, and was given %d and %d", k.Buffers, k.ArgsSize, len(buffers), len(args))
	}
	if !l.launch(k, uint32(groups), &buffers[0], &args[0]) {
		return fmt.Errorf("only some threads of a group reached a barrier or an exchange")
	}
	return nil
}
