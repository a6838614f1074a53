package sockets

import (
	"fmt"
	"math"
	"testing"
	"time"

	"stormwatch/model/observe"
)

func inWords(r *observe.Reading) string {
	words := fmt.Sprintf("active=%d pending=%d accepted=%g shed=%g attempts=%g abandoned=%g", *r.Active, *r.Pending,
		r.Accepted["sockets"], r.Shed["drops"], r.Attempts["sockets"]+r.Attempts["drops"], r.Abandoned["sockets"])
	if !r.Started.IsZero() {
		words += fmt.Sprint(" started=", r.Started.Unix())
	}
	return words
}

func streams(ids ...cookie) (all []connection) {
	for _, id := range ids {
		all = append(all, connection{id: id, accepted: true})
	}
	return all
}

func TestTally(t *testing.T) {
	type step struct {
		table
		want string
	}
	one, other, both := []listener{{id: 100}}, []listener{{id: 200}}, []listener{{id: 100}, {id: 200}}
	first := step{table{one, streams(1, 2)}, "active=2 pending=0 accepted=2 shed=0 attempts=2 abandoned=0"}
	for name, steps := range map[string][]step{
		"clients that are replaced are arrivals, though the count stays": {first,
			{table{one, streams(3, 4)}, "active=2 pending=0 accepted=4 shed=0 attempts=4 abandoned=0"}},
		"a socket that one table misses or repeats is counted once": {first,
			{table{one, streams(1, 1)}, "active=1 pending=0 accepted=2 shed=0 attempts=2 abandoned=0"}, first},
		"a queued client is one attempt, whether it is accepted or leaves": {first,
			{table{[]listener{{id: 100, queued: 2}}, append(streams(1, 2), connection{id: 3}, connection{id: 4})},
				"active=2 pending=2 accepted=2 shed=0 attempts=4 abandoned=0"},
			{table{[]listener{{id: 100, queued: 1}}, append(streams(1, 2, 3), connection{id: 4, hungUp: true})},
				"active=3 pending=1 accepted=3 shed=0 attempts=4 abandoned=1"}},
		"a stream that its client has closed is over": {first,
			{table{one, append(streams(1), connection{id: 2, accepted: true, hungUp: true})}, "active=1 pending=0 accepted=2 shed=0 attempts=2 abandoned=0"}},
		"a new listener is a restart": {first,
			{table{other, streams(3)}, "active=1 pending=0 accepted=1 shed=0 attempts=1 abandoned=0 started=1"}},
		"and so is one that follows a time with none": {first,
			{table{}, "active=0 pending=0 accepted=2 shed=0 attempts=2 abandoned=0"},
			{table{other, nil}, "active=0 pending=0 accepted=0 shed=0 attempts=0 abandoned=0 started=2"}},
		"a reload that keeps its streams is none": {first, {table{other, streams(1, 2)}, first.want}},
		"nor is a worker that comes or goes": {first,
			{table{both, nil}, "active=0 pending=0 accepted=2 shed=0 attempts=2 abandoned=0"},
			{table{other, nil}, "active=0 pending=0 accepted=2 shed=0 attempts=2 abandoned=0"}},
		"drops outlast their listener, and the wrap of its count": {
			{table{[]listener{{id: 100, drops: 3}, {id: 200, drops: math.MaxUint32}}, nil},
				"active=0 pending=0 accepted=0 shed=4.294967298e+09 attempts=4.294967298e+09 abandoned=0"},
			{table{[]listener{{id: 200, drops: 0}}, nil}, "active=0 pending=0 accepted=0 shed=4.294967299e+09 attempts=4.294967299e+09 abandoned=0"}},
	} {
		t.Run(name, func(t *testing.T) {
			var counts tally
			for i, s := range steps {
				if got := inWords(counts.take(s.table, time.Unix(int64(i), 0))); got != s.want {
					t.Errorf("read %d:\n got %s\nwant %s", i, got, s.want)
				}
			}
		})
	}
}
