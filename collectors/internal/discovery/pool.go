package discovery

import (
	"context"
	"io"

	"stormwatch/collectors/internal/source"
	"stormwatch/model/observe"
)

// Pool reads each member of a directory as a source of its own, so that none holds up another.
type Pool struct {
	*Directory
	Open func(*Member) MemberReader
}

// MemberReader can also read its source once, and lay out what it found.
type MemberReader interface {
	source.Reader
	Inspect(context.Context) ([]source.Inspection, error)
}

// Run reads the members until ctx ends.
func (p *Pool) Run(ctx context.Context, sink source.Sink) { p.Follow(ctx, sink, poolRun{p, sink}) }

type poolRun struct {
	*Pool
	sink source.Sink
}

func (p poolRun) Join(m *Member) func(context.Context) {
	p.sink.Observe(p.Contact(m.Name, p.sink.Now(), observe.Contact{State: observe.ContactPending}))
	return func(ctx context.Context) {
		r := p.Open(m)
		defer closeReader(r)
		p.Poll(ctx, p.sink, m.Name, r)
	}
}

func (p poolRun) Leave(m *Member) {
	p.sink.Observe(p.Contact(m.Name, p.sink.Now(), observe.Contact{State: observe.ContactRemoved}))
}

func closeReader(r source.Reader) {
	if closer, ok := r.(io.Closer); ok {
		closer.Close()
	}
}
