package model_test

import (
	"strings"
	"testing"
	"time"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// script feeds a fold by hand, a second at a time.
type script struct {
	*model.Fold
	t   *testing.T
	now time.Time
}

func newScript(t *testing.T) *script {
	t.Helper()
	return &script{model.NewFold(), t, sim.Start}
}

// observe applies what one successful read of a source found.
func (s *script) observe(source string, o observe.Observation) {
	o.At, o.Source = s.now, source
	s.Apply(o)
	s.contact(source, observe.ContactUp)
}

func (s *script) contact(source string, state observe.ContactState) {
	c := &observe.Contact{State: state, Every: 1000}
	if state == observe.ContactDown {
		c.Error = "connection refused"
	}
	s.Apply(observe.Observation{At: s.now, Source: source, Contact: c})
}

func (s *script) read(source string, r observe.Reading) {
	s.observe(source, observe.Observation{Reading: &r})
}

// census takes clients as "id=version" or "id=version/hash".
func (s *script) census(clients ...string) {
	c := &observe.Census{}
	for _, text := range clients {
		id, state, _ := strings.Cut(text, "=")
		version, hash, _ := strings.Cut(state, "/")
		c.Clients = append(c.Clients, observe.Holding{ID: id, Version: version, Hash: hash})
	}
	s.observe("apps", observe.Observation{Census: c})
}

// tick returns the snapshot at this second, and moves on to the next.
func (s *script) tick() *view.Snapshot {
	s.Apply(observe.Observation{At: s.now, Tick: true})
	s.now = s.now.Add(time.Second)
	return s.Snapshot()
}

// hold repeats a reading for some seconds.
func (s *script) hold(seconds int, r observe.Reading) *view.Snapshot {
	for range seconds {
		s.read("a", r)
		s.tick()
	}
	return s.Snapshot()
}

func server(active int64, accepted, shed float64) observe.Reading {
	return observe.Reading{Active: &active, Accepted: observe.Counters{"accepted": accepted}, Shed: observe.Counters{"shed": shed}}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func known[T comparable](t *testing.T, what string, got *T, want T) {
	t.Helper()
	if got == nil {
		t.Errorf("%s is unknown, want %v", what, want)
		return
	}
	equal(t, what, *got, want)
}

func unknown[T any](t *testing.T, what string, got *T) {
	t.Helper()
	if got != nil {
		t.Errorf("%s = %v, want unknown", what, *got)
	}
}

func sum(bins []int) (total int) {
	for _, n := range bins {
		total += n
	}
	return total
}
