// Package tokenizer turns text into a language model's token ids and back. It reads the
// tokenizer.json of Hugging Face models, and gives the ids that their library gives.
//
//	t, err := tokenizer.Load("Qwen3-0.6B")
//	ids := t.Encode("To be, or not")
//	for text := range t.Stream(model.Generate(ids, 100)) {
//		fmt.Print(text)
//	}
//
// Text passes through five stages, each of which the file describes. Added tokens are cut
// out. A normalizer rewrites the rest. A pre-tokenizer splits that into words. The model,
// which is BPE, WordPiece, Unigram or WordLevel, gives each word its ids. A post-processor
// adds special tokens around them. Load refuses by name a stage that it does not know.
package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/gradbook/gradbook/internal/system/hub"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/tensor"
)

const (
	maxFile    = 256 << 20 // bytes of a tokenizer.json
	maxToken   = 4 << 10   // bytes of a token that is searched for in text
	maxNesting = 16        // of Sequences in a stage
)

// A Tokenizer maps text to ids and back. Any number of goroutines may use one.
type Tokenizer struct {
	parts `nn:"-"` // a model that holds its tokenizer saves and trains none of it
}

type parts struct {
	kind       string
	vocabulary vocabulary
	added      addedTokens
	normalize  normalizer
	split      splitter
	model      model
	single     template
	pair       template
	decoder    decoder
}

// Load reads a tokenizer.json, the one in a folder, or that of "owner/name" on the Hugging Face
// hub, which it downloads unless it is in the cache.
//
// The file's truncation and padding are left out, as transformers leaves them out: Encode
// never drops text.
func Load(path string) (*Tokenizer, error) {
	t, err := load(path)
	if err != nil {
		return nil, fmt.Errorf("tokenizer.Load: %w", err)
	}
	return t, nil
}

func load(path string) (*Tokenizer, error) {
	path, err := locate(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return nil, fmt.Errorf("%s is not a file of at most %d MiB", path, maxFile>>20)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func locate(name string) (string, error) {
	if info, err := os.Stat(name); err == nil && !info.IsDir() || err != nil && filepath.Ext(name) == ".json" {
		return name, nil
	}
	repo, err := hub.Open(name)
	if err != nil {
		return "", err
	}
	path, err := repo.File("tokenizer.json")
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; in Python, AutoTokenizer's save_pretrained writes one from vocab.txt or tokenizer.model", err)
	}
	return path, err
}

func parse(text []byte) (*Tokenizer, error) {
	var file struct {
		AddedTokens   []addedToken `json:"added_tokens"`
		Normalizer    *stage
		PreTokenizer  *stage `json:"pre_tokenizer"`
		Model         *modelSpec
		PostProcessor *stage `json:"post_processor"`
		Decoder       *stage
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &file); err != nil {
		return nil, fmt.Errorf("it is cut short, or is no tokenizer.json (it starts with %q): %w", text[:min(len(text), 24)], err)
	}
	if file.Model == nil {
		return nil, errors.New(`it has no "model", so it is no tokenizer.json`)
	}
	t := new(Tokenizer)
	var errs [5]error
	t.kind, t.vocabulary, t.model, errs[0] = newModel(file.Model)
	t.normalize, errs[1] = newNormalizer(file.Normalizer, 0)
	t.split, errs[2] = newSplitter(file.PreTokenizer, 0)
	t.single, t.pair, errs[3] = newTemplates(file.PostProcessor, 0)
	t.decoder, errs[4] = newDecoder(file.Decoder)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return t, t.add(file.AddedTokens)
}

// Encode returns the ids of a text, with the special tokens that the file's post-processor
// adds. A special token that is written in the text becomes its id. Each byte that is not
// UTF-8 is read as U+FFFD.
func (t *Tokenizer) Encode(text string) []int {
	ids, _ := t.single.fill(t.EncodeBare(text), nil)
	return ids
}

// EncodePair joins two texts as the post-processor says, for a model such as BERT. It also
// returns each token's type id, which tells the texts apart.
func (t *Tokenizer) EncodePair(first, second string) (ids, types []int) {
	return t.pair.fill(t.EncodeBare(first), t.EncodeBare(second))
}

// EncodeBare is Encode with no special tokens added.
func (t *Tokenizer) EncodeBare(text string) []int {
	if !utf8.ValidString(text) {
		text = string([]rune(text))
	}
	ids := []int{}
	ctx := task.Current()
	known := map[string][2]int{} // where in ids each word came first
	encodeWord := func(w word) {
		ctx.Poll()
		if at, ok := known[w.text]; ok {
			ids = append(ids, ids[at[0]:at[1]]...)
			return
		}
		start := len(ids)
		if ids = t.model(ids, w.text); len(known) < 1<<18 {
			known[w.text] = [2]int{start, len(ids)}
		}
	}
	token := func(id int) { ids = append(ids, id) }
	t.added.raw.cut(word{text, true}, token, func(w word) {
		normal := word{t.normalize(w.text), w.first && t.keepsStart(w.text)}
		t.added.normal.cut(normal, token, func(w word) { t.split(w, encodeWord) })
	})
	return ids
}

// keepsStart reports whether the normalizer leaves something of the first letter of text.
func (t *Tokenizer) keepsStart(text string) bool {
	_, n := utf8.DecodeRuneInString(text)
	return t.normalize(text[:n]+"a") != t.normalize("a")
}

// Size returns the number of tokens, added ones included.
func (t *Tokenizer) Size() int { return len(t.vocabulary.tokens) }

// ID returns the id of a token as the file spells it, such as "<|im_end|>".
func (t *Tokenizer) ID(token string) (id int, ok bool) {
	if id, ok = t.added.ids[token]; !ok {
		id, ok = t.vocabulary.ids[token]
	}
	return id, ok
}

// Token returns a token as the file spells it, or "" if there is none of that id.
func (t *Tokenizer) Token(id int) string { return t.vocabulary.tokens[id] }

// String gives the kind of model and the number of tokens.
func (t *Tokenizer) String() string { return fmt.Sprintf("Tokenizer(%s, %d tokens)", t.kind, t.Size()) }

func fail(op, format string, args ...any) {
	panic(&tensor.Error{Op: op, Kind: tensor.ErrArgument, Message: fmt.Sprintf(format, args...)})
}
