package tokenizer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// A stage is the file's description of a normalizer, a pre-tokenizer, a post-processor or a
// decoder. Its Type says which of the other fields apply.
type stage struct {
	Type                                             string
	Normalizers, Pretokenizers, Processors, Decoders []*stage

	Pattern                     struct{ String, Regex *string }
	Content, Prepend            string
	Behavior, Delimiter         string
	Replacement, Prefix, Suffix string
	Invert                      bool
	Start, Stop, Length         int
	Lowercase, Cleanup          *bool
	Split                       *bool
	StripLeft                   bool   `json:"strip_left"`
	StripRight                  bool   `json:"strip_right"`
	CleanText                   *bool  `json:"clean_text"`
	Chinese                     *bool  `json:"handle_chinese_chars"`
	StripAccents                *bool  `json:"strip_accents"`
	Charsmap                    []byte `json:"precompiled_charsmap"`
	AddPrefixSpace              *bool  `json:"add_prefix_space"`
	UseRegex                    *bool  `json:"use_regex"`
	PrependScheme               string `json:"prepend_scheme"`
	IndividualDigits            bool   `json:"individual_digits"`

	Single, Pair  []templatePart
	SpecialTokens map[string]struct{ IDs []int } `json:"special_tokens"`
	Cls, Sep      [2]json.RawMessage
}

// on reads a setting that is true unless the file says otherwise.
func on(b *bool) bool { return b == nil || *b }

func unsupported(what, name string) error {
	return fmt.Errorf("the %s %q is not supported", what, name)
}

// sequence builds the members of a Sequence.
func sequence[T any](stages []*stage, depth int, build func(*stage, int) (T, error)) ([]T, error) {
	if depth >= maxNesting || len(stages) > 64 {
		return nil, fmt.Errorf("a Sequence has more than 64 members, or nests more than %d deep", maxNesting)
	}
	built, errs := make([]T, len(stages)), make([]error, len(stages))
	for i, s := range stages {
		built[i], errs[i] = build(s, depth+1)
	}
	return built, errors.Join(errs...)
}

// prependScheme says which words Metaspace marks: "always", "first" or "never".
func (s *stage) prependScheme() string {
	if !on(s.AddPrefixSpace) {
		return "never"
	}
	return cmp.Or(s.PrependScheme, "always")
}

// A pattern returns the byte ranges of its matches in a text.
type pattern func(text string) [][]int

func (s *stage) pattern() (pattern, error) {
	switch p := s.Pattern; {
	case p.String != nil && *p.String != "":
		return literal(*p.String), nil
	case p.Regex != nil:
		return compile(*p.Regex)
	}
	return nil, fmt.Errorf("%s has no pattern", s.Type)
}

func literal(s string) pattern {
	return func(text string) (found [][]int) {
		for at := 0; ; {
			i := strings.Index(text[at:], s)
			if i < 0 {
				return found
			}
			at += i + len(s)
			found = append(found, []int{at - len(s), at})
		}
	}
}

// letters matches each single letter for which is holds.
func letters(is func(rune) bool) pattern {
	return func(text string) (found [][]int) {
		for i, r := range text {
			if is(r) {
				found = append(found, []int{i, i + len(string(r))})
			}
		}
		return found
	}
}

// compile takes an expression in the syntax of Oniguruma, which has look-ahead.
func compile(expression string) (pattern, error) {
	// Oniguruma reads a class within a class as a set operation, and regexp2 as plain letters.
	nested := regexp.MustCompile(`\[[^\]]*(\[|&&)`)
	if nested.MatchString(regexp.MustCompile(`\\.`).ReplaceAllString(expression, "x")) {
		return nil, fmt.Errorf("the pattern %q has a class within a class, which is not supported", expression)
	}
	re, err := regexp2.Compile(expression, regexp2.Multiline, regexp2.OptionMaxBacktrackingStackSize(-1))
	if err != nil {
		return nil, fmt.Errorf("the pattern %q is not supported: %w", expression, err)
	}
	re.MatchTimeout = 20 * time.Second // for one match, so only endless backtracking meets it
	return func(text string) [][]int {
		found, err := re.FindAllStringIndex(text, -1)
		if err != nil {
			fail("Encode", "the tokenizer's pattern %q takes too long on this text", expression)
		}
		return found
	}, nil
}

func (p pattern) replace(text, with string) string {
	var b strings.Builder
	at := 0
	for _, m := range p(text) {
		b.WriteString(text[at:m[0]])
		b.WriteString(with)
		at = m[1]
	}
	return b.String() + text[at:]
}
