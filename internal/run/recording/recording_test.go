package recording

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

const (
	headerLine = `{"format":"stormwatch-recording","version":1}` + "\n"
	markLine   = `{"at":"2026-01-05T14:00:00Z","mark":"deploy"}` + "\n"
	endLine    = `{"end":true}` + "\n"
)

var deploy = observe.Observation{At: sim.Start, Mark: "deploy"}

func read(file io.Reader) (all []observe.Observation, cut bool, err error) {
	r, err := newReader("run", io.NopCloser(file))
	if err != nil {
		return nil, false, err
	}
	for {
		o, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all, r.Cut(), nil
		}
		if err != nil {
			return all, false, err
		}
		all = append(all, o)
	}
}

func readWhole(t *testing.T, path string) []observe.Observation {
	t.Helper()
	contents, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	all, cut, err := read(bytes.NewReader(contents))
	if err != nil || cut {
		t.Fatalf("cut %v, error %v", cut, err)
	}
	return all
}

// gunzip uses the standard library, which shares no code with what packed the file.
func gunzip(t *testing.T, packed []byte) []byte {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// smallRun returns a recording with a gzip member for each tick, and what it holds.
func smallRun() (packed []byte, all []observe.Observation) {
	var p packer
	packed = p.member(plainHeader)
	world := sim.New(1, func(o observe.Observation) {
		all = append(all, o)
		if p.observation(o); o.Tick {
			packed = append(packed, p.take()...)
		}
	}, sim.Cohort{Name: "sdk", Clients: 2, Delay: sim.Fixed(100)})
	world.Interval = 1000
	world.Run(time.Second)
	world.Drop()
	world.Run(time.Second)
	return append(packed, p.member(trailer{End: true})...), all
}

func TestCutAtAnyByte(t *testing.T) {
	packed, want := smallRun()
	for name, whole := range map[string][]byte{"gzip": packed, "plain": gunzip(t, packed)} {
		longest, opened := 0, false
		for size := range len(whole) + 1 {
			got, cut, err := read(bytes.NewReader(whole[:size]))
			if err != nil {
				if opened || size > 100 || !strings.Contains(err.Error(), "run: ") {
					t.Fatalf("%s cut at %d: %v", name, size, err)
				}
				continue
			}
			opened = true
			if len(got) < longest || len(got) > 0 && !reflect.DeepEqual(got, want[:len(got)]) {
				t.Fatalf("%s cut at %d: %d observations after %d, or not those written", name, size, len(got), longest)
			}
			if longest = len(got); !cut && longest < len(want) || cut && size == len(whole) {
				t.Fatalf("%s cut at %d of %d: Cut is %v with %d of %d observations", name, size, len(whole), cut, longest, len(want))
			}
		}
		if longest != len(want) {
			t.Errorf("%s: %d of %d observations", name, longest, len(want))
		}
	}
}

func TestAFlippedBitIsNeverReadAsAWholeRun(t *testing.T) {
	packed, want := smallRun()
	for i := range packed {
		damaged := bytes.Clone(packed)
		damaged[i] ^= 1 << (i % 8)
		if got, cut, err := read(bytes.NewReader(damaged)); err == nil && !cut && !reflect.DeepEqual(got, want) {
			t.Fatalf("a flip in byte %d went unnoticed", i)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := headerLine + markLine + endLine
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"CRLF":           strings.ReplaceAll(clean, "\n", "\r\n"),
		"BOM":            "\ufeff" + clean,
		"UTF-16":         string(wide),
		"blank lines":    "\n" + strings.ReplaceAll(clean, "\n", " \n\n\t"),
		"no last break":  strings.TrimSpace(clean),
		"unknown fields": `{"version":1,"by":"x","format":"stormwatch-recording"}` + "\n" + strings.Replace(markLine, "{", `{"colour":[1],`, 1) + endLine,
		"unknown kinds":  headerLine + `{"at":"2031-01-01T00:00:00Z","source":"a","trace":{"id":1}}` + "\n" + `{"index":[]}` + "\n" + markLine + endLine,
	} {
		if got, cut, err := read(strings.NewReader(text)); err != nil || cut || !reflect.DeepEqual(got, []observe.Observation{deploy}) {
			t.Errorf("%s: %v, cut %v, error %v", name, got, cut, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "run: the file is empty",
		"# HELP up\n":                    "not a Stormwatch recording",
		`{"schema":1,"state":"steady"}`:  "not a Stormwatch recording",
		"\x1f\x8bnot gzip at all":        "not a Stormwatch recording",
		headerLine + "{oops\n" + endLine: "run: line 2: invalid character",
		headerLine + markLine + `{"at":"2026-01-05T14:00:00Z","tick":"yes"}` + "\n": "head -n 2",
		headerLine + `{"tick":true}` + "\n":                                         `line 2: the observation has no time`,
		headerLine + markLine + endLine + headerLine:                                "line 4: another recording begins here",
		strings.Replace(headerLine, "1", "2", 1):                                    "format version 2, and this Stormwatch reads version 1",
	} {
		if _, _, err := read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// endless is a line that never ends.
type endless struct{ served int }

func (e *endless) Read(p []byte) (int, error) {
	clear(p)
	e.served += len(p)
	return len(p), nil
}

func TestLongLinesAreRefusedUnread(t *testing.T) {
	for start, limit := range map[string]int{"": maxHeader, headerLine: maxLine} {
		var rest endless
		_, _, err := read(io.MultiReader(strings.NewReader(start), &rest))
		if err == nil || errors.Is(err, errLongLine) != (limit == maxLine) || rest.served > limit+1<<20 {
			t.Errorf("limit %d: read %d bytes, error %v", limit, rest.served, err)
		}
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.jsonl")
	w, err := Create(path, func(err error) { t.Error(err) })
	if err != nil {
		t.Fatal(err)
	}
	want := []observe.Observation{
		{At: sim.Start, Mark: strings.Repeat("a line of many buffers\n", 20_000)},
		{At: sim.Start, Reading: &observe.Reading{Shed: observe.Counters{}}}, // no series yet is not the same as not exported
	}
	for _, o := range want {
		w.Append(o)
	}
	w.Append(observe.Observation{At: sim.Start, Source: "a", Reading: &observe.Reading{Shed: observe.Counters{"shed": math.NaN()}}})
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	got := readWhole(t, path)
	if len(got) != 3 || !reflect.DeepEqual(got[:2], want) {
		t.Fatalf("read %d observations, or not those written", len(got))
	}
	if !strings.Contains(got[2].Warning, "of a was not recorded") {
		t.Errorf("in place of what JSON cannot hold: %+v", got[2])
	}
}

func FuzzReader(f *testing.F) {
	packed, _ := smallRun()
	f.Add(packed)
	f.Add([]byte(headerLine + markLine + endLine))
	f.Fuzz(func(t *testing.T, file []byte) {
		first, _, _ := read(bytes.NewReader(file))
		var p packer
		again := p.member(plainHeader)
		for _, o := range first {
			p.observation(o)
		}
		if second, _, err := read(bytes.NewReader(append(again, p.take()...))); err != nil || len(second) != len(first) {
			t.Fatalf("%d observations, written again, read as %d: %v", len(first), len(second), err)
		}
	})
}
