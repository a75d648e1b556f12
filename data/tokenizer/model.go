package tokenizer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"
)

// A model appends the ids of a word.
type model func(ids []int, word string) []int

type modelSpec struct {
	Type         string
	Vocab        json.RawMessage
	Merges       json.RawMessage
	Dropout      float64
	UnkToken     *string `json:"unk_token"`
	UnkID        *int    `json:"unk_id"`
	Prefix       string  `json:"continuing_subword_prefix"`
	Suffix       string  `json:"end_of_word_suffix"`
	FuseUnk      bool    `json:"fuse_unk"`
	ByteFallback bool    `json:"byte_fallback"`
	IgnoreMerges bool    `json:"ignore_merges"`
	MaxLetters   int     `json:"max_input_chars_per_word"`
}

// kind tells the model from its fields in an early file, which has no type.
func (s *modelSpec) kind() string {
	switch {
	case s.Type != "":
		return s.Type
	case s.Merges != nil:
		return "BPE"
	case bytes.HasPrefix(s.Vocab, []byte("[")):
		return "Unigram"
	case s.MaxLetters > 0:
		return "WordPiece"
	}
	return "WordLevel"
}

type vocabulary struct {
	ids    map[string]int
	tokens map[int]string
	size   int
}

func newModel(s *modelSpec) (kind string, v vocabulary, m model, err error) {
	switch kind = s.kind(); kind {
	case "Unigram":
		v, m, err = newUnigram(s)
		return kind, v, m, err
	case "BPE", "WordPiece", "WordLevel":
	default:
		return kind, v, nil, unsupported("model", kind)
	}
	if err := json.Unmarshal(s.Vocab, &v.ids); err != nil {
		return kind, v, nil, fmt.Errorf("the vocabulary is missing or damaged: %w", err)
	}
	v.size, v.tokens = len(v.ids), make(map[int]string, len(v.ids))
	for token, id := range v.ids {
		if id < 0 || id >= 1<<31 {
			return kind, v, nil, fmt.Errorf("the token %q has the id %d", token, id)
		}
		v.tokens[id] = max(token, v.tokens[id])
	}
	switch kind {
	case "BPE":
		m, err = newBPE(s, v)
	case "WordPiece":
		m = wordPiece(s, v)
	default:
		m = func(ids []int, word string) []int {
			if id, ok := v.ids[word]; ok {
				return append(ids, id)
			}
			return append(ids, v.unknown(s.UnkToken, word))
		}
	}
	return kind, v, m, err
}

// unknown returns the id of the token that stands for text which the vocabulary lacks.
func (v vocabulary) unknown(token *string, text string) int {
	if token != nil {
		if id, ok := v.ids[*token]; ok {
			return id
		}
	}
	fail("Encode", "the vocabulary lacks %.40q, and has no token for the unknown", text)
	return 0
}

// appendBytes spells text in tokens such as <0xE2>, if the vocabulary has them.
func (v vocabulary) appendBytes(ids []int, text string) ([]int, bool) {
	start := len(ids)
	for _, b := range []byte(text) {
		id, ok := v.ids[fmt.Sprintf("<0x%02X>", b)]
		if !ok {
			return ids[:start], false
		}
		ids = append(ids, id)
	}
	return ids, true
}

// wordPiece takes the longest token that fits, again and again.
func wordPiece(s *modelSpec, v vocabulary) model {
	longest := 0
	for token := range v.ids {
		longest = max(longest, len(token))
	}
	return func(ids []int, word string) []int {
		start, rest, prefix := len(ids), word, ""
		for fits := utf8.RuneCountInString(word) <= s.MaxLetters; fits && rest != ""; prefix = s.Prefix {
			fits = false
			for n := min(len(rest), longest); n > 0 && !fits; n-- {
				var id int
				if id, fits = v.ids[prefix+rest[:n]]; fits {
					ids, rest = append(ids, id), rest[n:]
				}
			}
		}
		if rest != "" {
			return append(ids[:start], v.unknown(s.UnkToken, word))
		}
		return ids
	}
}
