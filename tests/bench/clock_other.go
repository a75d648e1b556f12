//go:build !unix

package main

import (
	"errors"
	"time"
)

func processorTime() (time.Duration, error) {
	return 0, errors.New("-cputime needs a precise clock of CPU time, which this system lacks")
}
