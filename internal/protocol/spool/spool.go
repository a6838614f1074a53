// Package spool holds messages that are still arriving, in memory that is bounded for the whole process.
// The clients of a fleet mostly receive the same bytes, so equal blocks are kept once.
package spool

import (
	"bytes"
	"errors"
	"hash/maphash"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// MaxMessage is the size of the largest message.
	MaxMessage = 16 << 20
	// Budget bounds the distinct blocks of all buffers. A message that finds it spent keeps only its start.
	Budget = 256 << 20

	blockSize = 16 << 10
)

// ErrTooLarge is the error of a message past MaxMessage.
var ErrTooLarge = errors.New("an event has more than 16 MiB of data")

// Buffer collects one message at a time. The zero Buffer is ready to use, and an empty one holds no memory.
type Buffer struct{ message *message }

type message struct {
	size int
	// tail follows the blocks, and is shorter than one.
	tail   []byte
	blocks *blocks
	// release frees the blocks of a message that is abandoned half way.
	release runtime.Cleanup
	cut     bool
}

var messages = sync.Pool{New: func() any { return new(message) }}

// Len is how many bytes have been appended to this message.
func (b *Buffer) Len() int {
	if b.message == nil {
		return 0
	}
	return b.message.size
}

// Append adds to the message.
func (b *Buffer) Append(part []byte) error {
	if b.Len()+len(part) > MaxMessage {
		return ErrTooLarge
	}
	if b.message == nil {
		b.message, _ = messages.Get().(*message)
	}
	m := b.message
	m.size += len(part)
	for len(part) > 0 && !m.cut {
		n := min(blockSize-len(m.tail), len(part))
		if m.tail, part = append(m.tail, part[:n]...), part[n:]; len(m.tail) == blockSize {
			m.spill()
		}
	}
	return nil
}

func (m *message) spill() {
	if m.blocks == nil {
		m.blocks = new(blocks)
		m.release = runtime.AddCleanup(m, (*blocks).free, m.blocks)
	}
	if m.cut = !m.blocks.add(m.tail); m.cut {
		cutShort.Add(1)
		return
	}
	m.tail = m.tail[:0]
}

// Finish adds the last part, lends the whole message to use, and empties the buffer. A message that
// comes in one part is not copied. use must not finish another buffer.
func (b *Buffer) Finish(part []byte, use func(message []byte)) error {
	if b.message == nil && len(part) <= MaxMessage {
		use(part)
		return nil
	}
	if err := b.Append(part); err != nil {
		return err
	}
	if m := b.message; m.blocks == nil {
		use(m.tail)
	} else {
		m.blocks.join(m.tail, use)
	}
	b.Reset()
	return nil
}

// Reset empties the buffer.
func (b *Buffer) Reset() {
	m := b.message
	if m == nil {
		return
	}
	if m.blocks != nil {
		m.release.Stop()
		m.blocks.free()
	}
	*m, b.message = message{tail: m.tail[:0]}, nil
	messages.Put(m)
}

var cutShort atomic.Int64

// CutShort counts the messages that kept only their start because the budget was spent.
func CutShort() int64 { return cutShort.Load() }

type block struct {
	data  []byte
	hash  uint64
	users int
}

type blocks []*block

var store = struct {
	sync.Mutex
	byHash map[uint64]*block
	seed   maphash.Seed
	count  int
}{byHash: map[uint64]*block{}, seed: maphash.MakeSeed()}

func (bs *blocks) add(data []byte) bool {
	hash := maphash.Bytes(store.seed, data)
	store.Lock()
	defer store.Unlock()
	b := store.byHash[hash]
	if b == nil || !bytes.Equal(b.data, data) {
		if store.count*blockSize >= Budget {
			return false
		}
		b = &block{data: bytes.Clone(data), hash: hash}
		store.byHash[hash] = b
		store.count++
	}
	b.users++
	*bs = append(*bs, b)
	return true
}

func (bs *blocks) free() {
	store.Lock()
	defer store.Unlock()
	for _, b := range *bs {
		if b.users--; b.users == 0 {
			delete(store.byHash, b.hash)
			store.count--
		}
	}
}

// Large messages take turns to be put together, so that there is one copy however many end at once.
var (
	joining sync.Mutex
	joined  = sync.Pool{New: func() any { return new(bytes.Buffer) }}
)

func (bs *blocks) join(tail []byte, use func([]byte)) {
	joining.Lock()
	defer joining.Unlock()
	whole, _ := joined.Get().(*bytes.Buffer)
	defer joined.Put(whole)
	whole.Reset()
	whole.Grow(len(*bs)*blockSize + len(tail))
	for _, b := range *bs {
		whole.Write(b.data)
	}
	whole.Write(tail)
	use(whole.Bytes())
}
