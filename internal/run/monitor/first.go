package monitor

import (
	"context"
	"time"

	"stormwatch/collectors"
	"stormwatch/model/observe"
)

// FirstReading reads a config's one source until it has answered or failed, for a monitor that does not
// exist yet.
func FirstReading(ctx context.Context, config collectors.Config) ([]observe.Observation, error) {
	sources, err := collectors.New(config)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	sink := &firstReading{clock: systemClock(), ctx: ctx, done: cancel}
	sources[0].Run(ctx, sink)
	return sink.observations, nil
}

type firstReading struct {
	clock        *clock
	ctx          context.Context
	done         func()
	observations []observe.Observation
}

func (f *firstReading) Now() time.Time { return f.clock.now() }

func (f *firstReading) Observe(o observe.Observation) {
	if f.ctx.Err() != nil {
		return
	}
	f.observations = append(f.observations, o)
	if o.Contact != nil && o.Contact.State != observe.ContactPending {
		f.done()
	}
}
