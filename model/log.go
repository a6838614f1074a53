package model

import (
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// readLog hands on a page, if it is an access log's, and puts the proxy's own messages in the event log.
func (f *Fold) readLog(at timeline.Instant, page *observe.ProbePage) {
	if page.Kind != observe.ProbeLog {
		return
	}
	f.log.Page(page)
	f.storms.Logged(at, f.log.Estimate())
	for _, notice := range page.Notices {
		kind := view.LogInfo
		if notice.Trouble {
			kind = view.LogWarning
		}
		f.run.Note(at.Add(notice.At-page.Now), kind, "%s", notice.Text)
	}
}
