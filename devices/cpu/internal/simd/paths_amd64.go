package simd

import "golang.org/x/sys/cpu"

func vectorPaths() []Path {
	x := &cpu.X86
	if !x.HasAVX2 || !x.HasFMA {
		return nil
	}
	avx2 := Path{Name: "avx2", install: installAVX2}
	if !x.HasAVX512F || !x.HasAVX512DQ || !x.HasAVX512BW || !x.HasAVX512VL || !x.HasBMI2 {
		return []Path{avx2}
	}
	return []Path{{Name: "avx512", install: func(s *Set) {
		installAVX2(s) // for Transpose
		installAVX512(s)
		if x.HasAVX512BF16 {
			paired := s.Float32
			paired.Products, s.Paired = pairedProducts(), &paired
		}
	}}, avx2}
}
