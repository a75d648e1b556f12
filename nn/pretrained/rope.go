package pretrained

import (
	"cmp"
	"fmt"
	"math"
)

// A ropeSpec says how a model slows its rotations, to read more than it was first trained on.
type ropeSpec struct {
	Kind     string  `json:"rope_type"`
	OldKind  string  `json:"type"`
	Theta    float64 `json:"rope_theta"`
	Rotary   float64 `json:"partial_rotary_factor"`
	Factor   float64
	Original float64 `json:"original_max_position_embeddings"`

	Low  float64 `json:"low_freq_factor"`
	High float64 `json:"high_freq_factor"`

	Fast      float64 `json:"beta_fast"`
	Slow      float64 `json:"beta_slow"`
	Gain      float64 `json:"attention_factor"`
	Truncate  *bool
	MScale    float64
	MScaleAll float64 `json:"mscale_all_dim"`
}

// frequencies returns RoPE's, and the gain that its queries and keys then get.
func (s *spec) frequencies() (radians []float64, gain float64, err error) {
	r := *cmp.Or(s.RopeScaling, s.Rope, &ropeSpec{})
	theta, pairs := cmp.Or(r.Theta, s.Theta), float64(s.HeadWidth/2)
	original := cmp.Or(r.Original, float64(s.Context))
	if part := cmp.Or(r.Rotary, s.Rotary); part != 1 {
		return nil, 0, fmt.Errorf("partial_rotary_factor %v is not supported", part)
	}
	// slowed says how far pair i, which turns by f, goes toward turning Factor times more slowly.
	var slowed func(i, f float64) float64
	kind := cmp.Or(r.Kind, r.OldKind, "default")
	switch gain = 1; kind {
	case "default":
		slowed, r.Factor = func(_, _ float64) float64 { return 0 }, 1
	case "linear":
		slowed = func(_, _ float64) float64 { return 1 }
	case "llama3":
		slowed = func(_, f float64) float64 { return (r.High - original*f/(2*math.Pi)) / (r.High - r.Low) }
		if !(r.High > r.Low) {
			return nil, 0, fmt.Errorf("RoPE's high_freq_factor %v is not above its low_freq_factor %v", r.High, r.Low)
		}
	case "yarn":
		r.Factor = cmp.Or(r.Factor, float64(s.Context)/original)
		pairThatTurns := func(times float64) float64 { return pairs * math.Log(original/(times*2*math.Pi)) / math.Log(theta) }
		lo, hi := pairThatTurns(cmp.Or(r.Fast, 32)), pairThatTurns(cmp.Or(r.Slow, 1))
		if r.Truncate == nil || *r.Truncate {
			lo, hi = math.Floor(lo), math.Ceil(hi)
		}
		lo, hi = max(lo, 0), min(hi, 2*pairs-1)
		slowed = func(i, _ float64) float64 { return (i - lo) / cmp.Or(hi-lo, 0.001) }
		warmth := func(m float64) float64 { return 1 + 0.1*m*math.Log(max(r.Factor, 1)) }
		if gain = warmth(1); r.MScale != 0 && r.MScaleAll != 0 {
			gain = warmth(r.MScale) / warmth(r.MScaleAll)
		}
		gain = cmp.Or(r.Gain, gain)
	default:
		return nil, 0, fmt.Errorf("the RoPE scaling %q is not supported; those that are: linear, llama3 and yarn", kind)
	}
	if !(theta > 1 && r.Factor > 0) {
		return nil, 0, fmt.Errorf("RoPE's theta is %v and its factor %v, which must be above 1 and 0", theta, r.Factor)
	}
	for i := 0.0; i < pairs; i++ {
		f := math.Pow(theta, -i/pairs)
		share := min(max(slowed(i, f), 0), 1)
		radians = append(radians, f*(1-share+share/r.Factor))
	}
	return radians, gain, nil
}
