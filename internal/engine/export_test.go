package engine

// Leftovers counts the slots, nodes, tapes, buffers and pending results that are alive.
func Leftovers() int {
	rt.Lock()
	defer rt.Unlock()
	n := rt.liveSlots + rt.liveNodes + rt.openTapes + rt.liveBuffers + len(rt.unread)
	for p := rt.lastPending; p != nil; p = p.prev {
		n++
	}
	return n
}
