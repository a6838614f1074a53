package collectors

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"stormwatch/collectors/internal/discovery"
	"stormwatch/collectors/internal/source"
	"stormwatch/internal/testkit"
	"stormwatch/model/observe"
)

func TestClientStatus(t *testing.T) {
	pages := map[string]string{
		"/a": `{"flags": {"version": 1798216402000000001, "sum": "ab"}}`,
		"/b": "\ufeff" + `{"flags": {"version": "v2", "sum": 7}}`,
		"/c": `{"flags": {"version": null, "sum": "ab"}}`,
		"/d": `{"flags": {"version": 3}}`,
		"/e": `<html>`,
	}
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hung" {
			<-r.Context().Done()
		}
		_, _ = io.WriteString(w, pages[r.URL.Path])
	})
	c := Config{VersionPath: "flags.version", HashPath: "flags.sum", Interval: quick, ClientStatus: []string{server.URL + "/hung"}}
	for path := range pages {
		c.ClientStatus = append(c.ClientStatus, server.URL+path)
	}
	l := runAll(t, build(t, c))
	const want = "clients[/a=1798216402000000001 (ab) /b=v2 (7) /c? /d? /e? /hung?]"
	census := l.await(t, want, func(o observe.Observation) bool {
		return o.Census != nil && strings.ReplaceAll(censusInWords(o.Census), host(server), "") == want &&
			strings.Count(fmt.Sprint(o.Census), "not read yet") <= 1
	}).Census
	expectPart(t, census.Clients[2].Error, "--version-path")
	expectPart(t, census.Clients[3].Error, "--hash-path")
	expectPart(t, census.Clients[4].Error, "web page")
}

func TestClientStatusIsDownWhenNoClientAnswers(t *testing.T) {
	l := runAll(t, build(t, Config{ClientStatus: []string{testkit.FreeAddress(t)}, Interval: quick}))
	expectPart(t, l.await(t, "the failure", contactOf("client status", observe.ContactDown)).Contact.Error, "connection refused")
}

func TestAnOldStatusIsNotCurrent(t *testing.T) {
	p := statusPoller{Directory: &discovery.Directory{Schedule: source.ScheduleOf(time.Second)}}
	census, _ := p.census(map[string]status{
		"new": {asked: start2026.Add(-time.Second), version: "2"},
		"old": {asked: start2026.Add(-time.Minute), version: "2"},
	}, start2026)
	expect(t, censusInWords(census), "clients[new=2 old?]")
	expect(t, census.Clients[0].Age, 1000)
}

func TestClientsAreAskedAFewAtATime(t *testing.T) {
	var open, asked atomic.Int64
	full := make(chan struct{})
	server := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if open.Add(1) > statusRequests {
			t.Error("too many requests at once")
		}
		if asked.Add(1) == statusRequests {
			time.AfterFunc(5*quick, func() { close(full) }) // time for one too many to arrive
		}
		<-full
		open.Add(-1)
		_, _ = io.WriteString(w, `{"version": 1}`)
	})
	c := Config{Interval: 10 * quick}
	for i := range 3 * statusRequests {
		c.ClientStatus = append(c.ClientStatus, fmt.Sprintf("%s/%d", server.URL, i))
	}
	collectors := build(t, c)
	collectors[0].(*statusPoller).slotTime = time.Hour
	runAll(t, collectors).await(t, "every client", func(o observe.Observation) bool {
		return o.Census != nil && strings.Count(censusInWords(o.Census), "=1") == len(c.ClientStatus)
	})
}

func TestHungClientsHoldUpNoOther(t *testing.T) {
	var hung, answered atomic.Int64
	const hanging = 3 * statusRequests
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthy" {
			hung.Add(1)
			<-r.Context().Done()
		} else if hung.Load() == hanging {
			fmt.Fprintf(w, `{"version": %d}`, answered.Add(1))
		}
	})
	c := Config{Interval: quick, ClientStatus: []string{server.URL + "/healthy"}}
	for i := range hanging {
		c.ClientStatus = append(c.ClientStatus, fmt.Sprintf("%s/%d", server.URL, i))
	}
	collectors := build(t, c)
	collectors[0].(*statusPoller).Timeout = time.Hour
	runAll(t, collectors)
	testkit.Eventually(t, "answers while all the others hang", func() bool { return answered.Load() > 5 })
}
