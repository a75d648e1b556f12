package tokenizer

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/gradbook/gradbook/internal/task"
)

// unigram splits a word into the tokens whose log probabilities have the greatest sum.
type unigram struct {
	vocabulary
	starts       prefixes
	scores       []float64
	unknownScore float64
	unknownToken *string
	byteFallback bool
}

func newUnigram(s *modelSpec) (vocabulary, model, error) {
	u := &unigram{vocabulary: vocabulary{ids: map[string]int{}, tokens: map[int]string{}}, byteFallback: s.ByteFallback}
	var entries [][2]any
	if err := json.Unmarshal(s.Vocab, &entries); err != nil {
		return u.vocabulary, nil, fmt.Errorf("the vocabulary is missing or damaged: %w", err)
	}
	least := math.Inf(1)
	for id, e := range entries {
		token, isToken := e[0].(string)
		score, isScore := e[1].(float64)
		if !isToken || !isScore {
			return u.vocabulary, nil, fmt.Errorf("entry %d of the vocabulary is not a token and a score", id)
		}
		if err := u.starts.add(token, id); err != nil {
			return u.vocabulary, nil, err
		}
		u.ids[token], u.tokens[id], u.scores, least = id, token, append(u.scores, score), min(least, score)
		if s.UnkID != nil && *s.UnkID == id {
			u.unknownToken = &token
		}
	}
	u.size, u.unknownScore = len(entries), least-10 // SentencePiece's penalty
	return u.vocabulary, u.encode, nil
}

func (u *unigram) encode(ids []int, word string) []int {
	// best[end] is the last token of the best split of word[:end].
	type step struct {
		score   float64
		length  int
		unknown bool
	}
	best := make([]step, len(word)+1)
	offer := func(at int, s step) {
		s.score += best[at].score
		if old := &best[at+s.length]; old.length == 0 || s.score > old.score {
			*old = s
		}
	}
	ctx := task.Current()
	for at, r := range word {
		ctx.Poll()
		letter, known := utf8.RuneLen(r), false
		for n, id := range u.starts.of(word[at:]) {
			offer(at, step{u.scores[id], n, u.unknownToken != nil && word[at:at+n] == *u.unknownToken})
			known = known || n == letter
		}
		if !known {
			offer(at, step{u.unknownScore, letter, true})
		}
	}
	var pieces []string
	for end := len(word); end > 0; {
		start := end - best[end].length
		for best[end].unknown && best[start].unknown { // unknown neighbours make one token
			start -= best[start].length
		}
		pieces, end = append(pieces, word[start:end]), start
	}
	for _, piece := range slices.Backward(pieces) {
		id, ok := u.ids[piece]
		if ok {
			ids = append(ids, id)
		} else if u.byteFallback {
			ids, ok = u.appendBytes(ids, piece)
		}
		if !ok {
			ids = append(ids, u.unknown(u.unknownToken, piece))
		}
	}
	return ids
}
