package sse

import (
	"errors"
	"math/big"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"stormwatch/internal/protocol/spool"
	"stormwatch/internal/testkit"

	"pgregory.net/rapid"
)

// reading is all that a parser makes of a stream. An event is written type|id|data.
type reading struct {
	events []string
	lastID string
	retry  time.Duration
}

func readInPieces(stream string, size func() int) (reading, error) {
	var p Parser
	var got reading
	for stream != "" {
		n := min(size(), len(stream))
		err := p.Feed([]byte(stream[:n]), func(e Event) { got.events = append(got.events, e.Type+"|"+e.ID+"|"+string(e.Data)) })
		if err != nil {
			return got, err
		}
		stream = stream[n:]
	}
	got.lastID, _ = p.LastID()
	got.retry, _ = p.Retry()
	return got, nil
}

func every(n int) func() int { return func() int { return n } }

var lineBreak, digits = regexp.MustCompile("\r\n|\n|\r"), regexp.MustCompile(`^[0-9]+$`)

// readWhole follows the standard's steps on a complete stream, with no care for cost.
func readWhole(stream string) reading {
	var got reading
	var data, eventType, id string
	lines := lineBreak.Split(strings.TrimPrefix(stream, byteOrderMark), -1)
	for _, line := range lines[:len(lines)-1] {
		name, value, _ := strings.Cut(line, ":")
		value = strings.TrimPrefix(value, " ")
		switch {
		case line == "":
			if got.lastID = id; data != "" {
				got.events = append(got.events, eventType+"|"+id+"|"+strings.TrimSuffix(data, "\n"))
			}
			data, eventType = "", ""
		case name == "data":
			data += value + "\n"
		case name == "event":
			eventType = value
		case name == "id" && !strings.Contains(value, "\x00"):
			id = value
		case name == "retry" && digits.MatchString(value):
			got.retry = (1<<32 - 1) * time.Millisecond
			if ms, _ := new(big.Int).SetString(value, 10); ms.BitLen() <= 32 {
				got.retry = time.Duration(ms.Int64()) * time.Millisecond
			}
		}
	}
	return got
}

var examples = map[string]reading{
	"data: a\ndata: b\n\n":                          {events: []string{"||a\nb"}},
	"data:a\r\n\r\ndata:  b\r\rdata\n\n":            {events: []string{"||a", "|| b", "||"}},
	"data\ndata\n\ndata: cut short\n":               {events: []string{"||\n"}},
	byteOrderMark + "data: a\n\n":                   {events: []string{"||a"}},
	byteOrderMark + byteOrderMark + "data: a\n\n":   {},
	"\xef\xbbdata: a\n\ndata: b\n\n":                {events: []string{"||b"}},
	"id: 1\nevent: delta\ndata: a\n\ndata: b\n\n":   {events: []string{"delta|1|a", "|1|b"}, lastID: "1"},
	"id: 1\n\nid: 2\ndata: cut short":               {lastID: "1"},
	"id: 1\n\nid\ndata: a\n\n":                      {events: []string{"||a"}},
	"id: 1\n\nid: 2\x00\n\n":                        {lastID: "1"},
	"event: ping\n\ndata: a\n\n":                    {events: []string{"||a"}},
	"Data: a\ndata : b\nevents: c\n: data: d\n\n":   {},
	"retry: 1500\nretry: 2s\nretry: -1\nretry:\n":   {retry: 1500 * time.Millisecond},
	"retry: 99999999999999999999999\n":              {retry: (1<<32 - 1) * time.Millisecond},
	":\nid: urn:uuid:01\ndata: v2\n\n:\n":           {events: []string{"|urn:uuid:01|v2"}, lastID: "urn:uuid:01"},
	": hi\n\nid: 1798216391:0\ndata: {\"v\":1}\n\n": {events: []string{`|1798216391:0|{"v":1}`}, lastID: "1798216391:0"},
}

func TestParserReadsExamplesAtEverySplit(t *testing.T) {
	for stream, want := range examples {
		for size := 1; size <= len(stream); size++ {
			if got, err := readInPieces(stream, every(size)); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%q in pieces of %d: got %#v, %v; want %#v", stream, size, got, err, want)
			}
		}
	}
}

func TestParserAgreesWithTheStandardHoweverSplit(t *testing.T) {
	token := rapid.SampledFrom([]string{
		"data", "id", "event", "retry", "data: ", "id:", "retry: ", ":", " ", "\n", "\n", "\n\n", "\r", "\r\n",
		"7", "x", "\x00", byteOrderMark, "\xef", strings.Repeat("é", 600),
	})
	testkit.Property(t, func(t *rapid.T) {
		stream := strings.Join(rapid.SliceOfN(token, 0, 60).Draw(t, "tokens"), "")
		got, err := readInPieces(stream, func() int { return rapid.IntRange(1, 3000).Draw(t, "size") })
		if want := readWhole(stream); !errors.Is(err, ErrLineTooLong) && !reflect.DeepEqual(got, want) {
			t.Fatalf("%q: got %#v, %v; want %#v", stream, got, err, want)
		}
	})
}

func FuzzParser(f *testing.F) {
	for stream := range examples {
		f.Add(stream, uint8(2))
	}
	f.Fuzz(func(t *testing.T, stream string, size uint8) {
		got, err := readInPieces(stream, every(int(size)+1))
		if want := readWhole(stream); (err == nil || len(stream) <= maxValue) && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, %v; want %#v", got, err, want)
		}
	})
}

func TestParserLimits(t *testing.T) {
	full := strings.Repeat("x", spool.MaxMessage)
	for name, c := range map[string]struct {
		stream string
		want   error
	}{
		"data at the limit":   {"data: " + full + "\n\n", nil},
		"data past it":        {"data: x" + full, spool.ErrTooLarge},
		"empty lines past it": {"data: " + full + "\ndata\n\n", spool.ErrTooLarge},
		"a long id":           {"id: " + full[:maxValue+1], ErrLineTooLong},
		"a long comment":      {": x" + full + "\ndata: " + full + "\n\n", nil},
	} {
		got, err := readInPieces(c.stream, every(1<<16))
		if !errors.Is(err, c.want) || (len(got.events) == 1) != (c.want == nil) {
			t.Errorf("%s: got %d events, %v; want %v", name, len(got.events), err, c.want)
		}
	}
}

func TestSkipDataKeepsNothingAndHasNoLimit(t *testing.T) {
	p := Parser{SkipData: true}
	var got []Event
	err := p.Feed([]byte("id: 4\ndata: x"+strings.Repeat("x", spool.MaxMessage)+"\ndata\n\n"), func(e Event) { got = append(got, e) })
	if err != nil || !reflect.DeepEqual(got, []Event{{ID: "4"}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestBoundaryAndContent(t *testing.T) {
	for stream, want := range map[string][2]bool{
		"": {true, false}, "\xef": {false, false}, "\r\nretry: 5\n\n": {true, false}, "retr": {false, false},
		":": {false, true}, ":\n": {true, true}, "id: 1\n": {false, true}, "event: a\n": {false, true},
		"data\n": {false, true}, "data\n\n": {true, true}, "data\r\n\r": {true, true},
	} {
		var p Parser
		if err := p.Feed([]byte(stream), func(Event) {}); err != nil {
			t.Fatal(err)
		}
		if got := [2]bool{p.AtBoundary(), p.HasContent()}; got != want {
			t.Errorf("%q: boundary and content are %v, want %v", stream, got, want)
		}
	}
}
