package symbols

import (
	"strings"
)

// Holding returns the package that an unimported name.member means, given the path that the
// name alone does. Where one of the project's packages has taken a standard one's name, as
// nn/metrics has, the standard one still serves the members that only it has.
func Holding(path, member string) string {
	if !strings.HasPrefix(path, Module+"/") {
		return path
	}
	has := func(path string) bool {
		pkg, err := Import(path)
		return err == nil && pkg.Scope().Lookup(member) != nil
	}
	for rival, p := range packages {
		if p.Name == Name(path) && IsStandard(rival) && !has(path) && has(rival) {
			return rival
		}
	}
	return path
}
