package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"
)

// A trial is an operation at one size, in one dtype.
type trial struct {
	operation
	dtype, size string
	ours, torch float64 // seconds a step
}

func (t *trial) String() string { return t.name + "/" + t.dtype + "/" + t.size }
func (t *trial) ratio() float64 { return t.torch / t.ours }

// cliff is the ratio below which the sweep counts a case as slow.
const cliff = 0.8

// trials returns the cases that match every pattern, in groups that share their operands.
func trials(patterns []string) (groups [][]*trial, err error) {
	var wanted []*regexp.Regexp
	for _, p := range patterns {
		re, err := regexp.Compile(p)
		if err != nil {
			return nil, err
		}
		wanted = append(wanted, re)
	}
	all := operations()
	for _, dtype := range []string{"Float32", "Float64", "BFloat16", "Float16"} {
		for _, size := range []string{"small", "large"} {
			var group []*trial
			for _, op := range all {
				t := &trial{operation: op, dtype: dtype, size: size}
				if !slices.ContainsFunc(wanted, func(re *regexp.Regexp) bool { return !re.MatchString(t.String()) }) {
					group = append(group, t)
				}
			}
			if group != nil {
				groups = append(groups, group)
			}
		}
	}
	if groups == nil {
		return nil, fmt.Errorf("no case of the sweep matches %q: they have names such as Sin/Float32/large", patterns)
	}
	return groups, nil
}

// sweep times single operations and layers beside PyTorch, and lists the worst.
func sweep(o options, out io.Writer) error {
	groups, err := trials(o.names)
	if err != nil {
		return err
	}
	if o.python == "" {
		return errors.New("the sweep needs PyTorch: name a Python that has it with -python")
	}
	o.avx2, o.scaling, o.numpy = false, false, ""
	var f field
	defer f.stop()
	if err := f.start(o, out); err != nil {
		return err
	}
	for _, group := range groups {
		if err := f.time(o, group); err != nil {
			return err
		}
		// A moment's disturbance must not put a case on the list, so both sides run the slow ones again.
		for _, bar := range []float64{1, cliff} {
			if err := f.time(o, slices.DeleteFunc(slices.Clone(group), func(t *trial) bool { return !(t.ratio() < bar) })); err != nil {
				return err
			}
		}
	}
	report(groups, o.worst, out)
	return nil
}

// time runs a group, and keeps each case's best times. What PyTorch cannot run has NaN.
func (f *field) time(o options, group []*trial) error {
	if len(group) == 0 {
		return nil
	}
	for _, c := range []*contestant{f.ours, f.torch} {
		if _, err := c.ask(request{Reset: true, Setup: operands(c.python, group[0].dtype, group[0].size)}); err != nil {
			return err
		}
		for _, t := range group {
			code, best := t.cell, &t.ours
			if c.python {
				code, best = t.python, &t.torch
			}
			seconds, err := c.ask(request{Setup: code.setup, Step: code.step, Warmup: 1, Steps: 1, Budget: o.budget.Seconds()})
			switch {
			case c.python && errors.Is(err, errFailed) && strings.Contains(err.Error(), "not implemented"):
				seconds = math.NaN()
			case err != nil:
				return fmt.Errorf("%v: %w", t, err)
			}
			*best = min(cmp.Or(*best, seconds), seconds)
		}
		o.restAfter(c)
	}
	return nil
}

func report(groups [][]*trial, worst int, out io.Writer) {
	byRatio := func(a, b *trial) int { return cmp.Compare(a.ratio(), b.ratio()) }
	var all []*trial
	fmt.Fprint(out, "\nA ratio is PyTorch's time over gradbook's. Cases that PyTorch cannot run are left out.\n")
	printHeader(out, "Dtype", "Size", "Cases", "Median ratio", "Least", fmt.Sprint("Under ", cliff))
	for _, group := range groups {
		group = slices.DeleteFunc(group, func(t *trial) bool { return math.IsNaN(t.torch) })
		if len(group) == 0 {
			continue
		}
		slices.SortFunc(group, byRatio)
		slow := 0
		for slow < len(group) && group[slow].ratio() < cliff {
			slow++
		}
		printRow(out, group[0].dtype, group[0].size, fmt.Sprint(len(group)),
			fmt.Sprintf("%.2f", group[len(group)/2].ratio()), fmt.Sprintf("%.2f", group[0].ratio()), fmt.Sprint(slow))
		all = append(all, group...)
	}
	slices.SortFunc(all, byRatio)
	printHeader(out, "Case", "gradbook, µs", "PyTorch, µs", "Ratio")
	for _, t := range all[:min(max(worst, 0), len(all))] {
		printRow(out, "`"+t.String()+"`", figure(1e6*t.ours), figure(1e6*t.torch), fmt.Sprintf("%.2f", t.ratio()))
	}
}
