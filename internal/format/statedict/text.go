package statedict

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text returns the value of a plain place as text from which Parse restores it
// exactly. A number or a string is itself, a slice is a JSON array, a map is a JSON
// array of pairs, and a Marshaler is base64.
func Text(v reflect.Value) (string, error) {
	switch v.Kind() {
	case reflect.Struct:
		b, err := v.Addr().Interface().(Marshaler).MarshalBinary()
		return base64.StdEncoding.EncodeToString(b), err
	case reflect.String:
		if s := v.String(); utf8.ValidString(s) && !strings.HasPrefix(s, "[") {
			return s, nil
		}
	}
	tree := toJSON(v)
	if v.Kind() == reflect.String {
		tree = toJSON(reflect.ValueOf([]byte(v.String())))
	}
	if s, ok := tree.(string); ok {
		return s, nil
	}
	b, err := json.Marshal(tree)
	return string(b), err
}

// toJSON spells as other JSON what JSON cannot hold: infinities and NaN as strings,
// and a string that is not UTF-8 as its bytes.
func toJSON(v reflect.Value) any {
	switch {
	case v.CanInt():
		return v.Int()
	case v.CanUint():
		return v.Uint()
	case v.CanFloat():
		text := strconv.FormatFloat(v.Float(), 'g', -1, v.Type().Bits())
		if math.IsInf(v.Float(), 0) || math.IsNaN(v.Float()) {
			return text
		}
		return json.Number(text)
	case v.Kind() == reflect.Bool:
		return v.Bool()
	case v.Kind() == reflect.String:
		if utf8.ValidString(v.String()) {
			return v.String()
		}
		return toJSON(reflect.ValueOf([]byte(v.String())))
	case v.Kind() != reflect.Array && v.IsNil():
		return nil
	}
	list := make([]any, 0, v.Len())
	if v.Kind() == reflect.Map {
		for _, e := range Entries(v) {
			list = append(list, []any{toJSON(e.Key), toJSON(e.Value)})
		}
		return list
	}
	for i := range v.Len() {
		list = append(list, toJSON(v.Index(i)))
	}
	return list
}

// Parse reads text as a value for the plain place p, and returns a function that
// stores it there and cannot fail. The function is nil if p has that value already.
func Parse(p *Place, text string) (store func(), err error) {
	if now, err := Text(p.Value); err == nil && now == text {
		return nil, nil
	}
	v := reflect.New(p.Value.Type()).Elem()
	var state []byte
	switch k := v.Kind(); {
	case k == reflect.Struct:
		if state, err = base64.StdEncoding.DecodeString(text); err == nil {
			err = v.Addr().Interface().(Marshaler).UnmarshalBinary(state)
		}
	case k == reflect.Slice || k == reflect.Array || k == reflect.Map || k == reflect.String && strings.HasPrefix(text, "["):
		var tree any
		d := json.NewDecoder(strings.NewReader(text))
		d.UseNumber()
		if err = d.Decode(&tree); err == nil {
			err = fromJSON(v, tree)
		}
	default:
		err = fromJSON(v, text)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%q is %.40q, which does not fit the type %v", p.Name(), text, v.Type())
	case !p.Settable():
		return nil, fmt.Errorf("%q cannot be set in a copy: pass a pointer to the value that holds it", p.Name())
	}
	return func() {
		if v.Kind() == reflect.Struct {
			// It may hold a lock, so it reads its state itself. That has worked once.
			_ = p.Value.Addr().Interface().(Marshaler).UnmarshalBinary(state)
		} else {
			p.Value.Set(v)
		}
		p.Store()
	}, nil
}

var errKind = errors.New("another kind of value")

func fromJSON(v reflect.Value, tree any) error {
	list, isList := tree.([]any)
	switch k := v.Kind(); {
	case tree == nil && (k == reflect.Slice || k == reflect.Map):
		return nil
	case !isList:
		return fromScalar(v, fmt.Sprint(tree))
	case k == reflect.String:
		var b []byte
		err := fromJSON(reflect.ValueOf(&b).Elem(), tree)
		v.SetString(string(b))
		return err
	case k == reflect.Map:
		return fromPairs(v, list)
	case k == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(list), len(list)))
	case k != reflect.Array || v.Len() != len(list):
		return errKind
	}
	for i, item := range list {
		if err := fromJSON(v.Index(i), item); err != nil {
			return err
		}
	}
	return nil
}

func fromPairs(m reflect.Value, list []any) error {
	m.Set(reflect.MakeMap(m.Type()))
	for _, item := range list {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			return errKind
		}
		key, value := reflect.New(m.Type().Key()).Elem(), reflect.New(m.Type().Elem()).Elem()
		if err := errors.Join(fromJSON(key, pair[0]), fromJSON(value, pair[1])); err != nil {
			return err
		}
		m.SetMapIndex(key, value)
	}
	return nil
}

func fromScalar(v reflect.Value, text string) error {
	switch {
	case v.CanInt():
		n, err := strconv.ParseInt(text, 10, v.Type().Bits())
		v.SetInt(n)
		return err
	case v.CanUint():
		n, err := strconv.ParseUint(text, 10, v.Type().Bits())
		v.SetUint(n)
		return err
	case v.CanFloat():
		x, err := strconv.ParseFloat(text, v.Type().Bits())
		v.SetFloat(x)
		return err
	case v.Kind() == reflect.Bool:
		b, err := strconv.ParseBool(text)
		v.SetBool(b)
		return err
	case v.Kind() == reflect.String:
		v.SetString(text)
		return nil
	}
	return errKind
}
