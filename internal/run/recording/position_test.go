package recording

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
)

func TestReadingResumesAtEveryPosition(t *testing.T) {
	var p packer
	want := drillOf(12)
	for i := 0; i < len(want); i += 3 {
		want = slices.Insert(want, i, observe.Observation{At: sim.Start, Mark: strings.Repeat("é", 1+i*i*50)})
	}
	members := p.member(plainHeader)
	for i, o := range want {
		if p.observation(o); i%4 == 0 {
			members = append(members, p.take()...)
		}
	}
	members = append(members, p.member(trailer{End: true})...)
	plain := gunzip(t, members)
	inMembersOf := func(size int, text []byte) []byte {
		var packed bytes.Buffer
		for part := range slices.Chunk(text, size) {
			w := gzip.NewWriter(&packed)
			_, _ = w.Write(part)
			_ = w.Close()
		}
		return packed.Bytes()
	}
	marked := append([]byte("\ufeff"), plain...)
	for name, contents := range map[string][]byte{
		"as written": members, "unpacked": plain, "packed again": inMembersOf(1<<30, plain), "members that split lines": inMembersOf(9999, plain),
		"a byte order mark": marked, "both": inMembersOf(9999, marked),
	} {
		path := testkit.WriteFile(t, "run", string(contents))
		r, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		// Each reader reads one observation and hands on to the next.
		for i := range want {
			position := r.Position()
			_ = r.Close()
			if r, err = OpenAt(path, position); err != nil {
				t.Fatalf("%s, at %d: %v", name, i, err)
			}
			if got, err := r.Next(); err != nil || !reflect.DeepEqual(got, want[i]) {
				t.Fatalf("%s: observation %d differs (%v)", name, i, err)
			}
		}
		if name == "as written" && r.Position().restart.file == 0 {
			t.Error("resuming near the end unpacks the file from its start")
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) || r.Cut() {
			t.Errorf("%s ends with %v, cut %v", name, err, r.Cut())
		}
		_ = r.Close()
	}
}
