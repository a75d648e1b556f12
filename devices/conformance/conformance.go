// Package conformance checks a device against plain Go references. It is not
// public API.
//
// One list of cases serves every device. They use odd sizes, every dtype, and
// transposed, gapped, reversed and broadcast views. Each tensor lies among guard
// bytes that read as NaN, so a stray read spoils a result and a stray write is seen.
package conformance

import (
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"

	"github.com/gradbook/gradbook/devices"
)

// A Case checks one operation on one dtype, over several shapes and layouts.
type Case struct {
	Name  string // such as "Map/Add/float32"
	DType devices.DType
	Quick bool // whether it belongs to the few that Check runs

	run func(*trial)
}

// A Report tells how a case that did not fail went.
type Report struct {
	Checked  int    // results compared with the reference
	Declined int    // calls that the device lacks or declined
	Digest   uint64 // of the bytes of those results
}

// Cases returns all the cases.
func Cases() []Case {
	return slices.Concat(memoryCases(), mapCases(), chainCases(), reduceCases(), indexCases(), matMulCases(), rowCases(), attentionCases(), windowCases(), layerCases(), each("TopK", all, false, fused(topKs)), tileCases())
}

// each returns a case for each dtype. The one for Float32 is quick if quick is set.
func each(name string, dtypes []devices.DType, quick bool, run func(*trial)) []Case {
	var cases []Case
	for _, d := range dtypes {
		cases = append(cases, Case{name + "/" + d.String(), d, quick && d == devices.Float32, run})
	}
	return cases
}

var (
	all     = []devices.DType{devices.Bool, devices.Uint8, devices.Int32, devices.Int64, devices.Float16, devices.BFloat16, devices.Float32, devices.Float64}
	numbers = all[1:]
	floats  = all[4:]
)

// Run runs the case, on the same data every time.
func (c Case) Run(d devices.Device) (report Report, err error) {
	seed := fnv.New64a()
	seed.Write([]byte(c.Name))
	t := &trial{device: d, dtype: c.DType, rand: rand.New(rand.NewPCG(seed.Sum64(), 0)), digest: fnv.New64a()}
	if !t.supports(c.DType) {
		return Report{Declined: 1}, nil
	}
	defer func() {
		t.free()
		if r := recover(); r != nil {
			f, ok := r.(failure)
			if !ok {
				panic(r)
			}
			err = fmt.Errorf("%s: %w", c.Name, f.error)
		}
	}()
	c.run(t)
	t.report.Digest = t.digest.Sum64()
	return t.report, nil
}

// Check runs the quick cases, and returns their failures.
func Check(d devices.Device) error {
	var errs []error
	for _, c := range Cases() {
		if c.Quick {
			_, err := c.Run(d)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
