package tokenizer

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// Decode returns the text of ids, without special tokens. It skips an id beyond the
// vocabulary, since many models have more rows than their tokenizers have tokens.
func (t *Tokenizer) Decode(ids []int) string { return t.decode("Decode", ids, false) }

// DecodeAll is Decode with the special tokens written out.
func (t *Tokenizer) DecodeAll(ids []int) string { return t.decode("DecodeAll", ids, true) }

func (t *Tokenizer) decode(op string, ids []int, special bool) string {
	var tokens []string
	for _, id := range ids {
		if token, ok := t.shown(op, id, special); ok {
			tokens = append(tokens, token)
		}
	}
	return mend(t.decoder.join(tokens))
}

func (t *Tokenizer) shown(op string, id int, special bool) (string, bool) {
	if id < 0 {
		fail(op, "the id %d is negative; leave out labels that only mark a position as ignored", id)
	}
	token, ok := t.vocabulary.tokens[id]
	return token, ok && (special || !t.added.special[id])
}

// Stream decodes ids as they come. It holds a token back while a letter is incomplete, so
// each piece can be printed, and the pieces add up to what Decode gives.
func (t *Tokenizer) Stream(ids iter.Seq[int]) iter.Seq[string] {
	return func(yield func(string) bool) {
		// A token's text depends on the one before it, so the window starts with tokens
		// that have been yielded already.
		var window []string
		old := 0
		advance := func(last bool) bool {
			text := strings.TrimPrefix(t.decoder.join(window), t.decoder.join(window[:old]))
			if text == "" || !last && endsInsideLetter(text) {
				return true
			}
			window, old = window[old:], len(window)-old
			return yield(mend(text))
		}
		for id := range ids {
			token, ok := t.shown("Stream", id, false)
			if !ok {
				continue
			}
			window = append(window, token)
			// A run of byte tokens is text, or is not, only as a whole.
			if _, isByte := byteToken(token); !isByte && !advance(false) {
				return
			}
		}
		advance(true)
	}
}

func endsInsideLetter(text string) bool {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			return !utf8.FullRuneInString(text[i:])
		}
	}
	return false
}

// mend writes U+FFFD for each broken letter.
func mend(text string) string {
	mended, _ := unicode.UTF8.NewDecoder().String(text) // it cannot fail
	return mended
}

// A decoder turns tokens into stretches of text. It may change its argument.
type decoder func(tokens []string) []string

func (d decoder) join(tokens []string) string { return strings.Join(d(slices.Clone(tokens)), "") }

func newDecoder(s *stage) (decoder, error) {
	if s == nil {
		return func(tokens []string) []string { return []string{strings.Join(tokens, " ")} }, nil
	}
	return decoderStep(s, 0)
}

func decoderStep(s *stage, depth int) (decoder, error) {
	if s == nil {
		return nil, unsupported("decoder", "null")
	}
	switch s.Type {
	case "Sequence":
		steps, err := sequence(s.Decoders, depth, decoderStep)
		return func(tokens []string) []string {
			for _, step := range steps {
				tokens = step(tokens)
			}
			return tokens
		}, err
	case "Fuse":
		return fuse, nil
	case "ByteLevel":
		return unspellBytes(), nil
	case "ByteFallback":
		return joinBytes, nil
	case "Replace":
		p, err := s.pattern()
		return each(func(token string, _, _ bool) string { return p.replace(token, s.Content) }), err
	case "Strip":
		return each(func(token string, _, _ bool) string {
			for range min(s.Start, len(token)) {
				token = strings.TrimPrefix(token, s.Content)
			}
			for range min(s.Stop, len(token)) {
				token = strings.TrimSuffix(token, s.Content)
			}
			return token
		}), nil
	case "Metaspace":
		return each(func(token string, first, _ bool) string {
			return toSpace(token, s.Replacement, first && s.prependScheme() != "never")
		}), nil
	case "BPEDecoder":
		return each(func(token string, _, last bool) string { return toSpace(token, s.Suffix, last) }), nil
	case "WordPiece":
		return each(func(token string, first, _ bool) string {
			if rest, continues := strings.CutPrefix(token, s.Prefix); continues && !first {
				token = rest
			} else if !first {
				token = " " + token
			}
			if on(s.Cleanup) {
				token = cleanUp(token)
			}
			return token
		}), nil
	}
	return nil, unsupported("decoder", s.Type)
}

func each(f func(token string, first, last bool) string) decoder {
	return func(tokens []string) []string {
		for i, token := range tokens {
			tokens[i] = f(token, i == 0, i == len(tokens)-1)
		}
		return tokens
	}
}

func fuse(tokens []string) []string { return []string{strings.Join(tokens, "")} }

// toSpace turns the mark of a word's edge into a space, except at the edge of the text.
func toSpace(token, mark string, atEdge bool) string {
	if atEdge {
		return strings.ReplaceAll(token, mark, "")
	}
	return strings.ReplaceAll(token, mark, " ")
}

// cleanUp closes the gap before English punctuation and contractions.
func cleanUp(token string) string {
	token = strings.ReplaceAll(strings.ReplaceAll(token, " ' ", "'"), " do not", " don't")
	for _, tail := range [...]string{".", "?", "!", ",", "n't", "'m", "'s", "'ve", "'re"} {
		token = strings.ReplaceAll(token, " "+tail, tail)
	}
	return token
}

// unspellBytes undoes spellBytes. An added token with other letters stays as it is.
func unspellBytes() decoder {
	bytes := map[rune]byte{}
	for b := range 256 {
		bytes[byteLetter(byte(b))] = byte(b)
	}
	unspell := each(func(token string, _, _ bool) string {
		var raw []byte
		for _, r := range token {
			b, ok := bytes[r]
			if !ok {
				return token
			}
			raw = append(raw, b)
		}
		return string(raw)
	})
	return func(tokens []string) []string { return fuse(unspell(tokens)) }
}

// byteToken reads a token such as <0xE2>.
func byteToken(token string) (byte, bool) {
	if len(token) != 6 || token[:3] != "<0x" || token[5] != '>' {
		return 0, false
	}
	b, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(b), err == nil
}

// joinBytes turns each run of byte tokens into its text, or else into U+FFFD for each byte.
func joinBytes(tokens []string) (joined []string) {
	var run []byte
	flush := func() {
		if !utf8.Valid(run) {
			joined = append(joined, strings.Repeat("\ufffd", len(run)))
		} else if len(run) > 0 {
			joined = append(joined, string(run))
		}
		run = nil
	}
	for _, token := range tokens {
		if b, ok := byteToken(token); ok {
			run = append(run, b)
		} else {
			flush()
			joined = append(joined, token)
		}
	}
	flush()
	return joined
}
