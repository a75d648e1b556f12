package gpu

import (
	"encoding/binary"
	"fmt"

	"github.com/gradbook/gradbook/devices"
	"github.com/gradbook/gradbook/internal/task"
)

// faults carries the errors that depend on data, such as a bad index, from kernels
// to the next wait. A launch that can meet one takes a ticket, and its kernel writes
// the ticket and the offending value to the record.
type faults struct {
	record   devices.Memory
	suspects []suspect // since the last wait; a ticket is a position, from 1
	tickets  map[suspect]int
}

// A suspect is an operation that may have failed.
type suspect struct {
	what string
	site task.Site
	size int // of the indexed axis, or noAxis for a division
}

const (
	noAxis     = -1
	recordSize = 16
)

func (f *faults) open(driver Driver) (err error) {
	f.tickets = map[suspect]int{}
	if f.record, err = driver.Alloc(recordSize); err != nil {
		return err
	}
	return driver.Write(f.record, 0, make([]byte, recordSize))
}

// ticket returns the number under which an operation of the calling goroutine
// reports. A loop reuses its tickets, so it may run for ever without a wait.
func (f *faults) ticket(what string, size int) int {
	s := suspect{what, task.Current().Site(), size}
	ticket, ok := f.tickets[s]
	if !ok {
		f.suspects = append(f.suspects, s)
		ticket = len(f.suspects)
		f.tickets[s] = ticket
	}
	return ticket
}

// collect returns the first fault since the last call, and clears it.
func (f *faults) collect(driver Driver) error {
	if len(f.suspects) == 0 {
		return nil
	}
	record := make([]byte, recordSize)
	if err := driver.Read(record, f.record, 0); err != nil {
		return err
	}
	ticket, value := binary.LittleEndian.Uint64(record), int64(binary.LittleEndian.Uint64(record[8:]))
	if ticket > uint64(len(f.suspects)) {
		return fmt.Errorf("the GPU's record of faults is corrupt (ticket %d of %d): restart the kernel", ticket, len(f.suspects))
	}
	var fault error
	if ticket != 0 {
		clear(record)
		if err := driver.Write(f.record, 0, record); err != nil {
			return err
		}
		fault = f.suspects[ticket-1].explain(value)
	}
	f.suspects = f.suspects[:0]
	clear(f.tickets)
	return fault
}

func (s suspect) explain(value int64) error {
	cause := devices.ErrDivideByZero
	if s.size != noAxis {
		cause = &devices.IndexError{Index: value, Size: s.size}
	}
	if s.site == (task.Site{}) {
		return fmt.Errorf("%w, in %s that the GPU ran earlier", cause, s.what)
	}
	return fmt.Errorf("%w, in %s that the GPU ran for %v", cause, s.what, s.site)
}
