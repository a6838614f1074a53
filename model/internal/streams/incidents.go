package streams

import (
	"fmt"
	"slices"
	"strings"

	"stormwatch/model/internal/text"
	"stormwatch/model/internal/timeline"
)

// Incidents are kept for this long, which is longer than any storm takes to be noticed.
const incidentMemory = 10 * timeline.Minute

// incidentKind is something that happens to an instance, the most telling first.
type incidentKind int

const (
	restarted incidentKind = iota
	left
	wentDark
	emptied
	shedding
)

var incidentWords = [...]string{"restarted", "left", "went down", "lost streams", "began to shed"}

type incident struct {
	kind incidentKind
	name string
	at   timeline.Instant
}

// incidents are what happened to a layer's instances of late, in the order that it was learned.
type incidents []incident

func (list *incidents) add(kind incidentKind, name string, at timeline.Instant) {
	*list = append(*list, incident{kind, name, at})
}

func (list *incidents) expire(now timeline.Instant) {
	for len(*list) > 0 && now.Since((*list)[0].at) > incidentMemory {
		*list = (*list)[1:]
	}
}

// Cause says which instances restarted, left, went down or shed between two times, or nothing if none did.
func (l *Layer) Cause(from, to timeline.Instant) string {
	var parts []string
	told := map[string]bool{}
	for kind, words := range incidentWords {
		var names []string
		first := to
		for _, i := range l.incidents {
			if int(i.kind) == kind && i.at >= from && i.at <= to && !told[i.name] {
				told[i.name], names, first = true, append(names, i.name), min(first, i.at)
			}
		}
		if len(names) > 0 {
			parts = append(parts, fmt.Sprintf("%s %s at %s", few(names), words, first.Time().Format("15:04:05Z07:00")))
		}
	}
	return strings.Join(parts, ", ")
}

// few lists up to three names, or counts more.
func few(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %s", slices.MinFunc(names, text.CompareNames), text.CountOf(len(names)-1, "other"))
	}
	slices.SortFunc(names, text.CompareNames)
	if n := len(names) - 1; n > 0 {
		return strings.Join(names[:n], ", ") + " and " + names[n]
	}
	return names[0]
}

// count counts those of a kind since a time.
func (list incidents) count(kind incidentKind, since timeline.Instant) (n int) {
	for _, i := range list {
		if i.kind == kind && i.at >= since {
			n++
		}
	}
	return n
}
