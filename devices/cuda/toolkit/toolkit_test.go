//go:build linux

package toolkit

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// fake lays out a toolkit, less the files named in without.
func fake(t *testing.T, root, include, lib string, version int, without ...string) string {
	t.Helper()
	for _, path := range []string{include + "/cuda.h", include + "/nvrtc.h", lib + "/libnvrtc.so", lib + "/stubs/libcuda.so"} {
		if path = filepath.Join(root, path); !slices.Contains(without, filepath.Base(path)) {
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, fmt.Appendf(nil, "#define CUDA_VERSION %d\n", version), 0o755); err != nil {
				t.Fatal(err)
			}
		}
	}
	return root
}

// bare hides this machine's toolkits, and returns the folder that stands for /usr/local.
func bare(t *testing.T) string {
	local, saved := t.TempDir(), systemRoots
	systemRoots = []string{local + "/cuda", local + "/cuda-*"}
	t.Cleanup(func() { systemRoots = saved })
	for _, name := range []string{"CUDA_PATH", "CUDA_HOME", "CONDA_PREFIX", "PATH"} {
		t.Setenv(name, "")
	}
	return local
}

func TestFindPrefersWhatTheUserChose(t *testing.T) {
	local := bare(t)
	expect := func(root string) {
		t.Helper()
		if got, err := Find(); err != nil || got.Root != root {
			t.Fatalf("found %v, %v; want %s", got, err, root)
		}
	}
	target := map[string]string{"amd64": "targets/x86_64-linux", "arm64": "targets/sbsa-linux"}[runtime.GOARCH]
	conda := fake(t, filepath.Join(t.TempDir(), "my env [1]"), target+"/include", target+"/lib", 13000)
	t.Setenv("CONDA_PREFIX", conda)
	expect(conda)

	fake(t, local+"/cuda-11.8", "include", "lib64", 11080)
	expect(conda)
	fake(t, local+"/cuda-12.9", "include", "lib64", 12090)
	expect(fake(t, local+"/cuda-12.10", "include", "lib64", 12100))
	expect(fake(t, local+"/cuda", "include", "lib64", 12010))

	for _, variable := range []string{"CUDA_HOME", "CUDA_PATH"} {
		root := fake(t, t.TempDir(), "include", "lib", 12000)
		t.Setenv(variable, root)
		expect(root)
	}
}

func TestFindSaysWhatIsWrong(t *testing.T) {
	local := bare(t)
	expect := func(fragments ...string) {
		t.Helper()
		_, err := Find()
		for _, fragment := range fragments {
			if !strings.Contains(fmt.Sprint(err), fragment) {
				t.Errorf("%q is not in: %v", fragment, err)
			}
		}
	}
	expect("found no CUDA toolkit", "conda install")
	fake(t, local+"/cuda-11.8", "include", "lib64", 11080)
	fake(t, local+"/cuda-12.1", "include", "lib64", 12010, "nvrtc.h")
	fake(t, local+"/cuda-12.2", "include", "lib64", 12020, "libcuda.so")
	expect("it is CUDA 11.8", "cuda-nvrtc-dev)", "cuda-driver-dev)")

	// A wrong CUDA_PATH is an error even when another toolkit would do.
	fake(t, local+"/cuda", "include", "lib64", 13000)
	t.Setenv("CUDA_PATH", t.TempDir())
	expect("CUDA_PATH=", "no include/cuda.h")
}

func TestEnvQuotesPathsAndKeepsTheUsersFlags(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("CGO_LDFLAGS", "-lextra")
	kit, err := At(fake(t, filepath.Join(t.TempDir(), "Zoë's cuda"), "include", "lib", 13000))
	if err != nil {
		t.Fatal(err)
	}
	env, err := kit.Env()
	if all := strings.Join(env, "\n"); err != nil || !strings.Contains(all, `"-I`+kit.Include+`"`) || !strings.HasSuffix(all, `"-rpath=`+kit.Lib+`" -lextra`) {
		t.Errorf("Env gave %q, %v", env, err)
	}
}
