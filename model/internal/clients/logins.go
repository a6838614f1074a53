package clients

import (
	"slices"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const loginWindow = 2 * timeline.Second

// logins counts the fleets' requests for tokens.
type logins struct {
	total, failed int64
	// recent holds the totals at the ticks of the window, and at the last one before it.
	recent []loginCount
}

type loginCount struct {
	at            timeline.Instant
	total, failed int64
}

func (l *logins) add(e *observe.ClientEvent) {
	if l.total++; e.Outcome != observe.Accepted {
		l.failed++
	}
}

func (l *logins) tick(now timeline.Instant) {
	l.recent = append(l.recent, loginCount{now, l.total, l.failed})
	if len(l.recent) > 1 && now.Since(l.recent[1].at) >= loginWindow {
		first := slices.IndexFunc(l.recent, func(c loginCount) bool { return now.Since(c.at) < loginWindow })
		l.recent = slices.Delete(l.recent, 0, first-1)
	}
}

func (l *logins) describe(now timeline.Instant) *view.Logins {
	if l.total == 0 || len(l.recent) == 0 {
		return nil
	}
	from := l.recent[0]
	seconds := max(now.Since(from.at), timeline.Second).Duration().Seconds()
	return &view.Logins{
		Total: l.total, Failed: l.failed,
		PerSecond: *text.RoundRate(float64(l.total-from.total) / seconds), FailedPerSecond: *text.RoundRate(float64(l.failed-from.failed) / seconds),
	}
}
