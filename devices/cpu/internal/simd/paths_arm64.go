package simd

func vectorPaths() []Path { return []Path{{Name: "neon", Unproven: true, install: installNEON}} }

func installNEON(s *Set) {
	s.Float32.Tile = [...]func(*TileArgs){neonTile1F32, neonTile2F32, neonTile3F32, neonTile4F32, neonTile5F32, neonTile6F32}
	s.Float64.Tile = [...]func(*TileArgs){neonTile1F64, neonTile2F64, neonTile3F64, neonTile4F64, neonTile5F64, neonTile6F64}
}

func neonTile1F32(args *TileArgs)
func neonTile2F32(args *TileArgs)
func neonTile3F32(args *TileArgs)
func neonTile4F32(args *TileArgs)
func neonTile5F32(args *TileArgs)
func neonTile6F32(args *TileArgs)
func neonTile1F64(args *TileArgs)
func neonTile2F64(args *TileArgs)
func neonTile3F64(args *TileArgs)
func neonTile4F64(args *TileArgs)
func neonTile5F64(args *TileArgs)
func neonTile6F64(args *TileArgs)
