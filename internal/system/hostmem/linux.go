//go:build linux

package hostmem

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
)

func read() Reading { return readFrom(os.DirFS("/")) }

// A controller names the files of one version of cgroups.
type controller struct {
	mount, usage string
	limits       []string  // past memory.high a group is not killed, but slowed until it is of no use
	reclaimable  [2]string // the entries of memory.stat that count the file cache
}

var (
	version1 = controller{"sys/fs/cgroup/memory", "memory.usage_in_bytes", []string{"memory.limit_in_bytes"}, [2]string{"total_inactive_file", "total_active_file"}}
	version2 = controller{"sys/fs/cgroup", "memory.current", []string{"memory.max", "memory.high"}, [2]string{"inactive_file", "active_file"}}
)

func readFrom(root fs.FS) Reading {
	r := Reading{Unknown, Unknown}
	info := text(root, "proc/meminfo")
	if kib, ok := entry(info, "MemTotal:"); ok {
		r.Total = kib << 10
	}
	if kib, ok := entry(info, "MemAvailable:"); ok {
		swap, _ := entry(info, "SwapFree:")
		r.Available = (kib + swap) << 10
	}
	for line := range strings.Lines(text(root, "proc/self/cgroup")) {
		switch fields := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(fields) < 3:
		case fields[1] == "":
			version2.narrow(&r, root, fields[2])
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			version1.narrow(&r, root, fields[2])
		}
	}
	return r
}

// narrow applies the limits of a group and of all above it. A container often sees
// its own group at the top, under a path that names it as the host does.
func (c controller) narrow(r *Reading, root fs.FS, group string) {
	for group = path.Clean("/" + group); ; group = path.Dir(group) {
		dir := path.Join(c.mount, group)
		limit := int64(Unknown)
		for _, name := range c.limits {
			if n, ok := number(text(root, path.Join(dir, name))); ok {
				limit = min(limit, n)
			}
		}
		if limit < Unknown {
			used, _ := number(text(root, path.Join(dir, c.usage)))
			stat := text(root, path.Join(dir, "memory.stat"))
			for _, name := range c.reclaimable {
				cache, _ := entry(stat, name)
				used -= cache
			}
			r.Total = min(r.Total, limit)
			r.Available = min(r.Available, max(limit-max(used, 0), 0))
		}
		if group == "/" {
			return
		}
	}
}

// text returns a file's content. A file that cannot be read sets no limit.
func text(root fs.FS, name string) string {
	b, _ := fs.ReadFile(root, name)
	return string(b)
}

func number(s string) (int64, bool) {
	n, err := strconv.ParseInt(strings.TrimSpace(s), 10, 64)
	return n, err == nil
}

// entry returns the number that follows name on a line of table.
func entry(table, name string) (int64, bool) {
	for line := range strings.Lines(table) {
		if rest, ok := strings.CutPrefix(line, name+" "); ok {
			return number(strings.TrimSuffix(strings.TrimSpace(rest), "kB"))
		}
	}
	return 0, false
}
