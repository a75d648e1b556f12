package simd

func vectorPaths() []Path { return nil }
