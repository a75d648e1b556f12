package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode"

	"github.com/rivo/uniseg"
	"golang.org/x/text/unicode/norm"
)

// A normalizer rewrites text before it is split.
type normalizer func(string) string

func newNormalizer(s *stage, depth int) (normalizer, error) {
	if s == nil {
		return chain(), nil
	}
	switch s.Type {
	case "Sequence":
		steps, err := sequence(s.Normalizers, depth, newNormalizer)
		return chain(steps...), err
	case "NFC", "NFD", "NFKC", "NFKD":
		return form(map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}[s.Type]), nil
	case "Lowercase":
		return lower, nil
	case "StripAccents":
		return without(unicode.M), nil
	case "Strip":
		return func(text string) string {
			if s.StripLeft {
				text = strings.TrimLeftFunc(text, unicode.IsSpace)
			}
			if s.StripRight {
				text = strings.TrimRightFunc(text, unicode.IsSpace)
			}
			return text
		}, nil
	case "Prepend":
		return func(text string) string {
			if text == "" {
				return ""
			}
			return s.Prepend + text
		}, nil
	case "Replace":
		p, err := s.pattern()
		return func(text string) string { return p.replace(text, s.Content) }, err
	case "BertNormalizer":
		return bert(s), nil
	case "Nmt":
		return mapping(nmt), nil
	case "ByteLevel":
		return spellBytes, nil
	case "Precompiled":
		return precompiled(s.Charsmap)
	}
	return nil, unsupported("normalizer", s.Type)
}

func chain(steps ...normalizer) normalizer {
	return func(text string) string {
		for _, step := range steps {
			text = step(text)
		}
		return text
	}
}

// form is a normal form of Unicode, less the joiner that package norm puts into a run of
// more than 30 accents.
func form(f norm.Form) normalizer {
	return func(text string) string {
		parts := strings.Split(text, norm.GraphemeJoiner)
		for i, part := range parts {
			parts[i] = strings.ReplaceAll(f.String(part), norm.GraphemeJoiner, "")
		}
		return strings.Join(parts, norm.GraphemeJoiner)
	}
}

// lower knows the one capital whose small form is two code points.
func lower(text string) string { return strings.ToLower(strings.ReplaceAll(text, "İ", "i\u0307")) }

func mapping(f func(rune) rune) normalizer {
	return func(text string) string { return strings.Map(f, text) }
}

func without(class *unicode.RangeTable) normalizer {
	return mapping(func(r rune) rune {
		if unicode.Is(class, r) {
			return -1
		}
		return r
	})
}

func bert(s *stage) normalizer {
	var steps []normalizer
	if on(s.CleanText) {
		steps = append(steps, mapping(func(r rune) rune {
			switch {
			case r == '\t' || r == '\n' || r == '\r':
				return ' '
			case r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co):
				return -1
			case unicode.IsSpace(r):
				return ' '
			}
			return r
		}))
	}
	if on(s.Chinese) {
		steps = append(steps, spaceIdeographs)
	}
	if s.StripAccents == nil && on(s.Lowercase) || s.StripAccents != nil && *s.StripAccents {
		steps = append(steps, form(norm.NFD), without(unicode.Mn))
	}
	if on(s.Lowercase) {
		steps = append(steps, lower)
	}
	return chain(steps...)
}

// ideographs are the blocks that BERT counts as Chinese.
var ideographs = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4DBF, Stride: 1}, {Lo: 0x4E00, Hi: 0x9FFF, Stride: 1}, {Lo: 0xF900, Hi: 0xFAFF, Stride: 1}},
	R32: []unicode.Range32{{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1}, {Lo: 0x2A700, Hi: 0x2B81F, Stride: 1},
		{Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1}, {Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1}},
}

func spaceIdeographs(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.Is(ideographs, r) {
			b.WriteString(" " + string(r) + " ")
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func nmt(r rune) rune {
	switch {
	case strings.ContainsRune("\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd", r):
		return ' '
	case r > 0 && r < ' ' || r == 0x7f || r == 0x8f || r == 0x9f:
		return -1
	}
	return r
}

// A charsmap is SentencePiece's table of replacements: a double-array trie whose leaves
// point into a list of zero-terminated strings.
type charsmap struct {
	trie         []byte
	replacements string
}

func precompiled(blob []byte) (normalizer, error) {
	if len(blob) == 0 {
		return chain(), nil
	}
	if len(blob) < 4 || int64(binary.LittleEndian.Uint32(blob)) > int64(len(blob)-4) {
		return nil, errors.New("the table of the Precompiled normalizer is cut short")
	}
	end := 4 + int(binary.LittleEndian.Uint32(blob))
	return charsmap{blob[4:end], string(blob[end:])}.normalize, nil
}

func (c charsmap) normalize(text string) string {
	var b strings.Builder
	for state := -1; text != ""; {
		var cluster string
		cluster, text, _, state = uniseg.FirstGraphemeClusterInString(text, state)
		if with, ok := c.find(cluster); ok && len(cluster) < 6 {
			b.WriteString(with)
			continue
		}
		for _, r := range cluster {
			with, ok := c.find(string(r))
			if !ok {
				with = string(r)
			}
			b.WriteString(with)
		}
	}
	return strings.ToValidUTF8(b.String(), "\ufffd")
}

// find returns the replacement for the shortest start of key that has one.
func (c charsmap) find(key string) (string, bool) {
	unit := func(i uint32) uint32 {
		if int64(i) >= int64(len(c.trie)/4) {
			return 0
		}
		return binary.LittleEndian.Uint32(c.trie[4*i:])
	}
	const value, leaf = 1 << 31, 1 << 8
	offset := func(u uint32) uint32 { return u >> 10 << (u & (1 << 9) >> 6) }
	at := offset(unit(0))
	for _, b := range []byte(key) {
		at ^= uint32(b)
		u := unit(at)
		if b == 0 || u&(value|0xff) != uint32(b) {
			break
		}
		if at ^= offset(u); u&leaf != 0 {
			with, _, _ := strings.Cut(c.replacements[min(int(unit(at)&^value), len(c.replacements)):], "\x00")
			return with, true
		}
	}
	return "", false
}
