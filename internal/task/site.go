package task

import (
	"fmt"
	"sync"
)

// A Site is a line of a cell, or of a file that has a number from FileNumber. The zero
// Site is unknown.
type Site struct{ Cell, Line int }

func (s Site) String() string { return fmt.Sprintf("%s, line %d", Place(s.Cell), s.Line) }

var files = struct {
	sync.Mutex
	names   []string
	numbers map[string]int
}{numbers: map[string]int{}}

// FileNumber returns the negative number that stands for a file where a cell's would.
func FileNumber(name string) int {
	files.Lock()
	defer files.Unlock()
	if files.numbers[name] == 0 {
		files.names = append(files.names, name)
		files.numbers[name] = -len(files.names)
	}
	return files.numbers[name]
}

// Place returns what messages call the cell or the file of a number.
func Place(number int) string {
	if number >= 0 {
		return fmt.Sprint("cell ", number)
	}
	files.Lock()
	defer files.Unlock()
	return files.names[-number-1]
}
