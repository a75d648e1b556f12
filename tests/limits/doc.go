// Package limits sweeps operations, losses and optimizers over zeros, infinities, and huge,
// tiny and equal values, on every CPU path and device. It is not public API, and has only tests.
package limits
