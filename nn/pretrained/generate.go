package pretrained

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/gradbook/gradbook/internal/engine"
	"github.com/gradbook/gradbook/internal/task"
	"github.com/gradbook/gradbook/nn"
	"github.com/gradbook/gradbook/tensor"
)

const (
	stride    = 512  // how many tokens of a prompt are read at once, which bounds the memory for them
	firstRoom = 1024 // for new tokens in the caches, so that a generous limit costs little
)

// Generate yields up to limit tokens that follow a prompt, each as soon as it is known. It stops
// after it has yielded an end token, and with a warning when GPT-2 runs out of positions. Each
// range over it starts anew.
//
// It is greedy, unless Temperature, TopK or TopP is given, whatever generation_config.json says.
// Then it draws from the default generator, which tensor.Seed fixes. It also takes the options
// RepetitionPenalty and StopAt.
func (m *Model) Generate(prompt []int, limit int, opts ...Option) iter.Seq[int] {
	const op = "Generate"
	s := settingsOf(op, opts, "Temperature", "TopK", "TopP", "RepetitionPenalty", "StopAt")
	switch {
	case m.decoder == nil:
		fail(op, tensor.ErrArgument, "%s is an encoder, and predicts no next token", m.Config.Type)
	case len(prompt) == 0 || limit < 0:
		fail(op, tensor.ErrArgument, "the prompt needs a token and the limit must not be negative; there are %d tokens, and the limit is %d", len(prompt), limit)
	case m.boundedContext() && len(prompt) > m.Config.Context:
		fail(op, tensor.ErrShape, "the prompt has %d tokens, and the model has positions for %d", len(prompt), m.Config.Context)
	}
	prompt, stop := slices.Clone(prompt), *cmp.Or(s.stop, &m.Config.EndTokens)
	return func(yield func(int) bool) {
		caches := make([]*nn.KVCache, len(m.decoder.layers))
		for i := range caches {
			caches[i] = nn.NewKVCache(len(prompt) + min(limit, firstRoom))
			defer caches[i].Reset()
		}
		ids := slices.Clone(prompt)
		for range limit {
			if m.boundedContext() && len(ids) > m.Config.Context {
				task.Warn(fmt.Sprintf("Generate: the model has positions for %d tokens, so it stops here", m.Config.Context))
				return
			}
			next := m.next(ids, caches, s)
			if ids = append(ids, next); !yield(next) || slices.Contains(stop, next) {
				return
			}
		}
	}
}

// next reads the ids that the caches lack, and picks the token after them.
func (m *Model) next(ids []int, caches []*nn.KVCache, s settings) (token int) {
	for part := range slices.Chunk(ids[caches[0].Len():], stride) {
		engine.Unrecorded(func() {
			tensor.Scope(func() {
				x := m.decoder.forward(tensor.Of([][]int{part}).To(m.decoder.embedTokens.Weight.Device()), nil, caches)
				if caches[0].Len() == len(ids) {
					token = s.pick(m.head.Forward(x.At(0, -1)), ids)
				}
			})
		})
	}
	return token
}

func (s settings) pick(logits *tensor.Tensor, seen []int) int {
	if s.penalty != 1 {
		at := tensor.Of(seen).To(logits.Device())
		logits = logits.As(tensor.Float32)
		old := logits.Take(0, at)
		logits = logits.Scatter(0, at, tensor.Where(old.Lt(0), old.Mul(s.penalty), old.Div(s.penalty)))
	}
	best := logits.ArgMax(0).Int()
	top := logits.At(best).Item()
	if math.IsNaN(top) || math.IsInf(top, 0) {
		fail("Generate", tensor.ErrNaN, "the model's best logit is %v; if it is Float16, load it with pretrained.As(tensor.Float32)", top)
	}
	if !s.sample || s.temperature == 0 {
		return best
	}
	odds := logits.As(tensor.Float32).Sub(top).Div(max(s.temperature, 1e-30)).Exp().Float32s()
	pool, total := s.candidates(odds)
	left := total * tensor.Rand().Item()
	for _, id := range pool {
		if left -= float64(odds[id]); left < 0 {
			return id
		}
	}
	return best
}

// candidates returns the ids that TopK and then TopP leave, and the sum of their odds. It sorts
// only those that have a chance, since sorting a vocabulary takes longer than a small model's step.
func (s settings) candidates(odds []float32) (pool []int, total float64) {
	var floor float32 // what is not above it is out
	likeliest := func() {
		slices.SortStableFunc(pool, func(a, b int) int { return cmp.Compare(odds[b], odds[a]) })
		if s.topK > 0 && len(pool) >= s.topK {
			pool = pool[:s.topK]
			floor = odds[pool[s.topK-1]]
		}
	}
	for id, p := range odds {
		if p <= floor {
			continue
		}
		if pool = append(pool, id); s.topK > 0 && len(pool)/2 == s.topK {
			likeliest()
		}
	}
	if s.topK > 0 {
		likeliest()
	}
	for _, id := range pool {
		total += float64(odds[id])
	}
	if s.topP == 1 {
		return pool, total
	}
	// Those below this bound cannot add up to what TopP drops.
	bound := (1 - s.topP) * total / float64(len(pool)+1)
	pool = slices.DeleteFunc(pool, func(id int) bool { return float64(odds[id]) < bound })
	likeliest()
	sum, n := 0.0, 0
	for ; n < len(pool) && sum < s.topP*total; n++ {
		sum += float64(odds[pool[n]])
	}
	return pool[:n], sum
}
