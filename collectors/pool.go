package collectors

import (
	"context"
	"io"

	"stormwatch/model/observe"
)

// pool reads each member of a directory as a source of its own, so that none holds up another.
type pool struct {
	*directory
	open func(*member) memberReader
}

// memberReader can also read its source once, and lay out what it found.
type memberReader interface {
	reader
	inspect(context.Context) ([]Inspection, error)
}

func (p *pool) Run(ctx context.Context, sink Sink) { p.follow(ctx, sink, poolRun{p, sink}) }

type poolRun struct {
	*pool
	sink Sink
}

func (p poolRun) join(m *member) func(context.Context) {
	p.sink.Observe(p.contact(m.name, p.sink.Now(), observe.Contact{State: observe.ContactPending}))
	return func(ctx context.Context) {
		r := p.open(m)
		defer closeReader(r)
		p.poll(ctx, p.sink, m.name, r)
	}
}

func (p poolRun) leave(m *member) {
	p.sink.Observe(p.contact(m.name, p.sink.Now(), observe.Contact{State: observe.ContactRemoved}))
}

func closeReader(r reader) {
	if closer, ok := r.(io.Closer); ok {
		closer.Close()
	}
}
