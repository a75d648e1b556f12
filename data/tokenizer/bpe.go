package tokenizer

import (
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/gradbook/gradbook/internal/task"
)

// bpe is byte-pair encoding: a word starts as letters, and neighbours merge in the order
// in which the merges were learned.
type bpe struct {
	vocabulary
	spec   modelSpec
	merges map[[2]int32]merge
}

type merge struct{ rank, id int32 }

func newBPE(s *modelSpec, v vocabulary) (model, error) {
	if s.Dropout != 0 {
		return nil, errors.New("BPE with dropout is not supported")
	}
	var pairs [][2]string
	if json.Unmarshal(s.Merges, &pairs) != nil {
		var lines []string // the older form
		if err := json.Unmarshal(s.Merges, &lines); err != nil {
			return nil, fmt.Errorf("the merges are missing or damaged: %w", err)
		}
		pairs = pairs[:0]
		for _, line := range lines {
			if left, right, _ := strings.Cut(line, " "); left != "#version:" {
				pairs = append(pairs, [2]string{left, right})
			}
		}
	}
	b := &bpe{v, *s, make(map[[2]int32]merge, len(pairs))}
	b.spec.Vocab, b.spec.Merges = nil, nil
	for rank, p := range pairs {
		var ids [3]int32
		for i, token := range [...]string{p[0], p[1], p[0] + strings.TrimPrefix(p[1], s.Prefix)} {
			id, ok := v.ids[token]
			if !ok {
				return nil, fmt.Errorf("merge %d needs the token %q, which the vocabulary lacks", rank, token)
			}
			ids[i] = int32(id)
		}
		b.merges[[2]int32(ids[:2])] = merge{int32(rank), ids[2]}
	}
	return b.encode, nil
}

func (b *bpe) encode(ids []int, word string) []int {
	if id, ok := b.ids[word]; ok && b.spec.IgnoreMerges {
		return append(ids, id)
	}
	start := len(ids)
	ids = b.appendLetters(ids, word)
	return ids[:start+b.mergeAll(ids[start:])]
}

func (b *bpe) appendLetters(ids []int, word string) []int {
	var unknown []int // they wait for the next known letter, as in Hugging Face's library
	for i, r := range word {
		end := i + utf8.RuneLen(r)
		letter := word[i:end]
		if i > 0 {
			letter = b.spec.Prefix + letter
		}
		if end == len(word) {
			letter += b.spec.Suffix
		}
		id, ok := b.ids[letter]
		if ok {
			ids, unknown = append(append(ids, unknown...), id), nil
			continue
		}
		if b.spec.ByteFallback {
			ids, ok = b.appendBytes(ids, letter)
		}
		if !ok && b.spec.UnkToken != nil && (unknown == nil || !b.spec.FuseUnk) {
			ids, unknown = append(ids, unknown...), []int{b.unknown(b.spec.UnkToken, letter)}
		}
	}
	return append(ids, unknown...)
}

// mergeAll merges in place, and returns how many ids are left. A heap keeps the time near
// linear, since SentencePiece's style makes a whole text one word.
func (b *bpe) mergeAll(ids []int) int {
	const gone = -1
	links := make([]struct{ before, after int }, len(ids))
	find := func(at int) (merge, bool) {
		if at < 0 || ids[at] == gone || links[at].after == len(ids) {
			return merge{}, false
		}
		m, ok := b.merges[[2]int32{int32(ids[at]), int32(ids[links[at].after])}]
		return m, ok
	}
	var queue candidates
	offer := func(at int) {
		if m, ok := find(at); ok {
			queue = append(queue, candidate{m, at})
			heap.Fix(&queue, len(queue)-1)
		}
	}
	for i := range ids {
		links[i].before, links[i].after = i-1, i+1
		offer(i)
	}
	for ctx := task.Current(); len(queue) > 0; ctx.Poll() {
		c := queue[0]
		heap.Pop(&queue)
		if m, ok := find(c.at); !ok || m.id != c.id {
			continue // one of the two has merged since
		}
		right := links[c.at].after
		ids[c.at], ids[right], links[c.at].after = int(c.id), gone, links[right].after
		if after := links[right].after; after < len(ids) {
			links[after].before = c.at
		}
		offer(links[c.at].before)
		offer(c.at)
	}
	n := 0
	for at := 0; at < len(ids); at = links[at].after {
		ids[n] = ids[at]
		n++
	}
	return n
}

type candidate struct {
	merge
	at int
}

// candidates is a heap with the earliest merge on top, and of those the leftmost.
type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c *candidates) Push(x any)   { *c = append(*c, x.(candidate)) }
func (c *candidates) Pop() any     { *c = (*c)[:len(*c)-1]; return nil }
func (c candidates) Less(i, j int) bool {
	return c[i].rank < c[j].rank || c[i].rank == c[j].rank && c[i].at < c[j].at
}
