package native

import "golang.org/x/sys/unix"

// preferHugePages spares large buffers most of their page faults and TLB misses.
// It is only advice, which a kernel may refuse.
func preferHugePages(b []byte) { _ = unix.Madvise(b, unix.MADV_HUGEPAGE) }
