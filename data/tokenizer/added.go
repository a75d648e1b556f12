package tokenizer

import (
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// An addedToken is found in the text before the model sees it.
type addedToken struct {
	Content             string
	SingleWord          bool `json:"single_word"`
	LStrip, RStrip      bool
	Normalized, Special bool

	id int
}

type addedTokens struct {
	raw, normal finder // before and after the normalizer
	ids         map[string]int
	special     map[int]bool
}

// add numbers the added tokens as Hugging Face's library does: after the model's own, in
// their order, whatever ids the file gives them.
func (t *Tokenizer) add(tokens []addedToken) error {
	t.added.ids, t.added.special = map[string]int{}, map[int]bool{}
	next := t.vocabulary.size
	for _, a := range tokens {
		var known bool
		if a.id, known = t.ID(a.Content); !known {
			a.id = next
		}
		f, text := &t.added.raw, a.Content
		if a.Normalized {
			f, text = &t.added.normal, t.normalize(a.Content)
		}
		if text == "" {
			continue
		}
		if err := f.starts.add(text, len(f.tokens)); err != nil {
			return err
		}
		f.tokens, f.first[text[0]] = append(f.tokens, a), true
		if a.Special {
			text = a.Content
		}
		t.added.ids[a.Content], t.added.special[a.id], t.vocabulary.tokens[a.id] = a.id, a.Special, text
		next = max(next, a.id+1)
	}
	return nil
}

// prefixes maps each token to its number, and each other start of a token to -1.
type prefixes map[string]int

func (p *prefixes) add(token string, number int) error {
	if len(token) > maxToken {
		return fmt.Errorf("the token %.20q has %d bytes, and the limit is %d", token, len(token), maxToken)
	}
	if *p == nil {
		*p = prefixes{}
	}
	for i := range token {
		if _, ok := (*p)[token[:i]]; !ok {
			(*p)[token[:i]] = -1
		}
	}
	(*p)[token] = number
	return nil
}

// of yields the length and number of each token with which text starts, shortest first.
func (p prefixes) of(text string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for i, r := range text {
			end := i + utf8.RuneLen(r)
			if number, ok := p[text[:end]]; !ok || number >= 0 && !yield(end, number) {
				return
			}
		}
	}
}

type finder struct {
	tokens []addedToken
	starts prefixes
	first  [256]bool // the bytes with which a token starts
}

// cut passes on the added tokens in w, leftmost and longest first, and the text between them.
func (f *finder) cut(w word, token func(id int), between func(word)) {
	text, done := w.text, 0
	for i := 0; i < len(text); i++ {
		if !f.first[text[i]] {
			continue
		}
		var a *addedToken
		start, end := i, i
		for n, number := range f.starts.of(text[i:]) {
			a, end = &f.tokens[number], i+n
		}
		if a == nil {
			continue
		}
		i = end - 1
		before, _ := utf8.DecodeLastRuneInString(text[:start])
		after, _ := utf8.DecodeRuneInString(text[end:])
		if a.SingleWord && (inWord(before) || inWord(after)) {
			continue
		}
		if a.LStrip && done < start {
			start = done + len(strings.TrimRightFunc(text[done:start], unicode.IsSpace))
		}
		if a.RStrip {
			end = len(text) - len(strings.TrimLeftFunc(text[end:], unicode.IsSpace))
		}
		if done < start {
			between(w.part(done, start))
		}
		token(a.id)
		done = end
	}
	if done < len(text) {
		between(w.part(done, len(text)))
	}
}

// inWord is Unicode's \w.
func inWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.M, unicode.Nd, unicode.Nl, unicode.Pc, unicode.Other_Alphabetic, unicode.Join_Control)
}
