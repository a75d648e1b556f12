package kernel

import (
	"context"
	"encoding/json"
	"strings"
	"time"
)

// Run All sends its cells one by one, and the first can fail before the last has
// arrived. A failure therefore waits until no cell has come for burstGap, but no
// longer than burstTime.
const (
	burstGap  = 50 * time.Millisecond
	burstTime = time.Second
)

type executeRequest struct {
	Code            string            `json:"code"`
	Silent          bool              `json:"silent"`
	StoreHistory    bool              `json:"store_history"`
	UserExpressions map[string]string `json:"user_expressions"`
	AllowStdin      bool              `json:"allow_stdin"`
	StopOnError     bool              `json:"stop_on_error"`
}

func (s *Server) execute(r request) (object, error) {
	q := executeRequest{StoreHistory: true, StopOnError: true}
	if err := r.parse(&q); err != nil {
		return nil, err
	}
	if r.arrival <= s.abortThrough {
		return object{"status": "aborted", "execution_count": s.count}, nil
	}
	cell := Cell{Code: q.Code, ID: cellID(r)}
	stored := q.StoreHistory && !q.Silent
	if stored {
		s.count++
		cell.Number = s.count
	}

	if !q.Silent {
		s.publish("execute_input", r.Message, object{"code": q.Code, "execution_count": s.count})
	}
	out := s.newSink(r.ctx, r.Message, q.Silent, q.AllowStdin)
	var outcome Outcome
	if strings.TrimSpace(q.Code) != "" {
		outcome = s.executor.Execute(r.ctx, cell, out)
	}
	out.finish()
	defer s.budget.refill() // the server's count starts afresh at idle
	if stored {
		s.history.add(s.count, q.Code, outcome.Result)
	}

	if outcome.Failure != nil {
		content := ErrorContent(outcome.Failure)
		if !q.Silent {
			if q.StopOnError {
				s.abortQueued()
			}
			s.publish("error", r.Message, content)
		}
		content["status"], content["execution_count"] = "error", s.count
		return content, nil
	}
	if outcome.Result != nil && !q.Silent {
		content := BundleContent(*outcome.Result)
		content["execution_count"] = s.count
		s.publish("execute_result", r.Message, content)
	}
	return object{
		"status": "ok", "execution_count": s.count, "payload": []any{},
		"user_expressions": s.evaluate(r.ctx, q.UserExpressions),
	}, nil
}

// cellID returns the id that JupyterLab and VS Code give the cell, if any.
func cellID(r request) string {
	var metadata struct {
		CellID string `json:"cellId"`
	}
	if json.Unmarshal(r.Metadata, &metadata) != nil {
		return ""
	}
	return metadata.CellID
}

// abortQueued marks the cells that were sent before the client could know of a
// failure, so that they are answered without running.
func (s *Server) abortQueued() {
	for start := time.Now(); time.Since(start) < burstTime; {
		wait := burstGap - time.Since(*s.lastArrival.Load())
		if wait <= 0 {
			break
		}
		time.Sleep(wait)
	}
	s.abortThrough = s.arrivals.Load()
}

// evaluate runs the user expressions of a request.
func (s *Server) evaluate(ctx context.Context, expressions map[string]string) object {
	results := object{}
	for name, code := range expressions {
		outcome := s.executor.Execute(ctx, Cell{Code: code}, s.newSink(ctx, nil, true, false))
		result := object{"data": object{}, "metadata": object{}}
		status := "ok"
		if outcome.Failure != nil {
			result, status = ErrorContent(outcome.Failure), "error"
		} else if outcome.Result != nil {
			result = BundleContent(*outcome.Result)
		}
		result["status"] = status
		results[name] = result
	}
	return results
}
