package accesslog

import (
	"os"
	"strings"
	"time"

	"stormwatch/model/observe"
)

const (
	// Every zone is a whole number of zoneStep from UTC.
	zoneStep = 900 * second
	day      = 24 * 3600 * second
)

func nearestZoneStep(span observe.Millis) observe.Millis {
	return observe.ToMillis(span.Duration().Round(zoneStep.Duration()))
}

// zone places the times of a format that names no zone.
type zone struct {
	location *time.Location
	// given is set when the user named the location, and guessed once a line was placed without that.
	given, guessed bool
	asWritten      bool
	// offsets are the location's a day before and a day after the step that was last asked about.
	step    observe.Millis
	offsets [2]observe.Millis
}

func localZone() zone {
	_, given := os.LookupEnv("TZ")
	return zone{location: time.Local, given: given}
}

// offset returns how far ahead of UTC a request's clock is. previous is the end of the line before it, or 0.
func (z *zone) offset(r *request, previous observe.Millis) observe.Millis {
	// Syslog or a container runtime may have stamped the line with a zone, as the request ended.
	var stamped observe.Millis
	if len(r.prefix) > len(time.DateTime) {
		stamped = stampIn(r.prefix)
	}
	if z.step != r.start/zoneStep {
		z.step, z.offsets = r.start/zoneStep, [2]observe.Millis{z.offsetAt(r.start - day), z.offsetAt(r.start + day)}
	}
	if offset := nearestZoneStep(r.end - stamped); stamped != 0 && max(offset, -offset) < day {
		return offset
	}
	z.guessed = z.guessed || !z.given
	before, after := z.offsets[0], z.offsets[1]
	switch {
	case before == after || z.offsetAt(r.start-after) != after:
		return before
	case z.offsetAt(r.start-before) != before:
		return after
	}
	// At the end of summer time an hour comes twice. Lines are in the order of their ends, which tells which.
	if previous > r.end-(before+after)/2 {
		return after
	}
	return before
}

// guess says in words how the times were placed.
func (z *zone) guess() string {
	if z.asWritten {
		return "are shown as it has them"
	}
	return "are taken to be in this machine's"
}

// leaveAsWritten keeps the times that nothing gives a zone for, since a guess would be shown as UTC.
func (z *zone) leaveAsWritten() {
	if !z.given {
		z.location, z.asWritten = time.UTC, true
	}
}

func (z *zone) offsetAt(at observe.Millis) observe.Millis {
	_, offset := timeOf(at).In(z.location).Zone()
	return observe.Millis(offset) * second
}

// stampIn returns the first time in a prefix that has a zone, or 0.
func stampIn(prefix string) observe.Millis {
	for word := range strings.FieldsSeq(prefix) {
		if word = withoutPriority(word); len(word) > 10 && word[10] == 'T' {
			if at, ok := isoTime(word); ok {
				return at
			}
		}
	}
	return 0
}

// isoTime reads RFC 3339, with or without the colon in its zone.
func isoTime(text string) (observe.Millis, bool) {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t, err = time.Parse("2006-01-02T15:04:05Z0700", text)
	}
	return unixOf(t), err == nil
}
