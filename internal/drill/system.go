package drill

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"stormwatch/internal/run/session"
)

// system is what a drill runs on: real sockets, or a simulation.
type system interface {
	// start returns the instances of the reference server, if it runs one. fail ends the drill.
	start(ctx context.Context, s *session.Session, fail context.CancelCauseFunc) ([]instance, error)
	// close stops whatever start started.
	close()
	// sleep lets time pass, and returns the cause if ctx ends first.
	sleep(ctx context.Context, d time.Duration) error
	// awaitSnapshot lets time pass until changed is closed.
	awaitSnapshot(ctx context.Context, changed <-chan struct{}) error

	addInstance() (instance, error)
	// stop drains instances side by side. With no window, or when ctx ends, they stop as in a crash.
	stop(ctx context.Context, group []instance, drain time.Duration)
}

// instance is one place behind the reference server's balancer.
type instance interface {
	// Number counts every instance that there has been, from 1.
	Number() int
	Streams() int
	Restart() error
	Remove()
}

func instanceName(number int) string { return "instance-" + strconv.Itoa(number) }

const defaultInterval = 250 * time.Millisecond

// interval is the time between reads. Prometheus alone is asked no faster than it is likely to scrape.
func (d *Drill) interval() time.Duration {
	t := d.target
	switch {
	case t == nil:
		return defaultInterval
	case t.Prometheus != "" && len(d.fleet)+len(t.Metrics)+len(t.Ports)+len(t.Probes)+len(t.ClientStatus) == 0:
		return cmp.Or(t.Interval, 5*time.Second)
	}
	return cmp.Or(t.Interval, defaultInterval)
}
