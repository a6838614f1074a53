package sockets

import (
	"context"
	"fmt"
	"sync"
	"time"

	"stormwatch/collectors/internal/source"
	"stormwatch/model"
	"stormwatch/model/observe"
)

// Caveat is what sockets cannot tell, in one line of a small screen.
const Caveat = "idle keep-alives count as streams, and brief requests are missed"

// Options say which ports to read, and how.
type Options struct {
	Ports []uint16
	Every time.Duration
	// MaxStreams is the cap of each port, or 0 when it is not known.
	MaxStreams int
	// Apart is set when metrics are read too, which may count the same streams.
	Apart bool
	Names *source.Names
}

// Ports reads each of some ports as a source of its own.
type Ports []*port

// New returns the readers, without reading anything.
func New(o Options) (ports Ports) {
	for _, number := range o.Ports {
		name := o.Names.Claim(fmt.Sprint("port ", number))
		ports = append(ports, &port{Options: o, Schedule: source.ScheduleOf(o.Every), name: name, number: number})
	}
	return ports
}

// Run reads the ports until ctx ends.
func (ps Ports) Run(ctx context.Context, sink source.Sink) {
	var group sync.WaitGroup
	for _, p := range ps {
		sink.Observe(p.Contact(p.name, sink.Now(), observe.Contact{State: observe.ContactPending}))
		group.Go(func() { p.Poll(ctx, sink, p.name, p) })
	}
	group.Wait()
}

// Inspect reads each port once.
func (ps Ports) Inspect(ctx context.Context) (inspections []source.Inspection) {
	for _, p := range ps {
		inspections = append(inspections, p.inspect(ctx))
	}
	return inspections
}

type port struct {
	source.Schedule
	Options Options
	name    string
	number  uint16
	tally   tally
	// served is set once the port has had a socket. From then on, a port without any has no streams, where
	// until then it is more likely the wrong port.
	served bool
}

// Read reads the port once.
func (p *port) Read(ctx context.Context, now func() time.Time) (source.Result, error) {
	at := now()
	sockets, err := readTable(ctx, p.number)
	if err != nil {
		return source.Result{}, err
	}
	r := p.tally.take(sockets, at)
	if p.served = p.served || len(sockets.listeners) > 0 || *r.Active > 0; !p.served {
		return source.Result{}, fmt.Errorf("nothing listens on TCP port %d here: 'ss -tln' lists the ports, and a container has its own", p.number)
	}
	r.Every, r.Proxy = observe.ToMillis(p.Every), p.Options.Apart
	if p.Options.MaxStreams > 0 {
		r.Cap = new(int64(p.Options.MaxStreams))
	}
	result := source.Result{Observations: []observe.Observation{{At: at, Reading: r}}, Advice: Caveat}
	if len(sockets.listeners) == 0 {
		result.Warnings = []string{"nothing listens on it now"}
	}
	return result, nil
}

func (p *port) inspect(ctx context.Context) source.Inspection {
	ctx, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	result, err := p.Read(ctx, time.Now)
	if err != nil {
		return source.Inspection{Source: p.name, Error: err.Error()}
	}
	r := result.Observations[0].Reading
	in := source.Inspection{
		Source: p.name, Kind: "the kernel's sockets, with " + model.CountOf(len(p.tally.drops), "listener"),
		Figures: []source.Figure{
			{Name: "active", Value: model.Count(*r.Active), From: "established connections that the server has accepted"},
			{Name: "pending", Value: model.Count(*r.Pending), From: "connections in the accept queue"},
			{Name: "shed", Value: model.Count(int64(p.tally.dropped)), From: "attempts that the listener has dropped"},
		},
		Notes: []string{"Idle keep-alive connections count as streams. One that opens and closes between two reads is not seen."},
	}
	if *r.Active == 0 {
		in.Notes = append(in.Notes, "If a container publishes this port, its connections are not seen here: run this in the container's network.")
	}
	return in
}
