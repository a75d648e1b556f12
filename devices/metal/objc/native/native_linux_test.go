package native

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gradbook/gradbook/devices/metal/objc"
	"github.com/gradbook/gradbook/internal/system/tooltest"
)

func TestArgumentsArriveAsCExpectsThem(t *testing.T) {
	tooltest.Program(t, "gcc")
	library := filepath.Join(t.TempDir(), "runtime.so")
	if out, err := exec.Command("gcc", "-shared", "-fPIC", "-o", library, "testdata/runtime.c").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	rt, err := Open(library, library)
	if err != nil {
		t.Fatal(err)
	}
	expect := func(got, want any) {
		t.Helper()
		if got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	seen := func() string { return unix.BytePtrToString((*byte)(rt.SendForPointer(1, "last"))) }

	for range 2 { // the second pool shows that the first was popped
		rt.Pool(func() {
			runtime.Gosched()
			expect(rt.Call("MTLCreateSystemDefaultDevice"), uintptr(1001))
			expect(uint8(rt.Call("MPSSupportsMTLDevice", 1001)), uint8(1))
			expect(rt.Call("MTLNoSuchFunction"), uintptr(0))
			expect(rt.Class("NSString"), objc.ID(len("NSString")))

			expect(rt.Send(9, "integers", 1, 2, 3, 4, 1<<33), uintptr(1<<40))
			expect(seen(), "9 1 2 3 4 8589934592")
			rt.SendBytes(9, "bytes", []byte("hello"), 4, 30)
			expect(seen(), "9 hell 30")
			rt.SendSizes(9, "sizes", objc.Size{Width: 1, Height: 2, Depth: 3}, objc.Size{Width: 4, Height: 5, Depth: 6})
			expect(seen(), "9 1 2 3 4 5 6")
			expect(rt.SendScaled(9, "scaled", [6]uintptr{1, 0, 1, 4, 5, 1 << 33}, 0.5, 2), objc.ID(9))
			expect(seen(), "1 0 1 4 5 8589934592 0.5 2")
			rt.Send(9, "descriptor", 1, 2, 3, 4, 1<<33, 0x10000020)
			expect(seen(), "1 2 3 4 8589934592 10000020")
			rt.Send(9, "fill", 1, 2, 1<<33, 7)
			expect(seen(), "1 2 8589934592 7")
			result, failure := rt.SendForError(9, "failing", 20, 3)
			expect([2]objc.ID{result, failure}, [2]objc.ID{9, 23})
		})
	}

	if _, err := Open(library, "/no/such/framework"); err == nil {
		t.Error("a missing framework was no error")
	}
}
