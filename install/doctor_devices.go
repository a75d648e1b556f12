package install

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/devices/conformance"
	_ "github.com/gradbook/gradbook/devices/cpu" // each back end registers itself
	"github.com/gradbook/gradbook/devices/cuda"
	"github.com/gradbook/gradbook/devices/gpu"
	_ "github.com/gradbook/gradbook/devices/metal"
)

// compareTime bounds the CUDA binary's own report, which may compile kernels.
const compareTime = 2 * time.Minute

// devices tries each device that this program or an installed CUDA kernel can open.
func (r *report) devices(ctx context.Context, kernels []*Kernel) {
	withCUDA := slices.IndexFunc(kernels, func(k *Kernel) bool { return k.CUDA })
	for _, kind := range devices.Kinds() {
		d, err := devices.Open(kind)
		switch {
		case kind == "cuda" && !cuda.Built && withCUDA >= 0:
			r.relay(ctx, kernels[withCUDA])
		case kind == "cuda" && cuda.Built && err != nil:
			r.fault("cuda: the GPU cannot be used", err.Error())
		case err != nil:
			r.line("note", kind+": "+err.Error()) // the error holds its cure
		}
		for index := 1; err == nil; index++ {
			r.compare(d)
			r.libraries(d)
			if kind != "cuda" {
				break
			}
			d, err = devices.Open(fmt.Sprint(kind, ":", index))
		}
	}
}

// compare runs a few operations of each kind on a device, and the same in plain Go.
func (r *report) compare(d devices.Device) {
	info := d.Info()
	title := info.Name + ": " + info.Description
	if info.Capacity > 0 {
		title += fmt.Sprintf(", %.1f GiB for tensors", float64(info.Capacity)/(1<<30))
	}
	err := conformance.Check(d)
	if err == nil {
		r.ok(title + "; its results agree with the CPU reference")
		return
	}
	const most = 12
	lines := strings.Split(err.Error(), "\n")
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("(%d more lines)", len(lines)-most))
	}
	r.fault(title+": it fails the comparison with the CPU reference\n"+strings.Join(lines, "\n"),
		"do not trust this device's results; report a bug with this text")
}

// libraries says which of a GPU vendor's libraries are in use. The comparison has tried each.
func (r *report) libraries(d devices.Device) {
	g, ok := d.(*gpu.Device)
	if !ok {
		return
	}
	for _, l := range g.Libraries() {
		subject := d.Info().Name + ": " + l.Job
		switch {
		case l.Unused == nil:
			r.ok(subject + " use " + l.Name)
		case l.Failed:
			r.fault(fmt.Sprintf("%s do not use %s: %v", subject, l.Name, l.Unused),
				"report a bug with this text; GRADBOOK_WITHOUT="+l.Name+" does without it from the start")
		default:
			r.line("note", fmt.Sprintf("%s do not use %s, and may be slow: %v", subject, l.Name, l.Unused))
		}
	}
}

// relay copies the lines on CUDA from the report of a kernel that has it.
func (r *report) relay(ctx context.Context, k *Kernel) {
	if k.CheckStart(ctx) != nil {
		r.line("note", "cuda: not tried, since the kernel "+k.Name()+" does not start")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, compareTime)
	defer cancel()
	output, err := exec.CommandContext(ctx, k.Binary(), "doctor").CombinedOutput()
	_, section, _ := strings.Cut(string(output), "\nDevices\n")
	section, _, finished := strings.Cut(section, "\n\n")
	if !finished {
		r.fault(fmt.Sprintf("cuda: the kernel %s stopped while it tried the GPU: %v\n%.1000s", k.Name(), err, section),
			"do not trust this device's results; report a bug with this text")
		return
	}
	copying := false
	for line := range strings.Lines(section + "\n") {
		// A line that has no mark continues the one before.
		if words := strings.Fields(line); len(words) > 1 && !strings.HasPrefix(line, "   ") {
			if copying = strings.HasPrefix(words[1], "cuda"); copying && words[0] == "FAULT" {
				r.faults++
			}
		}
		if copying {
			fmt.Fprint(r.w, line)
		}
	}
}
