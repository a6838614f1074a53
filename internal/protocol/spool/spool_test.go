package spool

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"stormwatch/internal/testkit"
)

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func blocksKept() int {
	store.Lock()
	defer store.Unlock()
	return store.count
}

func TestEqualMessagesAreKeptOnceHoweverTheyAreSplit(t *testing.T) {
	message, buffers := random(10*blockSize+7), make([]Buffer, 50)
	for i := range buffers {
		for part := range slices.Chunk(message, 1000*i+1) {
			_ = buffers[i].Append(part)
		}
	}
	if got := blocksKept(); got != 10 {
		t.Errorf("%d blocks are kept", got)
	}
	for i := range buffers {
		_ = buffers[i].Finish([]byte("!"), func(got []byte) {
			if !bytes.Equal(got, append(message, '!')) {
				t.Errorf("message %d has changed", i)
			}
		})
	}
	if got := blocksKept(); got != 0 {
		t.Errorf("%d blocks are left", got)
	}
}

func TestDistinctMessagesStayWithinTheBudgetAndAreFreedWhenAbandoned(t *testing.T) {
	message, buffers := random(MaxMessage+100), make([]Buffer, Budget/MaxMessage+2)
	for i := range buffers {
		if err := buffers[i].Append(message[i : i+MaxMessage]); err != nil {
			t.Fatal(err)
		}
	}
	if got := blocksKept() * blockSize; got != Budget || CutShort() < 2 {
		t.Errorf("%d bytes are kept, and %d messages cut short", got, CutShort())
	}
	last := len(buffers) - 1
	if err := buffers[last].Append([]byte("x")); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
	_ = buffers[last].Finish(nil, func(got []byte) {
		if !bytes.Equal(got, message[last:last+blockSize]) {
			t.Errorf("a message that was cut short has %d bytes", len(got))
		}
	})
	testkit.Eventually(t, "abandoned blocks to be freed", func() bool {
		runtime.GC()
		return blocksKept() == 0
	})
}
