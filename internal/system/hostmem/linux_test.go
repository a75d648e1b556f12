//go:build linux

package hostmem

import (
	"testing"
	"testing/fstest"
)

func TestLimitsFollowTheCgroup(t *testing.T) {
	const meminfo = "MemTotal:       16000 kB\nMemFree: 1 kB\nMemAvailable:    9000 kB\nSwapFree: 1000 kB\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  Reading
	}{
		"nothing":  {nil, Reading{Unknown, Unknown}},
		"no limit": {map[string]string{"proc/meminfo": meminfo, "proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"}, Reading{16000 << 10, 10000 << 10}},
		"a parent's": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/a/b\n",
			"sys/fs/cgroup/a/b/memory.max": "8000\n", "sys/fs/cgroup/a/memory.max": "5000\n", "sys/fs/cgroup/a/memory.current": "4000\n",
			"sys/fs/cgroup/a/memory.stat": "anon 2500\ninactive_file 1000\nactive_file 500\n",
		}, Reading{5000, 2500}},
		"memory.high": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "0::/a\n",
			"sys/fs/cgroup/a/memory.max": "max\n", "sys/fs/cgroup/a/memory.high": "3000\n", "sys/fs/cgroup/a/memory.current": "1000\n",
		}, Reading{3000, 2000}},
		"version 1, in a container": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/abc\n",
			"sys/fs/cgroup/memory/memory.limit_in_bytes": "7000\n", "sys/fs/cgroup/memory/memory.usage_in_bytes": "1000\n",
		}, Reading{7000, 6000}},
		"version 1, unlimited": {map[string]string{
			"proc/meminfo": meminfo, "proc/self/cgroup": "4:memory:/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
		}, Reading{16000 << 10, 10000 << 10}},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := readFrom(root); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	if got := Read(); got.Total <= 0 || got.Total == Unknown {
		t.Errorf("this machine gave %+v", got)
	}
}
