package suggest

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

var (
	rehearsalWords = strings.Fields("staging stage stg test testing dev development qa canary preview sandbox preprod")
	// proxyWords are in the job, the name or the labels of a proxy's gauge.
	proxyWords = strings.Fields("proxy edge lb ingress gateway haproxy nginx envoy traefik caddy backend frontend upstream entrypoint")
)

// shareEvidence lets what one job shows of a gauge hold for the others. A calm job may show nothing by itself.
func shareEvidence(all []Candidate) {
	slices.SortStableFunc(all, func(a, b Candidate) int { return cmp.Compare(b.score, a.score) })
	best := map[string]*Candidate{}
	for i, c := range all {
		b := cmp.Or(best[c.Active.String()], &all[i])
		if best[c.Active.String()] = b; b.Accepted == nil {
			b.Accepted = c.Accepted
		}
		if b.Shed == nil {
			b.Shed = c.Shed
		}
	}
	for i := range all {
		c, b := &all[i], best[all[i].Active.String()]
		c.score, c.Accepted, c.Shed = b.score, b.Accepted, b.Shed
	}
}

// Order sorts candidates, the best first. Of the jobs that have the same gauge, production and the largest lead,
// and each of the others stands a little further back, so that one common gauge does not fill the list.
func Order(all []Candidate) []Candidate {
	rehearsal := func(c Candidate) float64 { return points(parseName(c.Job).has(rehearsalWords), 1) }
	slices.SortStableFunc(all, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(rehearsal(a), rehearsal(b)), cmp.Compare(highest(b.History), highest(a.History)))
	})
	ahead := map[string]float64{}
	for i, c := range all {
		all[i].standing = c.score - ahead[c.Active.String()] - namedPoints*rehearsal(c)
		ahead[c.Active.String()]++
	}
	byStanding := func(a, b Candidate) int { return cmp.Compare(b.standing, a.standing) }
	slices.SortStableFunc(all, byStanding)

	// A proxy also counts other requests, and those that await an answer, so the servers behind it go first.
	for _, front := range all {
		behind := slices.IndexFunc(all, func(c Candidate) bool {
			return front.proxy && !c.proxy && c.Job != front.Job && agree(c.History, front.History)
		})
		if behind >= 0 {
			all[behind].standing = max(all[behind].standing, front.standing+0.1)
		}
	}
	slices.SortStableFunc(all, byStanding)
	return all
}

// agree reports whether two totals have often been about the same.
func agree(a, b []float64) bool {
	same, compared := 0, 0
	for i := range a {
		if larger := max(a[i], b[i]); larger >= fewStreams {
			compared++
			same += int(points(math.Abs(a[i]-b[i]) <= larger/10, 1))
		}
	}
	return same > 0 && same >= compared/5
}
