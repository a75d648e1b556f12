package simd

import "golang.org/x/sys/cpu"

func vectorPaths() []Path {
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasFMA {
		return nil
	}
	avx2 := Path{Name: "avx2", install: installAVX2}
	if !x.HasAVX512F || !x.HasAVX512DQ || !x.HasAVX512VL || !x.HasBMI2 {
		return []Path{avx2}
	}
	return []Path{{Name: "avx512", Unproven: true, install: func(s *Set) {
		installAVX2(s) // for the kernels that only move memory
		installAVX512(s)
	}}, avx2}
}
