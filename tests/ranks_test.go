//go:build linux

package tests

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// eachMPI runs a test under each launcher. Its user keeps the ranks on loopback.
func eachMPI(t *testing.T, test func(t *testing.T, u *user, mpiexec string)) {
	t.Helper()
	for _, mpiexec := range tooltest.MPIs(t) {
		t.Run(filepath.Base(filepath.Dir(filepath.Dir(mpiexec))), func(t *testing.T) {
			t.Parallel()
			test(t, newClusterUser(t), mpiexec)
		})
	}
}

func newClusterUser(t *testing.T) *user {
	u := newUser(t)
	u.env = append(u.env, "PATH=/usr/bin:/bin", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe", "PRTE_MCA_hwloc_default_binding_policy=none", "PRTE_MCA_plm=^ssh",
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,sm", "UCX_TLS=self,sm", "FI_PROVIDER=tcp", "FI_TCP_IFACE=lo")
	return u
}

// fails runs a command that must end by itself with a status other than 0.
func (u *user) fails(argv ...string) (output string) {
	u.t.Helper()
	cmd := u.command(argv...)
	text, err := cmd.CombinedOutput()
	if err == nil || !cmd.ProcessState.Exited() {
		u.t.Fatalf("%q: %v, want a status other than 0\n%s", argv, err, text)
	}
	return string(text)
}

// writeTraining writes train.ipynb, which prints some weights and the last loss of each way to train.
func (u *user) writeTraining(width int, ways string) {
	u.write("train.ipynb", notebook(fmt.Sprintf("width, ways := %d, %q", width, ways), string(must(os.ReadFile("testdata/ranks.txt")))))
}

func (u *user) train(argv ...string) (weights map[string][]float64, stderr string) {
	u.t.Helper()
	stdout, stderr := u.run(0, append(argv, "run", "train.ipynb")...)
	if err := json.Unmarshal([]byte(stdout), &weights); err != nil || len(weights) == 0 {
		u.t.Fatalf("%v: %v in:\n%.2000s", argv, err, stdout)
	}
	return weights, stderr
}

func sameWeights(t *testing.T, what string, got, want map[string][]float64) {
	t.Helper()
	for way, weights := range want {
		tolerance := 1e-5
		if way == "mixed" { // each rank rounds its own gradient to 16 bits
			tolerance = 5e-3
		}
		if !slices.EqualFunc(got[way], weights, func(a, b float64) bool { return math.Abs(a-b) <= tolerance }) {
			t.Errorf("%s, %s: the weights and the loss are\n%.6f, and in one process\n%.6f", what, way, got[way][max(0, len(got[way])-40):], weights[len(weights)-40:])
		}
	}
}

func TestRanksTrainAsOneProcessDoes(t *testing.T) {
	eachMPI(t, func(t *testing.T, u *user, mpiexec string) {
		u.writeTraining(520, "plain resumed step accumulate loader mixed lbfgs")
		alone, _ := u.train(gradbook(t))
		for _, n := range []string{"2", "3"} {
			got, _ := u.train(mpiexec, "-n", n, gradbook(t))
			sameWeights(t, n+" ranks", got, alone)
			if last := len(got["plain"]); !slices.Equal(got["resumed"][:last-1], got["plain"][:last-1]) {
				t.Errorf("on %s ranks, a resumed run has other weights than one that never stopped", n)
			}
		}
	})
}

func TestRanksCombineTensorsAndShareFiles(t *testing.T) {
	eachMPI(t, func(t *testing.T, u *user, mpiexec string) {
		u.write("nb.ipynb", notebook(
			`r := dist.Rank()
own := tensor.Of(float32(r))
fmt.Println(dist.Size(), dist.Sum(own).Item(), dist.Mean(own.As(tensor.BFloat16)).Item(), dist.Sum(own.Gt(0)).Ints(), dist.Broadcast(own, 2).Item())
fmt.Println(dist.Gather(own).Ints(), dist.Gather(tensor.Arange(r)).Ints())
dist.Barrier()`,
			`masks := dist.Gather(nn.NewDropout(0.5).Forward(tensor.Ones(1, 100+r)).Slice(1, 0, 100))
draws := dist.Gather(tensor.Rand())
fmt.Println("masks alike:", masks.At(0).Eq(masks.At(1)).All().Bool(), "draws alike:", draws.Eq(draws.At(0)).All().Bool())`,
			`type State struct{ Rank int }
s := &State{r}
if r == 0 {
	time.Sleep(300 * time.Millisecond)
	nn.Save("guarded", s)
}
dist.Barrier()
nn.Save(fmt.Sprint("own", r), s)
nn.Save("shared", s)
fmt.Println(nn.Load("shared", s), dist.Sum(tensor.Of(s.Rank)).Ints(), nn.Save("missing/folder", s) != nil)`,
			`_ = optim.NewSGD([]*tensor.Tensor{own}, 1)
display.NewCurve("only once").Add("loss", 1)
var p *State
func() {
	defer func() { fmt.Println("recovered:", recover() != nil) }()
	fmt.Println(p.Rank)
}()`,
			`if r == 1 { panic("allowed") }`,
			`fmt.Println("after:", dist.Sum(own).Item())`))
		stdout, stderr := u.run(0, mpiexec, "-n", "3", gradbook(t), "run", "nb.ipynb", "-o", "out.ipynb", "--allow-errors")
		contains(t, stdout, "3 3 1 [2] 2\n[0 1 2] [0 0 1]\nmasks alike: false draws alike: true\n<nil> [0] true\n", "recovered: true", "after: 3")
		contains(t, stderr, "[rank 2] <nil> [0] true", "without optim.Distributed()", "on rank 1 of 3", "1 failed")
		if strings.Contains(stderr, "only once") || strings.Count(stderr, "wrote ") != 1 {
			t.Errorf("more than rank 0 showed or wrote:\n%s", stderr)
		}
		for _, name := range []string{"guarded", "own0", "own2", "out.ipynb"} {
			u.read(name)
		}
	})
}

func TestRanksFailTogether(t *testing.T) {
	const (
		start = `model := nn.NewLinear(2, 2)
opt := optim.NewSGD(nn.Params(model), 0.1, optim.Distributed())
step := func() { opt.Minimize(func() *tensor.Tensor { return model.Forward(tensor.Ones(1, 2)).Sum() }) }
fmt.Println("so", "far", nn.Save("last", model))`
		training = "\nfor { step(); nn.Save(\"last\", model) }"
	)
	cases := []struct {
		name, cell, flag string
		told             []string // the first may give alternatives, since a launcher may speak first
		inNotebook       bool
	}{
		{name: "panic", cell: `if dist.Rank() == 1 { step(); panic("no" + " luck") }` + training, told: []string{"on rank 1 of 2", "no luck"}, inNotebook: true},
		{name: "panic beside work", cell: `if dist.Rank() == 1 { panic("no" + " luck") }; for {}`, told: []string{"on rank 1 of 2", "no luck"}, inNotebook: true},
		{name: "shapes", cell: `dist.Sum(tensor.Ones(2 + dist.Rank()))`, told: []string{"rank 0 came to dist.Sum of float32 [2]", "rank 1 came to dist.Sum of float32 [3]"}, inNotebook: true},
		{name: "models", cell: `optim.NewSGD(nn.Params(nn.NewLinear(2+dist.Rank(), 5)), 1, optim.Distributed())`, told: []string{"[5 2], but rank 1", "[5 3]"}, inNotebook: true},
		{name: "steps", cell: `for range 1 + dist.Rank() { step() }`, told: []string{"rank 0 came to the end of the cell", "rank 1 came to step 2"}, inNotebook: true},
		{name: "weights", cell: `if dist.Rank() == 0 { model.Weight.Assign(7) }` + training, told: []string{"the ranks hold different values"}, inNotebook: true},
		{name: "timeout", cell: `if dist.Rank() == 1 { for {} }` + training, flag: "--timeout=8s", told: []string{"ran longer than 8s", "rank 1 still at work"}, inNotebook: true},
		{name: "killed kernel", cell: `if dist.Rank() == 1 { step(); step(); must(os.FindProcess(os.Getpid())).Kill() }` + training, told: []string{"[rank 1] the kernel died"}},
		{name: "killed kernel that has started a program", told: []string{"[rank 1] the kernel died"},
			cell: `import "os/exec"` + "\n" + `if dist.Rank() == 1 { step(); exec.Command("sh", "-c", "while [ -e nb.ipynb ]; do sleep 0.2; done").Start(); must(os.FindProcess(os.Getpid())).Kill() }` + training},
		{name: "killed rank", cell: `if dist.Rank() == 1 { step(); step(); must(os.FindProcess(os.Getppid())).Kill() }` + training, told: []string{"rank 1 was killed|rank 1 with PID"}},
	}
	eachMPI(t, func(t *testing.T, _ *user, mpiexec string) {
		for _, c := range cases {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				u := newClusterUser(t)
				u.write("nb.ipynb", notebook(start, c.cell, `fmt.Println("too", "far")`))
				output := u.fails(append([]string{mpiexec, "-n", "2", gradbook(t), "run", "nb.ipynb", "-o", "out.ipynb"}, strings.Fields(c.flag)...)...)
				if !slices.ContainsFunc(strings.Split(c.told[0], "|"), func(s string) bool { return strings.Contains(output, s) }) {
					t.Errorf("%q is not in:\n%s", c.told[0], output)
				}
				contains(t, output, c.told[1:]...)
				saved := u.read("out.ipynb")
				if contains(t, saved, "so far <nil>"); c.inNotebook {
					contains(t, saved, c.told...)
				}
				if strings.Contains(output, "too far") {
					t.Errorf("the run went on:\n%s", output)
				}
				u.write("load.go", `fmt.Println(nn.Load("last", nn.NewLinear(2, 2)))`)
				stdout, _ := u.run(0, gradbook(t), "run", "load.go")
				contains(t, stdout, "<nil>")
			})
		}
	})
}

func TestRanksDoNotWaitForOneThatCannotStart(t *testing.T) {
	eachMPI(t, func(t *testing.T, u *user, mpiexec string) {
		u.write("nb.go", "dist.Barrier()")
		first := []string{mpiexec, "-n", "1", gradbook(t), "run", "nb.go", ":", "-n", "1"}
		for told, second := range map[string][]string{
			"open missing.go":       {gradbook(t), "run", "missing.go"},
			"no usable MPI library": {"env", "GRADBOOK_MPI=" + u.path("libmpi.so"), gradbook(t), "run", "nb.go"},
		} {
			if output := u.fails(slices.Concat(first, second)...); !strings.Contains(output, told) || strings.Contains(output, "have not joined") {
				t.Errorf("want %q, and no wait for the others to join:\n%s", told, output)
			}
		}
	})
}

// A shell in front of rank 1 keeps its connection to the launcher open until the launcher has its status.
func TestRanksEndWhenTheLauncherSeesAStatusFirst(t *testing.T) {
	eachMPI(t, func(t *testing.T, u *user, mpiexec string) {
		u.write("nb.go", `if dist.Rank() == 1 { must(os.FindProcess(os.Getpid())).Kill() }
for range 600 { fmt.Println("awake"); time.Sleep(100 * time.Millisecond) }
fmt.Println("too", "far")`)
		const holder = `(while kill -0 $$; do sleep 0.1; done 2>/dev/null) & exec "$0" run nb.go`
		output := u.fails(mpiexec, "-n", "1", gradbook(t), "run", "nb.go", ":", "-n", "1", "sh", "-c", holder, gradbook(t))
		if contains(t, output, "[rank 1] the kernel died"); strings.Contains(output, "too far") {
			t.Errorf("rank 0 went on:\n%s", output)
		}
	})
}

func TestARankThatWaitsForTheOthersCanBeStopped(t *testing.T) {
	u, mpiexec := newClusterUser(t), tooltest.MPIs(t)[0]
	u.write("nb.go", "dist.Barrier()")
	// The second rank never joins. It waits until the first has started its kernel, and then stops it.
	const stopper = `until [ -s pid ] && grep -qsx "PPid:.$(cat pid)" /proc/[0-9]*/status; do sleep 0.1; done; kill "$(cat pid)"`
	output := u.fails(mpiexec, "-n", "1", "sh", "-c", `echo $$ >pid; exec "$0" run nb.go`, gradbook(t), ":", "-n", "1", "sh", "-c", stopper)
	contains(t, output, "interrupted before the first cell")
}

func TestRanksNeverRunApartInSilence(t *testing.T) {
	u := newUser(t)
	u.write("nb.go", `fmt.Println("size", dist.Size())`)
	u.env = append(u.env, "SLURM_STEP_NUM_TASKS=2", "SLURM_PROCID=1", "GRADBOOK_MPI="+u.path("libmpi.so"))
	contains(t, u.fails(gradbook(t), "run", "nb.go"), "rank 1", "no usable MPI library", u.path("libmpi.so"))
	contains(t, u.fails(gradbook(t), "doctor"), "no usable MPI library")
	client, _ := u.startKernel(gradbook(t))
	contains(t, client.Execute("dist.Size()").Error, `only "gradbook run" joins`)

	u.env = append(u.env, "GRADBOOK_MPI=none")
	stdout, _ := u.run(0, gradbook(t), "run", "nb.go")
	contains(t, stdout, "size 1")

	eachMPI(t, func(t *testing.T, u *user, mpiexec string) {
		u.write("nb.go", "dist.Size()")
		u.env = append(u.env, "PATH="+filepath.Dir(mpiexec))
		stdout, _ := u.run(0, gradbook(t), "doctor")
		contains(t, stdout, filepath.Join(filepath.Dir(filepath.Dir(mpiexec)), "lib", "libmpi.so"))
		// A library that does not know the launcher takes each process for the only one.
		u.env = append(u.env, "SLURM_STEP_NUM_TASKS=2", "SLURM_PROCID=0")
		contains(t, u.fails(gradbook(t), "run", "nb.go"), "rank 0 of 1, which is not what the launcher started")
	})
}
