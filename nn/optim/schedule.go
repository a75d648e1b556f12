package optim

import "math"

// A schedule gives the factor by which the rate is multiplied at each step. It has no state,
// so a run resumes from the count of steps alone.
type schedule struct {
	warmup  int
	cosine  int // the step at which the decay ends, or 0
	floor   float64
	factors []func(step int) float64
}

func (s *schedule) at(step int) float64 {
	factor := 1.0
	if step < s.warmup {
		factor = float64(step+1) / float64(s.warmup)
	} else if s.cosine > 0 {
		progress := min(1, float64(step-s.warmup)/float64(s.cosine-s.warmup))
		factor = s.floor + (1-s.floor)*(1+math.Cos(math.Pi*progress))/2
	}
	for _, f := range s.factors {
		factor *= f(step)
	}
	return factor
}

// Warmup raises the rate in a straight line over the first steps: step i, counted from 0,
// has (i+1)/steps of it.
func Warmup(steps int) Option {
	checkNotNegative("Warmup", "the number of steps", float64(steps))
	return Option{name: "Warmup", whole: func(o *Optimizer) { o.schedule.warmup = steps }}
}

// Cosine lowers the rate along half a cosine, from the end of any Warmup to the given step,
// where it has fallen to the share floor of itself and stays.
func Cosine(steps int, floor float64) Option {
	checkPositive("Cosine", float64(steps))
	if !(floor >= 0 && floor <= 1) {
		fail("Cosine", "the floor is a share of the rate, from 0 to 1, and is %v", floor)
	}
	return Option{name: "Cosine", whole: func(o *Optimizer) { o.schedule.cosine, o.schedule.floor = steps, floor }}
}

// StepDecay multiplies the rate by factor after every so many steps.
func StepDecay(every int, factor float64) Option {
	checkPositive("StepDecay", float64(every))
	checkNotNegative("StepDecay", "the factor", factor)
	o := Schedule(func(step int) float64 { return math.Pow(factor, float64(step/every)) })
	o.name = "StepDecay"
	return o
}

// Schedule multiplies the rate by factor(step), where the first step is 0. The factors of
// several schedules multiply.
func Schedule(factor func(step int) float64) Option {
	if factor == nil {
		fail("Schedule", "the function is nil")
	}
	return Option{name: "Schedule", whole: func(o *Optimizer) { o.schedule.factors = append(o.schedule.factors, factor) }}
}
