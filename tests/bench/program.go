//go:build gpucheck

package main

import (
	"os"
	"path/filepath"

	"github.com/gradbook/gradbook"
)

// Under the name gradbook, the benchmark is that program, so that the folder of
// scripts/gpu-check holds one interpreter and not two.
func init() {
	if filepath.Base(os.Args[0]) == "gradbook" {
		gradbook.Main()
	}
}
