//go:build linux && !cuda

package cuda

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/cuda/cudatest"
)

func TestTheOrdinaryBinarySaysHowToGetCUDA(t *testing.T) {
	if _, err := devices.Open("cuda:1"); !strings.Contains(fmt.Sprint(err), "gradbook install --cuda") {
		t.Errorf("got %v", err)
	}
}

// TestEachToolkit builds this package's tagged tests, and runs them over the fake
// driver: all of them with the last toolkit, and the short ones with the others.
func TestEachToolkit(t *testing.T) {
	kits := cudatest.Toolkits(t)
	for i, kit := range kits {
		t.Run(fmt.Sprint("CUDA", kit.Major), func(t *testing.T) {
			run := func(env []string, args ...string) {
				t.Helper()
				cmd := exec.Command(args[0], args[1:]...)
				cmd.Env = append(cmd.Environ(), env...)
				out, err := cmd.CombinedOutput()
				if err != nil {
					t.Fatalf("%v: %v\n%s", args, err, out)
				}
			}
			env, err := kit.Env()
			if err != nil {
				t.Fatal(err)
			}
			tests := filepath.Join(t.TempDir(), "cuda.test")
			run(env, "go", "vet", "-tags=cuda", ".")
			run(env, "go", "test", "-tags=cuda", "-c", "-o", tests, ".")
			run(cudatest.Fake(t, kit), tests, fmt.Sprint("-test.short=", testing.Short() || i < len(kits)-1))
		})
	}
}
