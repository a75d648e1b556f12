package kernel

import (
	"fmt"
	"runtime"
	"unicode/utf8"

	"github.com/gradbook/gradbook/kernel/wire"
)

func (s *Server) kernelInfo(request) (object, error) {
	features := []string{}
	if s.debug.Debugger != nil {
		features = append(features, "debugger")
	}
	return object{
		"status": "ok", "protocol_version": wire.ProtocolVersion,
		"implementation": "gradbook", "implementation_version": s.version,
		"language_info": LanguageInfo(),
		"banner":        fmt.Sprintf("gradbook %s: tensors in Go (%s). Type %%help for help.", s.version, runtime.Version()),
		"help_links":    []object{{"text": "gradbook", "url": "https://github.com/gradbook/gradbook"}},
		"debugger":      s.debug.Debugger != nil, "supported_features": features,
	}, nil
}

func (s *Server) interruptRequest(request) (object, error) {
	s.Interrupt()
	return object{"status": "ok"}, nil
}

// shutdownRequest ends the process also for a restart: the client starts the next.
func (s *Server) shutdownRequest(r request) (object, error) {
	var q struct{ Restart bool }
	if err := r.parse(&q); err != nil {
		return nil, err
	}
	content := object{"status": "ok", "restart": q.Restart}
	s.publish("shutdown_reply", r.Message, content)
	s.stop()
	return content, nil
}

// cursor reads the code of a request, and its cursor as a byte offset. The
// protocol counts code points. VS Code counts UTF-16 units, which can pass the end.
func (r request) cursor() (code string, offset int, err error) {
	q := struct {
		Code   string
		Cursor int `json:"cursor_pos"`
	}{Cursor: len(r.Content)}
	if err := r.parse(&q); err != nil {
		return "", 0, err
	}
	for offset := range q.Code {
		if q.Cursor--; q.Cursor < 0 {
			return q.Code, offset, nil
		}
	}
	return q.Code, len(q.Code), nil
}

func codePoints(code string, offset int) int {
	return utf8.RuneCountInString(code[:min(max(offset, 0), len(code))])
}

func (s *Server) complete(r request) (object, error) {
	code, cursor, err := r.cursor()
	if err != nil {
		return nil, err
	}
	found := s.executor.Complete(code, cursor)
	if len(found.Items) == 0 {
		found.Start, found.End = cursor, cursor
	}
	start, end := codePoints(code, found.Start), codePoints(code, found.End)
	matches, details := []string{}, []object{}
	for _, item := range found.Items {
		matches = append(matches, item.Text)
		details = append(details, object{
			"start": start, "end": end, "text": item.Text, "type": item.Kind, "signature": item.Signature,
		})
	}
	return object{
		"status": "ok", "matches": matches, "cursor_start": start, "cursor_end": end,
		"metadata": object{"_jupyter_types_experimental": details},
	}, nil
}

func (s *Server) inspect(r request) (object, error) {
	code, cursor, err := r.cursor()
	if err != nil {
		return nil, err
	}
	help, found := s.executor.Inspect(code, cursor)
	content := BundleContent(help)
	content["status"], content["found"] = "ok", found
	return content, nil
}

func (s *Server) isComplete(r request) (object, error) {
	var q struct{ Code string }
	if err := r.parse(&q); err != nil {
		return nil, err
	}
	status, indent := s.executor.IsComplete(q.Code)
	if status == "incomplete" {
		return object{"status": status, "indent": indent}, nil
	}
	return object{"status": status}, nil
}

func (s *Server) commInfo(request) (object, error) {
	return object{"status": "ok", "comms": object{}}, nil
}

// commOpen closes the comm at once, which tells the client that its target is
// unknown.
func (s *Server) commOpen(r request) (object, error) {
	var q struct {
		ID string `json:"comm_id"`
	}
	if err := r.parse(&q); err != nil {
		return nil, err
	}
	s.publish("comm_close", r.Message, object{"comm_id": q.ID, "data": object{}})
	return nil, nil
}
