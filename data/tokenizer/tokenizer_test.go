package tokenizer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/gradbook/gradbook/internal/system/hub/hubtest"
	"github.com/gradbook/gradbook/tensor"
)

// small spells the two bytes of é as Ã and ©, and a space as Ġ.
const small = `{
	"added_tokens": [{"content": "<s>", "special": true}],
	"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
	"post_processor": {"type": "BertProcessing", "cls": ["<s>", 7], "sep": ["<s>", 7]},
	"decoder": {"type": "ByteLevel"},
	"model": {"type": "BPE", "vocab": {"a": 0, "b": 1, "ab": 2, "Ġ": 3, "Ã": 4, "©": 5, "abab": 6}, "merges": ["a b", "ab ab"]}}`

func TestFolderWithByteOrderMark(t *testing.T) {
	dir := t.TempDir()
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "save_pretrained") {
		t.Errorf("an empty folder gives %v", err)
	}
	must(0, os.WriteFile(filepath.Join(dir, "tokenizer.json"), []byte("\ufeff"+small), 0o600))
	tok := must(Load(dir))
	ids := tok.Encode("ababab é<s>b")
	if want := []int{7, 6, 2, 3, 4, 5, 7, 1, 7}; !slices.Equal(ids, want) {
		t.Errorf("got %v, want %v", ids, want)
	}
	if got := tok.Decode(append(ids, 99)); got != "ababab éb" {
		t.Errorf("got %q", got)
	}
	if id, ok := tok.ID("<s>"); id != 7 || !ok || tok.Token(6) != "abab" || tok.String() != "Tokenizer(BPE, 8 tokens)" {
		t.Errorf("got %d, %v, %q and %v", id, ok, tok.Token(6), tok)
	}
}

func TestLoadFromHub(t *testing.T) {
	h := hubtest.Start(t, fstest.MapFS{"tokenizer.json": {Data: []byte(small)}})
	if _, err := Load("folder/tokenizer.json"); err == nil || h.Requests() != "" {
		t.Errorf("a missing file gives %v, or was looked for on the hub", err)
	}
	if size := must(Load(hubtest.Model)).Size(); size != 8 {
		t.Errorf("got %d tokens", size)
	}
}

func TestStreamKeepsLettersWhole(t *testing.T) {
	tok := must(parse([]byte(small)))
	got := slices.Collect(tok.Stream(slices.Values([]int{0, 4, 7, 5, 1, 4})))
	if want := []string{"a", "é", "b", "\ufffd"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for range tok.Stream(slices.Values([]int{0, 1})) {
		break // the runtime panics if Stream goes on
	}
}

func TestLongWord(t *testing.T) {
	if ids := must(parse([]byte(small))).EncodeBare(strings.Repeat("ab", 100_000)); len(ids) != 50_000 {
		t.Errorf("got %d ids", len(ids))
	}
}

func TestNegativeIDPanics(t *testing.T) {
	defer func() {
		if err, _ := recover().(*tensor.Error); err == nil || !strings.Contains(err.Message, "-100") {
			t.Errorf("got %v", err)
		}
	}()
	must(parse([]byte(small))).Decode([]int{-100})
}

func TestRefusals(t *testing.T) {
	deep := strings.Repeat(`{"type": "Sequence", "decoders": [`, 20) + strings.Repeat("]}", 20)
	for _, c := range [][3]string{
		{`"BPE"`, `"Morse"`, `model "Morse"`},
		{`"BPE"`, `"BPE", "dropout": 0.1`, "dropout"},
		{`"ab ab"`, `"ab b"`, `needs the token "abb"`},
		{`"ByteLevel", "add`, `"UnicodeScripts", "add`, `pre-tokenizer "UnicodeScripts"`},
		{`"ByteLevel", "add`, `"Split", "pattern": {"Regex": "[^(\\s|[.,])]+"}, "add`, "class within a class"},
		{`"ByteLevel", "add`, `"Split", "pattern": {"Regex": "(a"}, "add`, `pattern "(a"`},
		{`"decoder"`, `"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////w=="}, "decoder"`, "cut short"},
		{`"decoder"`, `"normalizer": {"type": "Soundex"}, "decoder"`, `normalizer "Soundex"`},
		{`"BertProcessing"`, `"Other"`, `post-processor "Other"`},
		{`{"type": "ByteLevel"}`, `{"type": "CTC"}`, `decoder "CTC"`},
		{`{"type": "ByteLevel"}`, deep, "nests more than"},
		{`"model"`, `"config"`, "no tokenizer.json"},
		{`]}}`, ``, "cut short"},
	} {
		if _, err := parse([]byte(strings.Replace(small, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[1], err, c[2])
		}
	}
}

// FuzzLoad wants no panic but the package's own error.
func FuzzLoad(f *testing.F) {
	f.Add(small, "ab é\xff<s>")
	f.Add(`{"normalizer": {"type": "Precompiled", "precompiled_charsmap": "CAAAAAAEAABhAQAAYgA="}, "decoder": {"type": "Strip", "content": " ", "start": 1},
		"pre_tokenizer": {"type": "Metaspace", "replacement": "_"}, "model": {"unk_id": 0, "vocab": [["?", 0], ["a", -1], ["_a", -2]]}}`, "a ab")
	f.Add(`{"added_tokens": [{"content": " x", "lstrip": true, "rstrip": true, "normalized": true}], "normalizer": {"type": "BertNormalizer"},
		"model": {"unk_token": "?", "max_input_chars_per_word": 9, "continuing_subword_prefix": "#", "vocab": {"?": 0, "a": 1, "#a": 2}}}`, "aa  x x")
	f.Fuzz(func(t *testing.T, file, text string) {
		tok, err := parse([]byte(file))
		if err != nil {
			return
		}
		defer func() {
			if r := recover(); r != nil {
				if _, ours := r.(*tensor.Error); !ours {
					t.Fatal(r)
				}
			}
		}()
		tok.Decode(tok.Encode(text))
	})
}
