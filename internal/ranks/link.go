package ranks

import "unsafe"

// A Number is a type of element that a Link can add.
type Number uint8

// The types of element.
const (
	Float32 Number = iota
	Float64
	Int64
)

// Size returns the bytes of an element.
func (n Number) Size() int {
	if n == Float32 {
		return 4
	}
	return 8
}

// A Link carries data between the ranks. One thread opens and uses it. After an error its
// methods do nothing.
type Link interface {
	Rank() int
	Size() int
	Err() error

	// Every rank makes these calls, in the same order. They work in place.
	Sum(data []byte, of Number)
	Max(data []int64)
	Broadcast(data []byte, from int)
	Gather(all []byte) // of equal parts, of which each rank has filled its own
	Close()

	// Alarm sends an empty message to every other rank, and does not wait.
	Alarm()
	// Alarmed reports whether such a message waits.
	Alarmed() bool
	// Silence takes the message of a rank.
	Silence(from int)
}

// An Opener makes a Link, which calls pause again and again for as long as it waits.
type Opener func(pause func()) (Link, error)

// Bytes returns the memory of numbers.
func Bytes[T int64 | uint64 | float64](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), 8*len(s))
}
