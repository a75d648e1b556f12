package tokenizer

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gradbook/gradbook/internal/system/tooltest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var oddTexts = []string{
	"", " ", "\n", "  two  spaces   three\t\ttabs \r\n\r\n end  ", "\u00a0no\u2003break\u3000wide\u200bzero\u2028line\u0085next\ufeff",
	"Ünïcödé naïve cafe\u0301 ﬁn Ａ ½ ² İstanbul ΟΔΟΣ Straße ǅ", "日本語のテキスト、中文。한국어 ไทย", "Привет, мир! مرحبا שלום नमस्ते दुनिया",
	"👩‍👩‍👧‍👦 🇫🇷 👍🏽 ❤️ 🙂🙂🙂", "I'LL don't we've HE'S 12345678 3.14 ٣٤٥ a_b $5+3=8 <a|b> ~`^", "\x00\x01\x1c\x7f \ufffd \ue000 ▁ Ġ",
	"<s>a</s> <s> b <unk><mask> c  <mask>d <end>  e<end>>f <|im_start|>[CLS]", " Rome Romeo, aRome Rome_ (Rome) Café au lait CAFÉ AU",
	"e" + strings.Repeat("\u0301", 40), strings.Repeat("a", 150), strings.Repeat(" ", 3000) + "x", "The end.", "And a second text",
}

// sampleTexts are verse, code, odd texts and random mixtures of those. The verse is the few
// lines in the GPT notebook, unless GRADBOOK_TEST_DATA holds a shakespeare.txt.
func sampleTexts() []string {
	verse, err := os.ReadFile(filepath.Join(os.Getenv("GRADBOOK_TEST_DATA"), "shakespeare.txt"))
	if err != nil {
		var notebook struct{ Cells []struct{ Source []string } }
		must(0, json.Unmarshal(must(os.ReadFile("../../notebooks/gpt.ipynb")), &notebook))
		for _, c := range notebook.Cells {
			verse = append(verse, strings.Join(c.Source, "")...)
		}
	}
	texts := []string{string(verse), string(must(os.ReadFile("split.go")))}
	random := rand.New(rand.NewPCG(1, 7))
	for range 150 {
		var mixture []rune
		for range random.IntN(8) {
			from := []rune(oddTexts[1+random.IntN(12)])
			from = from[random.IntN(len(from)):]
			mixture = append(mixture, from[:min(len(from), 1+random.IntN(9))]...)
		}
		texts = append(texts, string(mixture))
	}
	return append(texts, oddTexts...)
}

func TestTrainedTokenizersAgreeWithPython(t *testing.T) {
	texts := sampleTexts()
	texts[0] = texts[0][:min(len(texts[0]), 20_000)]
	compare(t, texts, func(peer func(...string) []byte, dir string) []string {
		peer("train", dir)
		return must(filepath.Glob(filepath.Join(dir, "*.tokenizer.json")))
	})
}

func TestRealTokenizersAgreeWithPython(t *testing.T) {
	files := tooltest.Models(t, "tokenizer.json")
	compare(t, sampleTexts(), func(func(...string) []byte, string) []string { return files })
}

func compare(t *testing.T, texts []string, files func(peer func(...string) []byte, dir string) []string) {
	python, dir := tooltest.Python(t, "tokenizers"), t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "texts.json"), must(json.Marshal(texts)), 0o600))
	peer := func(args ...string) []byte {
		cmd := exec.Command(python, append([]string{"testdata/peer.py"}, args...)...)
		cmd.Stderr = t.Output()
		return must(cmd.Output())
	}
	var answers map[string]struct {
		IDs                  [][]int
		Texts, All, Backward []string
		Pair, Types          []int
		Size                 int
	}
	must(0, json.Unmarshal(peer(append([]string{"answer", dir}, files(peer, dir)...)...), &answers))
	if len(answers) == 0 {
		t.Fatal("there is no tokenizer to compare")
	}
	for path, want := range answers {
		tok := must(Load(path))
		for i, text := range texts {
			ids := want.IDs[i]
			if got := tok.Encode(text); !slices.Equal(got, ids) {
				t.Errorf("%s: %.80q\ngives %v\nwant  %v", path, text, got[:min(len(got), 80)], ids[:min(len(ids), 80)])
				break
			}
			backward := slices.Clone(ids[:min(len(ids), 200)]) // which breaks letters, as a poor model does
			slices.Reverse(backward)
			streamed := func(ids []int) string { return strings.Join(slices.Collect(tok.Stream(slices.Values(ids))), "") }
			got := []string{tok.Decode(ids), streamed(ids), tok.DecodeAll(ids), tok.Decode(backward), streamed(backward)}
			if texts := []string{want.Texts[i], want.Texts[i], want.All[i], want.Backward[i], want.Backward[i]}; !slices.Equal(got, texts) {
				t.Errorf("%s decodes\n%.80q, want\n%.80q", path, got, texts)
				break
			}
		}
		ids, types := tok.EncodePair(texts[len(texts)-1], texts[len(texts)-2])
		if !slices.Equal(ids, want.Pair) || !slices.Equal(types, want.Types) || tok.Size() != want.Size {
			t.Errorf("%s: the pair is %v %v of %d tokens, want %v %v of %d", path, ids, types, tok.Size(), want.Pair, want.Types, want.Size)
		}
	}
}
