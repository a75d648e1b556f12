package ranks

import (
	"os"
	"strings"
)

// findNeighbours asks the ranks themselves, since each launcher tells it in another way.
func (w *World) findNeighbours() {
	host, _ := os.Hostname()                      // with none, all count as one host
	status, _ := os.ReadFile("/proc/self/status") // other systems bind no process to CPUs
	_, cpus, _ := strings.Cut(string(status), "Cpus_allowed:")
	cpus, _, _ = strings.Cut(cpus, "\n")
	places := make([]int64, 2*w.Size)
	own := places[2*w.Rank:]
	own[0], own[1] = digest(host), digest(host+cpus)
	w.link.Gather(Bytes(places))
	for rank := range w.Size {
		if places[2*rank] == own[0] && rank < w.Rank {
			w.Local++
		}
		if places[2*rank+1] == own[1] {
			w.Neighbours++
		}
	}
}
