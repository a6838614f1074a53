package promapi

import (
	"slices"
	"time"

	"stormwatch/collectors/internal/identity"
)

// handOverAfter is how late a view may be, in scrape intervals, before another takes its place.
const handOverAfter = 1.2

// server is a process that several targets are views of, as with a pair of Prometheus servers. One view is
// read at a time, under one name. The others stand by, and are not listed.
type server struct {
	views  []*target
	reader *target
}

func (t *target) view() identity.View {
	return identity.View{Address: t.labels.Get("instance"), Labels: t.labels, Trail: t.trail}
}

func (t *target) overlaps(u *target) bool {
	return !t.first.After(u.latest) && !u.first.After(t.latest)
}

// kind tells apart the things that one address can export. It is not known for a target that was always down.
func (t *target) kind() (kind string, known bool) {
	if t.preset != nil {
		return "server " + t.preset.Name, true
	}
	return "client", t.client
}

func (t *target) isViewOf(u *target) bool {
	a, knownA := t.kind()
	b, knownB := u.kind()
	return (a == b || !knownA || !knownB) && identity.Same(t.view(), u.view(), t.overlaps(u))
}

// group finds the targets that are views of one server. Only one that is not listed yet can become a view, since
// the streams of one that has been counted cannot be taken back.
func (ts *targets) group(since time.Time) {
	var newcomers []*target
	for _, t := range ts.all {
		if s := t.server; s != nil && s.reader != t && !t.isViewOf(s.reader) {
			t.leave()
		}
	}
	for _, t := range ts.all {
		if t.gone && t.server == nil && !t.latest.Before(since) {
			newcomers = append(newcomers, t)
		}
	}
	if len(newcomers) == 0 {
		return
	}
	byInstance, byStart := map[string][]*target{}, map[int64][]*target{}
	for _, t := range ts.all {
		byInstance[t.labels.Get("instance")] = append(byInstance[t.labels.Get("instance")], t)
		for _, started := range t.starts() {
			byStart[started] = append(byStart[started], t)
		}
	}
	for _, t := range newcomers {
		t.joinOneOf(byInstance[t.labels.Get("instance")])
	}
	for _, t := range newcomers {
		for _, started := range t.starts() {
			if len(byStart[started]) <= identity.CommonStart {
				t.joinOneOf(byStart[started])
			}
		}
	}
}

// starts returns the start times in its trail, in milliseconds.
func (t *target) starts() (all []int64) {
	for _, s := range t.trail {
		if !s.Started.IsZero() && !slices.Contains(all, s.Started.UnixMilli()) {
			all = append(all, s.Started.UnixMilli())
		}
	}
	return all
}

func (t *target) joinOneOf(others []*target) {
	for _, u := range others {
		if t.server != nil {
			return
		}
		if u == t || !t.isViewOf(u) {
			continue
		}
		if u.server == nil {
			u.server = &server{views: []*target{u}, reader: u}
		}
		if !slices.ContainsFunc(u.server.views, func(v *target) bool { return t.overlaps(v) && !t.isViewOf(v) }) {
			t.server, u.server.views = u.server, append(u.server.views, t)
		}
	}
}

// leave makes it a server of its own again.
func (t *target) leave() {
	s := t.server
	if s == nil {
		return
	}
	t.server, s.views = nil, slices.DeleteFunc(s.views, func(v *target) bool { return v == t })
	if s.reader == t {
		s.reader = s.views[0]
	}
	if len(s.views) == 1 {
		s.views[0].server = nil
	}
}

// speaksFor reports whether a scrape is the one to pass on for its server, and hands the server over to its
// view if need be. A failed scrape is not, while another view can still read the server.
func speaksFor(s scrape) bool {
	t, srv := s.of, s.of.server
	if srv == nil {
		return true
	}
	current := func(v *target) bool {
		return !v.last.IsZero() && !v.failing && s.at.Sub(v.last) <= time.Duration(handOverAfter*float64(v.every()))
	}
	switch old := srv.reader; {
	case s.failed() && slices.ContainsFunc(srv.views, func(v *target) bool { return v != t && current(v) }):
		return false
	case old == t:
	case !old.gone && (current(old) || !s.at.After(old.last)):
		return false
	default:
		srv.reader, t.listing, old.listing = t, old.listing, listing{gone: true}
	}
	return true
}
