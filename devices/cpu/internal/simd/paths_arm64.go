package simd

func vectorPaths() []Path { return []Path{{Name: "neon", Unproven: true, install: installNEON}} }
