//go:build linux

package oclgrind

import (
	"bytes"
	_ "embed"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"github.com/gradbook/gradbook/devices/gpu/gputest"
)

//go:embed opencl.h
var prelude string

var (
	signature = regexp.MustCompile(`(?m)^extern "C" __global__ void __launch_bounds__\([^)]*\) (\w+)\((.*), const Args p\) \{$`)
	shared    = regexp.MustCompile(`@_ZZ\w+`)
)

// HasBarrier reports whether the kernel of a CUDA source, with its prelude, has a barrier.
func HasBarrier(source string) bool {
	return gputest.Uses(source, "barrier")
}

// translate turns the CUDA source of a kernel, with its prelude, into C++ for OpenCL.
func translate(source string) string {
	source = source[strings.Index(source, "\nenum { THREADS"):]
	source = signature.ReplaceAllStringFunc(source, func(line string) string {
		match := signature.FindStringSubmatch(line)
		return fmt.Sprintf("__kernel void %s(DEVICE %s, PARAM Args *args) {\n  PARAM Args &p = *args;", match[1], strings.ReplaceAll(match[2], ", ", ", DEVICE "))
	})
	return prelude + strings.NewReplacer("threadIdx.x", "get_local_id(0)", "blockIdx.x", "get_group_id(0)").Replace(source)
}

// compile returns the bitcode of a kernel.
func compile(clang, name, source string) ([]byte, error) {
	run := func(input []byte, args ...string) ([]byte, error) {
		var errors bytes.Buffer
		cmd := exec.Command(clang, append(args, "-target", "spir64", "-emit-llvm", "-w", "-o", "-", "-")...)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &errors
		out, err := cmd.Output()
		if err != nil {
			return nil, fmt.Errorf("compiling %s for Oclgrind: %w\n%.4000s", name, err, &errors)
		}
		return out, nil
	}
	text, err := run([]byte(translate(source)), "-S", "-x", "clcpp", "-cl-std=clc++", "-cl-kernel-arg-info", "-O2", "-fno-vectorize", "-fno-slp-vectorize")
	if err != nil {
		return nil, err
	}
	// Oclgrind knows a kernel's shared arrays by the names that OpenCL C gives them.
	text = shared.ReplaceAllFunc(text, func(mangled []byte) []byte { return fmt.Appendf(nil, "@%s.%s", name, mangled[1:]) })
	return run(text, "-c", "-x", "ir")
}
