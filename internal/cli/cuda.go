//go:build cuda

package cli

// hasCUDA reports whether this program holds the CUDA back end.
const hasCUDA = true
