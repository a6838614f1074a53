package replay

import (
	"slices"
	"sync"
	"time"

	"stormwatch/internal/run/deepcopy"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/recording"
)

const (
	// checkpointSpacing is the most folding that a seek has to do, until memory runs short.
	checkpointSpacing = 100 * time.Millisecond
	checkpointBudget  = 512 << 20
	// With more clients than this, the budget would hold too few checkpoints to be worth their making.
	maxCheckpointClients = 200_000
)

// checkpoint is a cursor as it stood just after a tick. It never changes.
type checkpoint struct {
	at, before time.Time
	position   recording.Position
	analyzer   *monitor.Analyzer
	bytes      int
}

// checkpoints are taken by the pass that builds the index, and used by the player.
type checkpoints struct {
	spacing time.Duration
	budget  int
	// taken is when the pass went on from the latest.
	taken time.Time

	mu   sync.Mutex
	list []checkpoint
}

// offer takes a checkpoint if enough folding has been done since the last.
func (k *checkpoints) offer(c *cursor) {
	if time.Since(k.taken) < k.spacing || c.snapshot.Clients.Total > maxCheckpointClients {
		return
	}
	next := checkpoint{at: c.snapshot.Time, before: c.before, position: c.reader.Position()}
	next.analyzer, next.bytes = deepcopy.Of(c.analyzer)
	k.taken = time.Now()

	k.mu.Lock()
	defer k.mu.Unlock()
	k.list = append(k.list, next)
	total := 0
	for _, kept := range k.list {
		total += kept.bytes
	}
	if total > k.budget {
		var half []checkpoint
		for i := 1; i < len(k.list); i += 2 {
			half = append(half, k.list[i])
		}
		k.list, k.spacing = half, 2*k.spacing
	}
}

// latestBefore returns the last checkpoint from before a time.
func (k *checkpoints) latestBefore(t time.Time) (checkpoint, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	i, _ := slices.BinarySearchFunc(k.list, t, func(c checkpoint, t time.Time) int { return c.at.Compare(t) })
	if i == 0 {
		return checkpoint{}, false
	}
	return k.list[i-1], true
}

// resume returns a new cursor that stands at the checkpoint.
func (k checkpoint) resume(path string) (*cursor, error) {
	reader, err := recording.OpenAt(path, k.position)
	if err != nil {
		return nil, err
	}
	reader.ReuseLists()
	analyzer, _ := deepcopy.Of(k.analyzer)
	return &cursor{path: path, reader: reader, analyzer: analyzer, snapshot: analyzer.Snapshot(), before: k.before}, nil
}
