package kernel

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/gradbook/gradbook/internal/show/output"
)

const (
	// historyBytes bounds the history. The oldest cells are forgotten first.
	historyBytes = 4 << 20
	// historySession numbers the one session that a kernel remembers.
	historySession = 1
)

// A history lists the cells that have run, oldest first.
type history struct {
	entries []entry
	size    int
}

type entry struct {
	line         int
	code, result string
}

func (e entry) size() int { return len(e.code) + len(e.result) + 64 }

func (h *history) add(line int, code string, result *output.Bundle) {
	e := entry{line: line, code: code}
	if result != nil {
		e.result = result.Data["text/plain"]
	}
	h.entries = append(h.entries, e)
	for h.size += e.size(); h.size > historyBytes; h.entries = h.entries[1:] {
		h.size -= h.entries[0].size()
		h.entries[0] = entry{}
	}
}

type historyQuery struct {
	Access         string `json:"hist_access_type"`
	Output, Unique bool
	Session        int
	Start          int
	Stop, N        *int
	Pattern        string
}

func (h *history) find(q historyQuery) ([]entry, error) {
	var keep func(entry) bool
	switch q.Access {
	case "tail":
		keep = func(entry) bool { return true }
	case "range":
		q.N = nil
		keep = func(e entry) bool {
			ours := q.Session == 0 || q.Session == historySession
			return ours && e.line >= q.Start && (q.Stop == nil || e.line < *q.Stop)
		}
	case "search":
		glob := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(q.Pattern))
		pattern, err := regexp.Compile("(?s)^" + glob + "$")
		if err != nil {
			return nil, err
		}
		keep = func(e entry) bool { return q.Pattern == "" || pattern.MatchString(e.code) }
	default:
		return nil, fmt.Errorf("the history access type %q is not tail, range or search", q.Access)
	}
	var found []entry
	seen := map[string]bool{}
	for _, e := range slices.Backward(h.entries) {
		if q.N != nil && len(found) >= *q.N {
			break
		}
		if keep(e) && !seen[e.code] {
			found = append(found, e)
			seen[e.code] = q.Unique
		}
	}
	slices.Reverse(found)
	return found, nil
}

func (s *Server) historyRequest(r request) (object, error) {
	var q historyQuery
	if err := r.parse(&q); err != nil {
		return nil, err
	}
	found, err := s.history.find(q)
	if err != nil {
		return nil, err
	}
	rows := [][]any{}
	for _, e := range found {
		var text any = e.code
		if q.Output {
			text = []string{e.code, e.result}
		}
		rows = append(rows, []any{historySession, e.line, text})
	}
	return object{"status": "ok", "history": rows}, nil
}
