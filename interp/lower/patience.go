package lower

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
)

// usualPatience is about where yaegi has spent as long on a function as building it for
// the second tier takes.
const usualPatience = 40

const neverHot = math.MaxInt

// patience returns the source of each function's rt.Function.Patience, which GRADBOOK_TIER
// chooses. Its values other than "yaegi" are for testing the tiers against each other. Code
// under the debugger stays in yaegi.
func patience(debugged bool) (func() int, error) {
	setting := os.Getenv("GRADBOOK_TIER")
	if debugged {
		setting = "yaegi"
	}
	if n, ok := map[string]int{"": usualPatience, "yaegi": neverHot, "fast": 0}[setting]; ok {
		return func() int { return n }, nil
	}
	digits, isRandom := strings.CutPrefix(setting, "random:")
	seed, err := strconv.ParseUint(digits, 10, 64)
	if !isRandom || err != nil {
		return nil, fmt.Errorf(`GRADBOOK_TIER is %q, but must be "yaegi", "fast", "random:SEED" or empty`, setting)
	}
	random := rand.New(rand.NewPCG(seed, 0))
	return func() int { return random.IntN(1 + random.IntN(12)) }, nil
}
