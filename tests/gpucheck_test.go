//go:build linux

package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices/cuda/cudatest"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// TestGPUCheck builds the folder for a machine with a GPU, and runs a copy of it as that machine
// would: with no Go, no xz and no checkout, and with NVRTC where pip puts it.
func TestGPUCheck(t *testing.T) {
	if testing.Short() {
		t.Skip("this compiles several programs")
	}
	kits := cudatest.Toolkits(t)
	kit := kits[len(kits)-1]
	fake, python := cudatest.Fake(t, kit), tooltest.Python(t)
	tooltest.Program(t, "xz")
	u, built := newUser(t), t.TempDir()
	build := exec.Command("../scripts/gpu-check", "build", built)
	build.Env = append(build.Environ(), "CUDA_PATH="+kit.Root)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	must(0, os.CopyFS(u.path("carried here"), os.DirFS(built)))
	must(0, os.RemoveAll(built))
	check, size := u.path("carried here/gpu-check"), int64(0)
	for _, file := range must(os.ReadDir(filepath.Dir(check))) {
		size += must(file.Info()).Size()
	}
	if size > 40<<20 {
		t.Errorf("the folder holds %d bytes", size)
	}

	link := func(folder string, files ...string) {
		must(0, os.MkdirAll(folder, 0o755))
		for _, file := range files {
			must(0, os.Symlink(file, filepath.Join(folder, filepath.Base(file))))
		}
	}
	pip := u.path(fmt.Sprintf("site/nvidia/cu%d/lib", kit.Major))
	link(pip, must(filepath.Glob(filepath.Join(kit.Lib, "libnvrtc*.so.*")))...)
	for name := range strings.FieldsSeq("awk bash cat chmod cksum cut dirname env grep head ln mkdir readlink rm sed sort tar tee timeout touch tr uname") {
		link(u.path("bin"), tooltest.Program(t, name))
	}
	u.write("bin/compute-sanitizer", "#!/usr/bin/env bash\nwhile [[ $1 == --* ]]; do shift 2; done\nexec \"$@\"\n")
	must(0, os.Chmod(u.path("bin/compute-sanitizer"), 0o755))
	u.env = slices.Concat(u.env, fake, []string{
		"PATH=" + u.path("bin"), "GRADBOOK_TEST_PYTHON=" + python, "PYTHONPATH=" + u.path("site"), "CUDA_PATH=", "GPU_CHECK_QUICK=1",
		"GPU_CHECK_WORK=" + u.path("work"), "XDG_CACHE_HOME=" + must(os.UserCacheDir()), // for NVRTC
	})
	outcomes := func(report string) string {
		_, report, _ = strings.Cut(report, "```")
		var all []string
		for _, line := range regexp.MustCompile(`(?m)^([a-z]+) +(ok|incomplete|FAILED|not run)`).FindAllStringSubmatch(report, -1) {
			all = append(all, line[2])
		}
		return strings.Join(all, " ")
	}

	report, _ := u.run(0, check, "run")
	contains(t, report, "is from "+pip, "cuda: Fake GPU", "convolutions use cuDNN", "| `tiny` |", "no PyTorch with CUDA", "tests passed on the GPU")
	if got := outcomes(report); got != "ok ok ok incomplete ok ok ok" || strings.Count(report, "\n") > 60 {
		t.Errorf("the steps were %s:\n%s", got, report)
	}
	if again, _ := u.run(0, check, "report"); !strings.HasSuffix(report, again) {
		t.Errorf("the report became:\n%s", again)
	}

	// With the second fault the programs start, and their tests skip the device.
	sound := slices.Clip(u.env)
	for fault, says := range map[string]string{"FAKE_CUDA_NO_DEVICE=1": "NoDevice", "FAKE_CUDA_FAULT=the driver is old": "supports only CUDA 11.8"} {
		u.env = append(sound, fault)
		report, _ = u.run(1, check, "run", "doctor", "conformance", "benchmark", "library", "scenarios", "sanitizer", "cuda")
		if contains(t, report, says); outcomes(report) != strings.TrimSpace(strings.Repeat("FAILED ", 7)) {
			t.Errorf("with %s:\n%s", fault, report)
		}
	}
	u.env = append(sound, "FAKE_CUDA_FAULT=cuBLAS is wrong")
	report, _ = u.run(1, check, "run", "cuda")
	contains(t, report, "no longer use cuBLAS")
	report, _ = u.run(1, check, "run", "conformance")
	contains(t, report, "1 failed", "TestTF32IsOptIn: driver_test.go:")
	u.run(2, check, "run", "no-such-step")
}
