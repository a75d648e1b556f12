//go:build cuda

package cuda

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/gradbook/gradbook/devices"
)

// overwriteAtOnce uploads pieces of the given sizes from one buffer, which it spoils as soon as
// each call returns, and checks them all at the end. It returns the number of waits before then.
func overwriteAtOnce(t *testing.T, d devices.Device, sizes ...int) (waits int) {
	t.Helper()
	total := 0
	for _, size := range sizes {
		total += size
	}
	m, want, got := must(d.Alloc(total)), make([]byte, total), make([]byte, total)
	defer d.Free(m, total)
	must(rand.NewChaCha8([32]byte{}).Read(want))
	if faked {
		waits = -count("fakeWaits")
	}
	at := 0
	for _, size := range sizes {
		must(0, d.Write(m, at, got[:copy(got, want[at:at+size])]))
		clear(got[:size])
		at += size
	}
	if faked {
		waits += count("fakeWaits")
	}
	if must(0, d.Read(got, m, 0)); !bytes.Equal(got, want) {
		t.Errorf("uploads of %v bytes did not arrive as they were sent", sizes)
	}
	return waits
}

func TestAnUploadKeepsNothingOfItsSource(t *testing.T) {
	d, pinned := fresh(t, ""), 0
	for round := range 3 {
		if waits := overwriteAtOnce(t, d, 1, 63, 4096, stageSize-4224, 5, 2*stageSize+1, 7); waits != 0 {
			t.Errorf("uploads waited %d times", waits)
		}
		if faked && round == 1 {
			pinned = count("fakePinnedBytes")
		}
	}
	if faked && count("fakePinnedBytes") != pinned {
		t.Error("stages that the GPU was done with were not used again")
	}
}

func TestPinnedMemoryIsBounded(t *testing.T) {
	if testing.Short() {
		t.Skip("this takes a gigabyte")
	}
	before := 0
	if faked {
		before = count("fakePinnedBytes")
	}
	waits := overwriteAtOnce(t, fresh(t, ""), (maxStages+2)*stageSize)
	if faked && (waits != 3 || count("fakePinnedBytes")-before != maxStages*stageSize) {
		t.Errorf("%d bytes are pinned, after %d waits", count("fakePinnedBytes")-before, waits)
	}
}

func TestUploadsWaitWhereNothingCanBePinned(t *testing.T) {
	if waits := overwriteAtOnce(t, fresh(t, "nothing can be pinned"), 1, 100, stageSize+1); waits != 3 {
		t.Errorf("three uploads waited %d times", waits)
	}
}
