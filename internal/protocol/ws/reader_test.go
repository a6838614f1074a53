package ws

import (
	"bytes"
	"compress/flate"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"stormwatch/internal/protocol/spool"
)

type heard []string

func (h *heard) Message(payload []byte) error {
	*h = append(*h, string(payload))
	return nil
}

func (h *heard) Control(opcode Opcode, payload []byte) error {
	return h.Message(fmt.Appendf(nil, "%d:%s", opcode, payload))
}

func readAll(wire []byte, piece int) (got heard, err error) {
	var r Reader
	r.Inflater, _ = NewInflaters("permessage-deflate")
	for part := range slices.Chunk(wire, piece) {
		if err = r.Read(part, &got); err != nil {
			break
		}
	}
	return got, err
}

// The examples of RFC 6455 section 5.7 and RFC 7692 section 7.2.3.
var examples = map[string][]string{
	"\x81\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58":                     {"Hello"},
	"\x01\x03Hel\x89\x02hi\x80\x02lo":                                  {"9:hi", "Hello"},
	"\x41\x03\xf2\x48\xcd\x80\x04\xc9\xc9\x07\x00":                     {"Hello"},
	"\xc1\x07\xf2\x48\xcd\xc9\xc9\x07\x00\xc1\x05\xf2\x00\x11\x00\x00": {"Hello", "Hello"},
}

func TestMessagesHoweverTheyAreSplit(t *testing.T) {
	check := func(wire []byte, want ...string) {
		for _, piece := range []int{1, 3, 1 << 20} {
			if got, err := readAll(wire, piece); err != nil || !slices.Equal(got, want) {
				t.Errorf("%.20q in pieces of %d: got %.20q, %v", wire, piece, got, err)
			}
		}
	}
	for wire, want := range examples {
		check([]byte(wire), want...)
	}
	for _, size := range []int{0, 125, 126, 65535, 65536} {
		payload := strings.Repeat("abcdefg", size)[:size]
		check(AppendFrame(AppendFrame(nil, Text, []byte(payload), true), Binary, []byte(payload), false), payload, payload)
	}
}

func TestADeflateBombIsRefused(t *testing.T) {
	var compressed bytes.Buffer
	w, _ := flate.NewWriter(&compressed, flate.BestSpeed)
	_, _ = w.Write(make([]byte, spool.MaxMessage+1))
	_ = w.Flush()
	wire := AppendFrame(nil, Text, compressed.Bytes()[:compressed.Len()-4], false)
	wire[0] |= compressedBit
	if _, err := readAll(wire, len(wire)); !errors.Is(err, spool.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}

func FuzzReader(f *testing.F) {
	for wire := range examples {
		f.Add([]byte(wire))
	}
	f.Fuzz(func(t *testing.T, wire []byte) {
		whole, _ := readAll(wire, len(wire)+1)
		if split, _ := readAll(wire, 1); !slices.Equal(whole, split) {
			t.Errorf("whole %q, split %q", whole, split)
		}
	})
}
