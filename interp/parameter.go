package interp

import (
	"encoding/csv"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gradbook/gradbook/interp/rt"
)

// Assignment returns a statement that sets a variable of the latest cell. The value
// is parsed and written out again, so none of its text becomes code.
func (s *Session) Assignment(name, value string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.notebook.Lookup(name)
	if !s.latest[name] || d == nil {
		if d != nil && !d.IsVariable() {
			return "", fmt.Errorf("%s is not a variable: declare a parameter with := or var", name)
		}
		return "", fmt.Errorf("there is no parameter %s; the parameters are: %s", name, strings.Join(slices.Sorted(maps.Keys(s.latest)), ", "))
	}
	t := s.variables[d].Type
	code, err := literal(t, value)
	if t.Kind == reflect.Slice {
		code, err = list(t.Elem, value)
		code = fmt.Sprintf("append(%s[:0:0]%s)", name, code)
	}
	if err != nil {
		if number, ok := errors.AsType[*strconv.NumError](err); ok {
			err = number.Err
		}
		return "", fmt.Errorf("%s has type %s, and cannot be set to %q: %w", name, d.TypeText(), value, err)
	}
	return name + " = " + code, nil
}

// list returns each of some values, with a comma before it. They are separated by
// commas, and may stand in brackets.
func list(t *rt.Type, value string) (code string, err error) {
	if value = strings.TrimSpace(value); strings.HasPrefix(value, "[") && strings.HasSuffix(value, "]") {
		value = value[1 : len(value)-1]
	}
	r := csv.NewReader(strings.NewReader(value))
	r.TrimLeadingSpace = true
	rows, err := r.ReadAll()
	if err != nil {
		return "", err
	}
	for _, field := range slices.Concat(rows...) {
		element, err := literal(t, strings.TrimSpace(field))
		if err != nil {
			return "", err
		}
		code += ", " + element
	}
	return code, nil
}

func literal(t *rt.Type, value string) (string, error) {
	switch zero := reflect.Zero(t.Static()); {
	case t.Compiled == reflect.TypeFor[time.Duration]():
		d, err := time.ParseDuration(value)
		return fmt.Sprint(int64(d)), err
	case t.Kind == reflect.String:
		return strconv.Quote(value), nil
	case t.Kind == reflect.Bool:
		b, err := strconv.ParseBool(value)
		return fmt.Sprint(b), err
	case zero.CanInt():
		n, err := strconv.ParseInt(value, base(value), zero.Type().Bits())
		return fmt.Sprint(n), err
	case zero.CanUint():
		n, err := strconv.ParseUint(value, base(value), zero.Type().Bits())
		return fmt.Sprint(n), err
	case zero.CanFloat():
		f, err := strconv.ParseFloat(value, zero.Type().Bits())
		if err == nil && (math.IsNaN(f) || math.IsInf(f, 0)) {
			err = errors.New("the value is not finite")
		}
		return strconv.FormatFloat(f, 'g', -1, zero.Type().Bits()), err
	}
	return "", errors.New("a parameter is a number, a string, a bool, a duration or a slice of these")
}

// base accepts Go's 1_000 and 0xff, and reads 010 as ten.
func base(value string) int {
	if strings.ContainsAny(value, "_xXoObB") {
		return 0
	}
	return 10
}
