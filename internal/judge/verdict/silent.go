package verdict

import (
	"stormwatch/model"
	"stormwatch/model/observe"
)

// silentClients follows those that a tap saw lose a stream or be refused, and has not seen since. Among
// visitors, the fold presumes that a few of them closed their pages. A drill passes on no presumption.
type silentClients struct {
	// gone is true of each once the tap has given it up.
	gone map[sourceClient]bool
}

type sourceClient struct{ source, id string }

func (s *silentClients) note(source string, page *observe.ProbePage) {
	if s.gone == nil {
		s.gone = map[sourceClient]bool{}
	}
	for _, e := range page.Events {
		switch key := (sourceClient{source, e.Client}); {
		case e.Outcome == observe.Left, e.Outcome == observe.Accepted:
			delete(s.gone, key)
		case e.Kind == observe.EventEnd, e.Kind == observe.EventAttempt:
			s.gone[key] = false
		}
	}
	for _, report := range page.Clients {
		key := sourceClient{source, report.ID}
		if _, silent := s.gone[key]; silent {
			s.gone[key] = report.Transport == observe.Gone
		}
	}
}

// presumedLeft counts the silent clients that the tap gave up and the fold does not count as gone.
func (e *Evidence) presumedLeft() (n int) {
	for _, gone := range e.silent.gone {
		if gone {
			n++
		}
	}
	return max(0, n-e.last.Clients.Gone)
}

func (e *Evidence) presumption() string {
	if n := e.presumedLeft(); n > 0 {
		return model.CountOf(n, "client") + " fell silent, and may or may not have left"
	}
	return ""
}
