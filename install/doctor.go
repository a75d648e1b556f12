package install

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/gradbook/gradbook/internal/ranks"
	"github.com/gradbook/gradbook/internal/ranks/mpi"
	"github.com/gradbook/gradbook/internal/system/buildinfo"
)

// A report is the output of Doctor. A fault is something broken. A note is
// something absent that only some users need.
type report struct {
	w      io.Writer
	faults int
}

func (r *report) section(title string) { fmt.Fprintf(r.w, "\n%s\n", title) }

func (r *report) ok(text string) { r.line("ok", text) }

func (r *report) note(text, cure string) {
	r.line("note", text)
	r.line("", "cure: "+cure)
}

func (r *report) fault(text, cure string) {
	r.faults++
	r.line("FAULT", text)
	r.line("", "cure: "+cure)
}

func (r *report) line(mark, text string) {
	fmt.Fprintf(r.w, "  %-6s%s\n", mark, strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n        "))
}

// Doctor describes Jupyter, the kernelspecs, the CPU, the devices and MPI, with the
// cure for each fault. It reports whether it found none.
func Doctor(ctx context.Context, w io.Writer) bool {
	r := &report{w: w}
	fmt.Fprintf(w, "gradbook %s, %s, %s/%s\n", buildinfo.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	kernels := kernelsIn(allDataDirs(ctx)...)
	r.section("Jupyter")
	r.jupyter(ctx, kernels)
	r.section("Kernels")
	r.kernels(ctx, kernels)
	r.section("CPU")
	r.cpu()
	r.section("Devices")
	r.devices(ctx, kernels)
	r.section("Several machines")
	r.mpi()
	switch r.faults {
	case 0:
		fmt.Fprintln(w, "\nNo faults.")
	case 1:
		fmt.Fprintln(w, "\n1 fault.")
	default:
		fmt.Fprintf(w, "\n%d faults.\n", r.faults)
	}
	return r.faults == 0
}

func (r *report) jupyter(ctx context.Context, kernels []*Kernel) {
	if lab := findLab(); lab == nil {
		r.note("there is no JupyterLab", `"gradbook lab" sets one up; "gradbook run" needs none`)
	} else {
		ctx, cancel := context.WithTimeout(ctx, probeTime)
		defer cancel()
		if version, err := exec.CommandContext(ctx, lab[0], append(lab[1:], "--version")...).Output(); err == nil {
			r.ok(fmt.Sprintf("JupyterLab %s: %s", strings.TrimSpace(string(version)), strings.Join(lab, " ")))
		} else {
			cure := "repair it with: pip install --force-reinstall jupyterlab"
			if env, _ := privateLab(); strings.HasPrefix(lab[0], env) {
				cure = "delete " + env + `, and run "gradbook lab"`
			}
			r.fault(fmt.Sprintf("%s does not start: %v", strings.Join(lab, " "), err), cure)
		}
	}
	py := pythonOf(ctx, "papermill")
	switch {
	case py == nil || py.Versions["papermill"] == "":
	case py.Versions[translatorModule] != "":
		r.ok("papermill " + py.Versions["papermill"] + ", with the Go translator")
	default:
		cure := "gradbook install"
		if len(kernels) > 0 {
			cure += kernels[0].flags() + ", or set PYTHONPATH=" + kernels[0].translatorDir()
		}
		r.note("papermill "+py.Versions["papermill"]+" has no Go translator, so its -p fails", cure)
	}
}

func (r *report) kernels(ctx context.Context, kernels []*Kernel) {
	if len(kernels) == 0 {
		r.note("Jupyter would find no gradbook kernel", "gradbook install")
	}
	first := map[string]*Kernel{}
	for _, k := range kernels {
		title, again := k.Name()+" in "+k.Dir, "gradbook install"+k.flags()
		if hider := first[k.Name()]; hider != nil {
			r.note(title+" is hidden by the one in "+hider.Dir, "delete the folder that you do not want")
			continue
		}
		first[k.Name()] = k
		if len(k.argv) == 0 {
			r.fault(title+": its kernel.json is damaged", again)
		} else if _, err := os.Stat(k.argv[0]); err != nil {
			r.fault(title+": its program is missing: "+k.argv[0], again)
		} else if err := tryStart(ctx, k.argv[0]); err != nil {
			r.fault(fmt.Sprintf("%s does not start: %v", title, err), startCure(k.CUDA, err)+"\n"+again)
		} else if k.Version != buildinfo.Version() {
			r.note(fmt.Sprintf("%s is version %s, unlike this program", title, k.Version), again)
		} else if len(k.With) > 0 {
			r.ok(title + ", with " + strings.Join(k.With, ", "))
		} else {
			r.ok(title)
		}
	}
	if findScript("go") == "" {
		r.note("there is no go command, which only --with and --cuda need", "install Go from https://go.dev/dl")
	}
}

func (r *report) mpi() {
	library, err := mpi.Describe()
	cure := "install MPICH or Open MPI and put its mpiexec on PATH, or name its libmpi in " + ranks.Variable
	switch named := os.Getenv(ranks.Variable); {
	case err == nil:
		r.ok(library)
	case ranks.Launched().Size != 1 || named != "" && named != "none":
		r.fault(err.Error(), cure)
	default:
		r.note("there is no MPI library, which only mpiexec and srun need", cure)
	}
}

func (r *report) cpu() {
	var features []string
	for _, f := range []struct {
		name string
		has  bool
	}{
		{"AVX2", cpu.X86.HasAVX2}, {"FMA", cpu.X86.HasFMA}, {"AVX-512", cpu.X86.HasAVX512F},
		{"NEON", runtime.GOARCH == "arm64"},
	} {
		if f.has {
			features = append(features, f.name)
		}
	}
	r.ok(fmt.Sprintf("%d threads of %d logical CPUs", runtime.GOMAXPROCS(0), runtime.NumCPU()))
	if runtime.GOARCH == "arm64" || cpu.X86.HasAVX2 && cpu.X86.HasFMA {
		r.ok("vector instructions: " + strings.Join(features, ", "))
	} else {
		r.note("no AVX2 with FMA, so tensors use the slow portable code",
			"in a virtual machine, pass the host's CPU type through; on Apple silicon, use the arm64 build")
	}
}
