package ranks

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A statement is what a rank says when the ranks meet.
type statement struct {
	Call     string
	Optional bool   // the other ranks may be elsewhere, and then meet again
	Error    string // of an optional call
	Busy     bool   // its cell is still running, and an alarm has brought it here
	Closing  bool
	Trouble  *Failure
	Alarmed  bool
}

func digest(text string) int64 {
	h := fnv.New64a()
	_, _ = h.Write([]byte(text)) // which cannot fail
	return int64(h.Sum64() >> 1)
}

// meet returns when every rank has made the same call, or there is a verdict. For an optional
// call it returns sooner, with the statement of rank 0.
func (w *World) meet(own statement) statement {
	for w.verdict == nil {
		all := w.compare(own)
		if err := w.link.Err(); err != nil {
			w.verdict = final("rank %d has lost the other ranks: %v", w.Rank, err)
		} else if all == nil {
			return own
		} else if w.verdict = judge(all); w.verdict == nil && own.Optional {
			return all[0]
		}
	}
	if w.interrupt != nil {
		w.interrupt()
	}
	return statement{}
}

// compare returns the statements of all the ranks, or nil if they are alike and all is well.
// That, the usual case, takes one exchange of two numbers.
func (w *World) compare(own statement) []statement {
	d := digest(own.Call + own.Error)
	bounds := []int64{d, -d}
	if own.Busy || own.Closing || w.trouble.Load() != nil {
		bounds = []int64{math.MaxInt64, math.MaxInt64}
	}
	w.comparing, w.since = true, time.Now()
	w.link.Max(bounds)
	if w.comparing = false; bounds[0] == -bounds[1] {
		return nil
	}

	own.Trouble, own.Alarmed, w.alarmed = w.trouble.Load(), w.alarmed, false
	text, _ := json.Marshal(own) // which cannot fail
	longest := []int64{int64(len(text))}
	w.link.Max(longest)
	n := int(longest[0])
	texts := bytes.Repeat([]byte(" "), n*w.Size)
	copy(texts[n*w.Rank:], text)
	w.link.Gather(texts)
	all := make([]statement, w.Size)
	for rank := range all {
		_ = json.Unmarshal(texts[n*rank:][:n], &all[rank]) // it fails only after the link has
		if all[rank].Alarmed && rank != w.Rank {
			w.link.Silence(rank)
		}
	}
	return all
}

// judge returns nil if the ranks differ only in optional calls.
func judge(all []statement) *Failure {
	where := func(holds func(statement) bool) (ranks []int) {
		for rank, s := range all {
			if holds(s) {
				ranks = append(ranks, rank)
			}
		}
		return ranks
	}
	if gone := where(func(s statement) bool { return s.Closing }); gone != nil {
		return final("%s ended, or was killed, before the end of the notebook", list(gone))
	}
	if failed := where(func(s statement) bool { return s.Trouble != nil }); failed != nil {
		first := all[failed[0]].Trouble
		failed = where(func(s statement) bool { return s.Trouble != nil && s.Trouble.Message == first.Message })
		heading := fmt.Sprintf("on %s of %d", list(failed), len(all))
		if busy := where(func(s statement) bool { return s.Busy }); busy != nil && first.Name == "interrupt" {
			heading += ", with " + list(busy) + " still at work"
		}
		report := first.Report
		if report == nil {
			report = []string{first.Name + ": " + first.Message}
		}
		return &Failure{Name: first.Name, Message: heading + ": " + first.Message, Report: append([]string{heading + ":"}, report...)}
	}
	if slices.ContainsFunc(all, func(s statement) bool { return s.Optional }) {
		return nil
	}
	other := slices.IndexFunc(all, func(s statement) bool { return s.Call != all[0].Call })
	at := func(rank int) string {
		return list(where(func(s statement) bool { return s.Call == all[rank].Call })) + " came to " + all[rank].Call
	}
	return &Failure{Name: "the ranks disagree", Message: at(0) + ", but " + at(max(other, 0))}
}

// list names some ranks.
func list(ranks []int) string {
	const most = 8
	var words []string
	for _, rank := range ranks[:min(len(ranks), most)] {
		words = append(words, strconv.Itoa(rank))
	}
	if len(ranks) > most {
		words = append(words, fmt.Sprint(len(ranks)-most, " more"))
	}
	last := len(words) - 1
	if last == 0 {
		return "rank " + words[0]
	}
	return "ranks " + strings.Join(words[:last], ", ") + " and " + words[last]
}
