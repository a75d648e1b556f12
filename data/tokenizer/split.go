package tokenizer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A word is a stretch of text that no token crosses.
type word struct {
	text  string
	first bool // it starts the whole text
}

func (w word) part(lo, hi int) word { return word{w.text[lo:hi], w.first && lo == 0} }

// A splitter is a pre-tokenizer. It yields no empty word.
type splitter func(w word, yield func(word))

func whole(w word, yield func(word)) { yield(w) }

func (s splitter) then(next splitter) splitter {
	return func(w word, yield func(word)) { s(w, func(w word) { next(w, yield) }) }
}

const gpt2Words = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`

func newSplitter(s *stage, depth int) (splitter, error) {
	if s == nil {
		return whole, nil
	}
	spaces := splitAt(letters(unicode.IsSpace), "Removed", false)
	switch s.Type {
	case "Sequence":
		steps, err := sequence(s.Pretokenizers, depth, newSplitter)
		all := splitter(whole)
		for _, step := range steps {
			all = all.then(step)
		}
		return all, err
	case "ByteLevel":
		return byteLevel(s)
	case "Metaspace":
		return metaspace(s)
	case "Split", "Punctuation":
		behavior := cmp.Or(s.Behavior, "Isolated")
		if !slices.Contains([]string{"Removed", "Isolated", "Contiguous", "MergedWithPrevious", "MergedWithNext"}, behavior) {
			return nil, unsupported("behavior of "+s.Type, behavior)
		}
		if s.Type == "Punctuation" {
			return splitAt(letters(isPunctuation), behavior, false), nil
		}
		p, err := s.pattern()
		return splitAt(p, behavior, s.Invert), err
	case "Whitespace":
		return spaces.then(splitAt(letters(inWord), "Contiguous", false)), nil
	case "WhitespaceSplit":
		return spaces, nil
	case "BertPreTokenizer":
		return spaces.then(splitAt(letters(isPunctuation), "Isolated", false)), nil
	case "CharDelimiterSplit":
		return splitAt(letters(func(r rune) bool { return string(r) == s.Delimiter }), "Removed", false), nil
	case "Digits":
		if s.IndividualDigits {
			return splitAt(letters(unicode.IsNumber), "Isolated", false), nil
		}
		return splitAt(letters(unicode.IsNumber), "Contiguous", false), nil
	}
	return nil, unsupported("pre-tokenizer", s.Type)
}

func isPunctuation(r rune) bool {
	return unicode.IsPunct(r) || r < utf8.RuneSelf && unicode.IsSymbol(r)
}

// splitAt cuts a word into delimiters and the text between them. The behavior says what
// becomes of a delimiter. With invert, the delimiters are what p does not match.
func splitAt(p pattern, behavior string, invert bool) splitter {
	return func(w word, yield func(word)) {
		start, end, wasDelimiter := 0, 0, false // the word being gathered, and its last stretch
		flush := func() {
			if start < end && (behavior != "Removed" || !wasDelimiter) {
				yield(w.part(start, end))
			}
			start = end
		}
		stretch := func(to int, delimiter bool) {
			joins := behavior == "Contiguous" && delimiter == wasDelimiter ||
				behavior == "MergedWithPrevious" && delimiter && !wasDelimiter ||
				behavior == "MergedWithNext" && !delimiter && wasDelimiter
			if !joins {
				flush()
			}
			end, wasDelimiter = to, delimiter
		}
		for _, m := range p(w.text) {
			if m[0] > end {
				stretch(m[0], invert)
			}
			stretch(m[1], !invert)
		}
		if end < len(w.text) {
			stretch(len(w.text), invert)
		}
		flush()
	}
}

func byteLevel(s *stage) (splitter, error) {
	words := splitter(whole)
	if on(s.UseRegex) {
		p, err := compile(gpt2Words)
		if err != nil {
			return nil, err
		}
		words = splitAt(p, "Isolated", false)
	}
	return func(w word, yield func(word)) {
		if on(s.AddPrefixSpace) && !strings.HasPrefix(w.text, " ") {
			w.text = " " + w.text
		}
		words(w, func(w word) { yield(word{spellBytes(w.text), w.first}) })
	}, nil
}

func metaspace(s *stage) (splitter, error) {
	mark, scheme := s.Replacement, s.prependScheme()
	if mark == "" || scheme != "always" && scheme != "first" && scheme != "never" {
		return nil, fmt.Errorf("the pre-tokenizer Metaspace with the replacement %q and the prepend_scheme %q is not supported", mark, scheme)
	}
	words := splitter(whole)
	if on(s.Split) {
		words = splitAt(literal(mark), "MergedWithNext", false)
	}
	return func(w word, yield func(word)) {
		w.text = strings.ReplaceAll(w.text, " ", mark)
		if !strings.HasPrefix(w.text, mark) && (scheme == "always" || scheme == "first" && w.first) {
			w.text = mark + w.text
		}
		words(w, yield)
	}, nil
}

// byteLetter is the visible letter with which a byte-level vocabulary spells a byte. Bytes
// that are visible in Latin-1 stand for themselves, and the others follow U+00FF in order.
func byteLetter(b byte) rune {
	switch {
	case b <= ' ':
		return 0x100 + rune(b)
	case b >= 0x7f && b <= 0xa0:
		return 0x121 + rune(b-0x7f)
	case b == 0xad:
		return 0x143
	}
	return rune(b)
}

func spellBytes(text string) string {
	spelled := make([]byte, 0, 2*len(text))
	for _, b := range []byte(text) {
		spelled = utf8.AppendRune(spelled, byteLetter(b))
	}
	return string(spelled)
}
