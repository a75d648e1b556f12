package tokenizer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// A template is a post-processor's layout of one text or of two.
type template []slot

// A slot holds special tokens, or text "A" or "B".
type slot struct {
	ids    []int
	text   string
	typeID int
}

type templatePart struct {
	SpecialToken, Sequence *struct {
		ID     string
		TypeID int `json:"type_id"`
	}
}

func (t template) fill(a, b []int) (ids, types []int) {
	ids = []int{}
	for _, s := range t {
		switch s.text {
		case "A":
			s.ids = a
		case "B":
			s.ids = b
		}
		ids, types = append(ids, s.ids...), append(types, slices.Repeat([]int{s.typeID}, len(s.ids))...)
	}
	return ids, types
}

func newTemplates(s *stage, depth int) (single, pair template, err error) {
	a, b := slot{text: "A"}, slot{text: "B", typeID: 1}
	single, pair = template{a}, template{a, b}
	if s == nil {
		return single, pair, nil
	}
	switch s.Type {
	case "ByteLevel": // it changes only offsets
		return single, pair, nil
	case "Sequence":
		found := false
		_, err = sequence(s.Processors, depth, func(s *stage, depth int) (_ any, err error) {
			if s != nil && s.Type != "ByteLevel" {
				if found {
					return nil, errors.New("a Sequence of several post-processors that add tokens is not supported")
				}
				found = true
				single, pair, err = newTemplates(s, depth)
			}
			return nil, err
		})
		return single, pair, err
	case "TemplateProcessing":
		if single, err = s.template(s.Single); err == nil {
			pair, err = s.template(s.Pair)
		}
		return single, pair, err
	case "BertProcessing", "RobertaProcessing":
		cls, sep := slot{ids: []int{0}}, slot{ids: []int{0}}
		if json.Unmarshal(s.Cls[1], &cls.ids[0]) != nil || json.Unmarshal(s.Sep[1], &sep.ids[0]) != nil {
			return nil, nil, fmt.Errorf("%s lacks the ids of cls and sep", s.Type)
		}
		if s.Type == "BertProcessing" {
			return template{cls, a, sep}, template{cls, a, sep, b, {ids: sep.ids, typeID: 1}}, nil
		}
		return template{cls, a, sep}, template{cls, a, sep, sep, {text: "B"}, sep}, nil
	}
	return nil, nil, unsupported("post-processor", s.Type)
}

func (s *stage) template(parts []templatePart) (t template, err error) {
	for _, p := range parts {
		switch {
		case p.Sequence != nil && (p.Sequence.ID == "A" || p.Sequence.ID == "B"):
			t = append(t, slot{text: p.Sequence.ID, typeID: p.Sequence.TypeID})
		case p.SpecialToken != nil && s.SpecialTokens[p.SpecialToken.ID].IDs != nil:
			t = append(t, slot{ids: s.SpecialTokens[p.SpecialToken.ID].IDs, typeID: p.SpecialToken.TypeID})
		default:
			return nil, errors.New("a part of the post-processor's template is neither a text nor one of its special tokens")
		}
	}
	return t, nil
}
