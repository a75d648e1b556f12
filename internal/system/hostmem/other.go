//go:build !linux && !darwin && !windows

package hostmem

func read() Reading { return Reading{Unknown, Unknown} }
