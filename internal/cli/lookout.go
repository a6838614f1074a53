package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"stormwatch/collectors"
)

// promptAnswer is how long the first frame waits to learn whether there will be anything to show.
const promptAnswer = 500 * time.Millisecond

// lookout finds out, beside a watch, whether its sources have no known server, and what they have instead.
type lookout struct {
	// watching ends when there are candidates to choose from.
	watching context.Context
	stop     context.CancelFunc
	// found may be read once done is closed.
	done  chan struct{}
	found collectors.Found
}

// startLookout returns once a watch may begin. A slow source does not hold that up: the watch is ended later instead.
func startLookout(ctx context.Context, config collectors.Config, stderr io.Writer) *lookout {
	l, unrecognised := &lookout{done: make(chan struct{})}, make(chan struct{})
	l.watching, l.stop = context.WithCancel(ctx)
	go func() {
		defer close(l.done)
		if !collectors.Unrecognised(l.watching, config) {
			return
		}
		close(unrecognised)
		// After a search that fails or finds nothing the watch goes on, as its server may yet turn up.
		if found, err := collectors.Search(l.watching, config); err == nil && len(found.Candidates) > 0 {
			l.found = found
			l.stop()
		}
	}()
	select {
	case <-l.done:
	case <-time.After(promptAnswer):
	case <-unrecognised:
		fmt.Fprintln(stderr, "No known server was found. Looking for series that count streams...")
		<-l.done
	}
	return l
}

// end stops the lookout, and returns what it has found.
func (l *lookout) end() collectors.Found {
	l.stop()
	<-l.done
	return l.found
}
