//go:build linux

package tests

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices/cuda/cudatest"
	"github.com/gradbook/gradbook/devices/cuda/toolkit"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// twoHosts runs its arguments on host a, in namespaces that unshare has just made, with a cable
// to host b. Neither reaches anything else.
const twoHosts = `set -e
unshare --net --uts --ipc sh -c 'hostname b; touch b.ready; exec sleep 300' >/dev/null 2>&1 &
export HOST_B=$!
trap 'kill $HOST_B' EXIT
until [ -e b.ready ]; do kill -0 $HOST_B; sleep 0.05; done
hostname a
ip link add cable type veth peer name cable netns $HOST_B
up='ip link set lo up; ip address add $0/24 dev cable; ip link set cable up'
sh -ec "$up" 10.0.0.1
nsenter -t $HOST_B -n sh -ec "$up" 10.0.0.2
# The kernel marks a link as running a moment later, and libfabric overlooks it until then.
running='until ip link show cable | grep -q "state UP"; do sleep 0.05; done'
timeout 60 sh -c "$running"
timeout 60 nsenter -t $HOST_B -n sh -c "$running"
"$@"
ip -s link show cable >traffic`

// remoteShell stands in for ssh.
const remoteShell = `#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
[ "$host" = 10.0.0.2 ] || exec sh -c "$*"
exec nsenter -t "$HOST_B" -n -u -i sh -c "$*"`

func TestRanksOnTwoHosts(t *testing.T) {
	eachMPI(t, func(t *testing.T, u *user, mpiexec string) {
		u.env = append(u.env, "PATH=/usr/sbin:/usr/bin:/sbin:/bin")
		unshare := []string{"unshare", "--map-root-user", "--net", "--uts", "--ipc", "sh", "-c", twoHosts, "sh"}
		if text, err := u.command(append(unshare, "true")...).CombinedOutput(); err != nil {
			t.Skipf("this test may not make network namespaces here: %v: %s", err, text)
		}
		must(0, os.Remove(u.path("b.ready")))
		must(0, os.WriteFile(u.path("rsh"), []byte(remoteShell), 0o755))
		u.writeTraining(520, "plain")
		alone, _ := u.train(gradbook(t))

		launch := []string{mpiexec, "-launcher", "rsh", "-launcher-exec", u.path("rsh"), "-localhost", "10.0.0.1", "-hosts", "10.0.0.1,10.0.0.2"}
		if version, _ := exec.Command(mpiexec, "--version").CombinedOutput(); !strings.Contains(string(version), "HYDRA") {
			launch = []string{mpiexec, "--host", "10.0.0.1,10.0.0.2", "--map-by", "node"}
		}
		u.env = append(u.env, "PRTE_MCA_plm=ssh", "PRTE_MCA_plm_ssh_agent="+u.path("rsh"), "OMPI_MCA_btl=self,tcp", "FI_TCP_IFACE=cable",
			"MPIR_CVAR_CH4_NETMOD=ofi") // UCX would look for the cable in the machine's own /sys
		got, _ := u.train(slices.Concat(unshare, launch, []string{"-n", "2", gradbook(t)})...)
		sameWeights(t, "two hosts", got, alone)
		_, received, _ := strings.Cut(u.read("traffic"), "mcast")
		if bytes := strings.Fields(received)[0]; len(bytes) < len("1000000") {
			t.Errorf("only %s bytes crossed the cable", bytes)
		}
	})
}

// ranksOnGPUs trains with a CUDA build over the fake driver: through the host, through a fake
// NCCL, and through the host again where that refuses.
func ranksOnGPUs(t *testing.T, binary string, kit *toolkit.Toolkit, fake []string) {
	mpiexec, nccl, folder := tooltest.MPIs(t)[0], cudatest.FakeNCCL(t, kit), t.TempDir()
	u := newClusterUser(t)
	u.env = append(u.env, "XDG_CACHE_HOME="+must(os.UserCacheDir())) // for NVRTC
	u.writeTraining(8, "plain")
	alone, _ := u.train(gradbook(t))
	on := func(n string, env ...string) (stderr string) {
		got, stderr := u.train(slices.Concat([]string{mpiexec, "-n", n, "env", "FAKE_NCCL_FOLDER=" + folder}, fake, env, []string{binary})...)
		sameWeights(t, n+" ranks", got, alone)
		return stderr
	}
	on("2")
	on("2", fake[0]+" "+nccl)
	if len(must(os.ReadDir(folder))) == 0 {
		t.Error("nothing went through NCCL")
	}
	contains(t, on("3", fake[0]+" "+nccl), "gradients go through the host")
}
