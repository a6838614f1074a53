package accesslog

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/identity"
	"stormwatch/model/observe"
)

const (
	// Cohorts past this many are "other".
	maxCohorts = 200
	// Past this many classes, the Retry-After of a new one is dropped.
	maxClasses = 100_000
	// A time outside these years is a misread field.
	year2000, year2200 observe.Millis = 946_684_800_000, 7_258_118_400_000
)

// record is a request for a stream. All those of a past log are held at once, so it is small and has no pointer.
type record struct {
	client   identity.Hash
	start    observe.Millis
	duration uint32
	// class is an index into the parser's classes.
	class uint32
}

func (r record) end() observe.Millis { return r.start + observe.Millis(r.duration) }

// class is what many records have in common.
type class struct {
	// endpoint is nil if there was no room for it, and chosen set when --stream-path chose the request.
	endpoint        *endpoint
	chosen          bool
	answer          answer
	cohort          string
	outcome, ending observe.Outcome
	status          int
	retryAfter      observe.Millis

	abandoned, untimed, coarse, unended, lostSession bool
	// byAddress is set for a client without the id that was asked for, and nameless if it has no address either.
	byAddress, nameless, agentless bool
}

func (c *class) isStream() bool {
	return c.endpoint == nil || (c.chosen || c.endpoint.servesStreams()) && c.endpoint.mayBeStream(c.answer)
}

// parser turns lines into records, and counts what it meets.
type parser struct {
	paths  []streamPath
	id     identity.Source
	hasher identity.Hasher

	request request
	// order starts with the format of the latest line.
	order     []*formatCount
	endpoints endpoints
	cohorts   map[string]string
	classes   []*classCount
	classOf   map[class]uint32

	zone zone

	lines, unreadable int
	span
	// showsBreaks is set once the log has told of a stream that was broken off.
	showsBreaks bool
	// lacking lists what the latest JSON line that could not be read would need.
	lacking []string
	notices []observe.Notice
}

type formatCount struct {
	*format
	lines int
}

type classCount struct {
	class
	records int
}

func newParser(paths []streamPath, id identity.Source) *parser {
	p := &parser{paths: paths, id: id, hasher: identity.NewHasher(), cohorts: map[string]string{}, classOf: map[class]uint32{}, zone: localZone()}
	for _, f := range formats {
		p.order = append(p.order, &formatCount{format: f})
	}
	return p
}

// writer returns a writer for one file, which hands keep the record of each line that may be a stream's.
func (p *parser) writer(t *tally, keep func(record)) *lineWriter {
	return &lineWriter{take: func(line string) {
		if line = unwrap(strings.TrimSpace(line)); line == "" {
			return
		}
		r := &p.request
		readable := p.parse(line, t.latest-t.shift)
		if !readable && p.message(line, t.latest) {
			return
		}
		p.lines++
		if t.count(readable); !readable {
			p.unreadable, p.lacking = p.unreadable+1, lackingIn(line)
			return
		}
		p.order[0].lines++
		shift := t.shift
		if r.coarse && !r.brokenOff {
			shift += second - 1 // the end of its second, so that nothing is shown before it happened
		}
		r.start, r.end = r.start+shift, r.end+shift
		t.latest = r.end
		if p.add(r.end); t.dated != nil {
			t.dated(r.end)
		}
		if e, wanted := p.choose(r); wanted {
			keep(p.record(r, e))
		}
	}}
}

// parse fills in p.request. previous is the time of the line before, or 0.
func (p *parser) parse(line string, previous observe.Millis) bool {
	r := &p.request
	for i, f := range p.order {
		*r = request{lastDate: r.lastDate}
		if !f.parse(line, r) || r.start <= year2000 || r.end >= year2200 || r.end < r.start || r.end-r.start > maxDuration {
			continue
		}
		if r.zoneless {
			offset := p.zone.offset(r, previous)
			r.start, r.end = r.start-offset, r.end-offset
		}
		p.order[0], p.order[i] = f, p.order[0]
		return true
	}
	return false
}

// timeIn returns the time of the first whole line in a block that can be read, or 0.
func (p *parser) timeIn(block []byte) observe.Millis {
	for line := range bytes.Lines(block[bytes.IndexByte(block, '\n')+1:]) {
		if p.parse(unwrap(string(bytes.TrimSpace(line))), 0) {
			return p.request.end
		}
	}
	return 0
}

func (p *parser) choose(r *request) (e *endpoint, wanted bool) {
	if !r.mayAskForStream() {
		return nil, false
	}
	if len(p.paths) == 0 {
		e = p.endpoints.count(r)
		return e, e != nil
	}
	wanted = slices.ContainsFunc(p.paths, func(path streamPath) bool { return path.matches(r) })
	if wanted || len(p.classes) == 0 { // the others are counted to suggest a path, should nothing match
		e = p.endpoints.count(r)
	}
	return e, wanted
}

func (p *parser) record(r *request, e *endpoint) record {
	agent := r.agent
	if agent == "" {
		agent = r.header("User-Agent")
	}
	c := class{
		lostSession: r.lostSession(),
		endpoint:    e, chosen: len(p.paths) > 0, answer: answerOf(r), cohort: p.cohort(r.header(flagset.HeaderCohort), agent), outcome: r.outcome(), status: r.status,
		abandoned: r.abandoned, coarse: r.coarse, agentless: agent == "",
	}
	if p.showsBreaks = p.showsBreaks || r.brokenOff; p.showsBreaks && r.finished {
		r.ending = observe.Closed
	}
	switch {
	case c.outcome == observe.Accepted:
		c.ending, c.untimed, c.unended = cmp.Or(r.ending, observe.Ended), r.untimed, r.unended
	case c.abandoned:
		c.status = 0 // the proxy's own, which no client saw
	case len(p.classes) < maxClasses:
		if text := cmp.Or(r.retryAfter, r.added("Retry-After")); text != "" {
			c.retryAfter = observe.ToMillis(protocol.RetryAfter(http.Header{"Retry-After": {text}}, timeOf(r.end)).Round(time.Second))
		}
	}
	id := r.id(cmp.Or(p.id, defaultID))
	if id == "" {
		id, c.byAddress, c.nameless = r.address, p.id.Name != "", r.address == ""
	}

	index, known := p.classOf[c]
	if !known {
		index = uint32(len(p.classes))
		p.classOf[c], p.classes = index, append(p.classes, &classCount{class: c})
	}
	p.classes[index].records++
	return record{p.hasher.Sum(id), r.start, uint32(r.end - r.start), index}
}

func (p *parser) cohort(declared, agent string) string {
	name := identity.Cohort(declared, agent)
	kept, known := p.cohorts[name]
	switch {
	case known:
	case len(p.cohorts) >= maxCohorts:
		kept = "other"
	default:
		kept = strings.Clone(name)
		p.cohorts[kept] = kept
	}
	return kept
}

func timeOf(unix observe.Millis) time.Time { return time.UnixMilli(int64(unix)).UTC() }

func unixOf(t time.Time) observe.Millis { return observe.Millis(t.UnixMilli()) }
