package recording

import (
	"bytes"
	"encoding/json"

	fastjson "github.com/segmentio/encoding/json"

	"stormwatch/model/observe"
)

// entry is any line of a recording.
type entry struct {
	observe.Observation
	trailer
	Format string      `json:"format"`
	Steps  stepChanges `json:"steps"`
}

// decoder turns lines into entries.
type decoder struct {
	// reuse is set when the lists of a large page may be overwritten by the next.
	reuse   bool
	clients []observe.ClientReport
	events  []observe.ClientEvent
}

// emptied returns a list with room for n, since growing one of a large page takes longer than decoding it.
func emptied[T any](list []T, n int, reuse bool) []T {
	if !reuse {
		return make([]T, 0, n)
	}
	if cap(list) < n {
		return make([]T, 0, withHeadroom(n))
	}
	clear(list[:cap(list)]) // the decoder leaves alone the fields that a line does not have
	return list
}

// withHeadroom sizes a buffer that is used again. Each slightly larger page would otherwise leave a hole of
// its size in the heap.
func withHeadroom(n int) int { return n + n/4 }

func (d *decoder) decode(line []byte) (e entry, err error) {
	if len(line) > maxHeader && bytes.Contains(line[:256], []byte(`,"probe":{"kind":`)) {
		d.clients = emptied(d.clients, bytes.Count(line, []byte(`{"id":`)), d.reuse)
		d.events = emptied(d.events, bytes.Count(line, []byte(`{"kind":`)), d.reuse)
		e.Probe = &observe.ProbePage{Clients: d.clients, Events: d.events}
	}
	if fastjson.Unmarshal(line, &e) == nil {
		return e, nil
	}
	// The standard decoder takes several times as long, but its errors do not quote the line, and tell one that was cut.
	e = entry{}
	err = json.Unmarshal(line, &e)
	return e, err
}
