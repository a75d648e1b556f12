package kernel

import (
	"sync"
	"time"
)

// Jupyter's server drops output once three seconds have held 3,000 messages or
// 3 MB of stream messages. A burst plus three seconds at the rate stays below that,
// with room for the last chunk and for a server that reads unevenly.
const (
	burstMessages, messageRate = 1000, 500
	burstBytes, byteRate       = 1_000_000, 500_000
)

// A budget is a token bucket for messages and one for bytes. All cells share it.
// The zero value is full.
type budget struct {
	mu              sync.Mutex
	messages, bytes float64 // what has been spent and not yet earned back
	at              time.Time
}

// allows reports whether another message may go now.
func (b *budget) allows() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	elapsed := now.Sub(b.at).Seconds()
	b.messages = max(0, b.messages-elapsed*messageRate)
	b.bytes = max(0, b.bytes-elapsed*byteRate)
	b.at = now
	return b.messages < burstMessages && b.bytes < burstBytes
}

// spend counts one message, with its size if it is a stream.
func (b *budget) spend(bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages++
	b.bytes += float64(bytes)
}

func (b *budget) refill() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages, b.bytes = 0, 0
}
