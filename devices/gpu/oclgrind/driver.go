//go:build linux

package oclgrind

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/gpu"
	"github.com/gradbook/gradbook/devices/gpu/host"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

// A Driver is a gpu.Driver of the CUDA dialect. It runs each kernel that has a barrier in
// Oclgrind, and the others on the host. Whatever Oclgrind reports is the launch's error.
type Driver struct {
	*host.Driver
	// Edit, unless it is nil, changes a source before it is compiled for Oclgrind.
	Edit   func(name, source string) string
	Ran    map[string]int // the launches in Oclgrind, by the kernel's name
	Paused bool           // whether all kernels run on the host for now

	clang, simulator, dir string
	kernels               map[gpu.Program]kernel // those that have a barrier
	sizes                 map[devices.Memory]int
}

type kernel struct{ name, source string }

var linkedLLVM = regexp.MustCompile(`libLLVM[-.so]+(\d+)`)

// Open returns a device with that name, and its driver.
func Open(t testing.TB, name string) (*gpu.Device, *Driver) {
	t.Helper()
	d := &Driver{
		simulator: tooltest.Program(t, "oclgrind-kernel"), dir: t.TempDir(),
		Ran: map[string]int{}, kernels: map[gpu.Program]kernel{}, sizes: map[devices.Memory]int{},
	}
	// An older LLVM cannot read a newer one's bitcode.
	libraries, _ := exec.Command("ldd", d.simulator).Output() // with none, any clang is tried
	clang := "clang"
	if match := linkedLLVM.FindSubmatch(libraries); match != nil {
		clang += "-" + string(match[1])
	}
	d.clang = tooltest.Program(t, clang)

	_, d.Driver = host.Open(t, gpu.CUDA)
	d.Chains = true
	device, err := gpu.New(d, gpu.CUDA, name, "the cuda kernels in Oclgrind", int64(d.Capacity))
	if err != nil {
		t.Fatal(err)
	}
	return device, d
}

// Alloc returns size bytes.
func (d *Driver) Alloc(size int) (devices.Memory, error) {
	m, err := d.Driver.Alloc(size)
	d.sizes[m] = size
	return m, err
}

// Compile compiles a kernel for the host, unless it has a barrier. Then its launches decide.
func (d *Driver) Compile(name, source string) (gpu.Program, error) {
	if !HasBarrier(source) {
		return d.Driver.Compile(name, source)
	}
	p := ^gpu.Program(len(d.kernels)) // the host's count up
	d.kernels[p] = kernel{name, source}
	return p, nil
}

// prepare compiles a kernel for Oclgrind, the first time.
func (d *Driver) prepare(k kernel) error {
	if d.Ran[k.name] > 0 {
		return nil
	}
	if d.Edit != nil {
		k.source = d.Edit(k.name, k.source)
	}
	bitcode, err := compile(d.clang, k.name, k.source)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(d.dir, k.name+".bc"), bitcode, 0o600)
}

func (d *Driver) onHost(k kernel, groups int, buffers []devices.Memory, args []byte) error {
	p, err := d.Driver.Compile(k.name, k.source)
	if err != nil {
		return err
	}
	return d.Driver.Launch(p, groups, buffers, args)
}

// Launch runs a kernel that has a barrier at once.
func (d *Driver) Launch(p gpu.Program, groups int, buffers []devices.Memory, args []byte) error {
	k, ok := d.kernels[p]
	if !ok {
		return d.Driver.Launch(p, groups, buffers, args)
	} else if d.Paused {
		return d.onHost(k, groups, buffers, args)
	} else if err := d.prepare(k); err != nil {
		return err
	}
	name := k.name
	var before [][]byte
	for _, m := range buffers {
		before = append(before, make([]byte, d.sizes[m]))
		if err := d.Read(before[len(before)-1], m, 0); err != nil {
			return err
		}
	}
	after, err := d.simulate(name, groups, append(before, args))
	if err != nil {
		return fmt.Errorf("kernel %s in Oclgrind: %w", name, err)
	}
	d.Ran[name]++
	if strings.Contains(k.source, "multiplyAdd(") { // Oclgrind has judged its accesses, but has no tensor cores
		return d.onHost(k, groups, buffers, args)
	}

	// Each argument had a copy of its own, so the changes to a buffer that is given twice are merged.
	for i, m := range buffers {
		merged := after[slices.Index(buffers, m)]
		for at, b := range after[i] {
			if b != before[i][at] {
				merged[at] = b
			}
		}
		if err := d.Write(m, 0, merged); err != nil {
			return err
		}
	}
	return nil
}

// simulate runs a launch, and returns what it leaves in each argument.
func (d *Driver) simulate(name string, groups int, arguments [][]byte) (results [][]byte, err error) {
	script := fmt.Appendf(nil, "%s.bc\n%[1]s\n%d 1 1\n%d 1 1\n", name, groups*gpu.Threads, gpu.Threads)
	for _, data := range arguments {
		script = fmt.Appendf(script, "<size=%d ulong dump>\n", (len(data)+7)/8*8)
		for word := range slices.Chunk(data, 8) {
			var padded [8]byte
			copy(padded[:], word)
			script = append(strconv.AppendUint(script, binary.LittleEndian.Uint64(padded[:]), 10), '\n')
		}
	}
	if err := os.WriteFile(filepath.Join(d.dir, "launch.sim"), script, 0o600); err != nil {
		return nil, err
	}

	var report bytes.Buffer
	cmd := exec.Command(d.simulator, "--data-races", "--num-threads", "1", "--max-errors", "2", "--local-mem-size", "49152", "launch.sim")
	cmd.Dir, cmd.Stderr = d.dir, &report
	dump, err := cmd.Output()
	if report.Len() > 0 { // its exit status does not tell
		return nil, fmt.Errorf("%.4000s", bytes.TrimSpace(report.Bytes()))
	} else if err != nil {
		return nil, err
	}

	var words []byte
	for line := range strings.Lines(string(dump)) {
		if _, number, ok := strings.Cut(line, "] = "); ok {
			word, err := strconv.ParseUint(strings.TrimSpace(number), 10, 64)
			if err != nil {
				return nil, err
			}
			words = binary.LittleEndian.AppendUint64(words, word)
		}
	}
	for i, data := range arguments {
		if len(words) < len(data) {
			return nil, fmt.Errorf("argument %d is missing from the output", i)
		}
		results, words = append(results, words[:len(data)]), words[(len(data)+7)/8*8:]
	}
	return results, nil
}
