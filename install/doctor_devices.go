package install

import (
	"context"

	"github.com/gradbook/gradbook/devices"
)

// devices reports each kind of device that this program knows.
func (r *report) devices(_ context.Context, _ []*Kernel) {
	for _, kind := range devices.Kinds() {
		if _, err := devices.Open(kind); err != nil {
			r.line("note", err.Error()) // the error holds its cure
		} else {
			r.ok(kind)
		}
	}
}
