package scrape

import (
	"context"
	"net/http/httptrace"
	"net/netip"
	"slices"
	"sync"

	"stormwatch/collectors/internal/identity"
	"stormwatch/collectors/internal/series"
)

// aliases finds the URLs that are names of one server. The first to answer is counted, and the others are not.
type aliases struct {
	mu sync.Mutex
	// counted has the pages that are counted, under their address and under their start time.
	counted map[clue][]*alias
}

// clue is something that two names of one server may share.
type clue struct {
	path, address string
	started       int64
}

// alias is one page. Its fields are guarded by the mutex of [aliases].
type alias struct {
	name  string
	view  identity.View
	clues []clue
	// of is the page that is counted in its place.
	of     *alias
	closed bool
}

// sight takes a read of a page, and returns the name of the page that is counted in its place, if there is one.
func (all *aliases) sight(a *alias, path string, now identity.View) string {
	all.mu.Lock()
	defer all.mu.Unlock()
	now.Trail = append(a.view.Trail.Recent(), now.Trail...)
	a.view = now
	if a.clues != nil { // streams that have been counted cannot be taken back
		return ""
	}
	same := func(other *alias) bool {
		return other != nil && !other.closed && identity.Same(a.view, other.view, true)
	}
	if same(a.of) {
		return a.of.name
	}
	clues := []clue{{path: path, address: now.Address}}
	if started := now.Trail[len(now.Trail)-1].Started; !started.IsZero() {
		clues = append(clues, clue{path: path, started: started.UnixMilli()})
	}
	for _, c := range clues {
		if i := slices.IndexFunc(all.counted[c], same); i >= 0 {
			a.of = all.counted[c][i]
			return a.of.name
		}
	}
	a.of, a.clues = nil, clues
	for _, c := range clues {
		if len(all.counted[c]) < identity.CommonStart {
			all.counted[c] = append(all.counted[c], a)
		}
	}
	return ""
}

func (all *aliases) close(a *alias) {
	all.mu.Lock()
	defer all.mu.Unlock()
	a.closed = true
	for _, c := range a.clues {
		if all.counted[c] = slices.DeleteFunc(all.counted[c], func(each *alias) bool { return each == a }); len(all.counted[c]) == 0 {
			delete(all.counted, c)
		}
	}
}

// Close lets another name of the server take this one's place.
func (s *Scraper) Close() error {
	s.aliases.close(&s.alias)
	return nil
}

// tracePeer notes the address that a request is sent to.
func (s *Scraper) tracePeer(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) { s.peer = c.Conn.RemoteAddr().String() }})
}

// countedAs returns the name of another page that has the same server, and is counted in this one's place.
func (s *Scraper) countedAs() string {
	if s.seen.At.IsZero() {
		return ""
	}
	url := s.endpoint.URL
	v := identity.View{Address: url.Host, Labels: s.Labels(), Trail: identity.Trail{s.seen}}
	if _, err := netip.ParseAddr(url.Hostname()); err != nil && s.peer != "" {
		// Behind an ingress or a proxy, many servers have one address, and only the name tells them apart.
		v.Address, v.Labels = s.peer, series.SortLabels(append(slices.Clone(v.Labels), series.Label{Name: "__host__", Value: url.Host}))
	}
	return s.aliases.sight(&s.alias, url.RequestURI(), v)
}
