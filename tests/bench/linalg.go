package main

// factoring is a workload of package linalg on a batch of square matrices a, and columns b.
func factoring(name, size, dtype, step string) workload {
	setup := "a := tensor." + dtype + ".Randn(scale, " + size + ", " + size + ")\nb := tensor." + dtype + ".Randn(" + size + ", 1)"
	return workload{name: name, setup: setup, step: scoped(step), goal: 0.34}
}
