package replay

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"pgregory.net/rapid"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/sim"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// withClients spells out where a cursor stands, down to each client's history.
func withClients(c *cursor) string {
	page := c.analyzer.Clients(view.ClientQuery{Reach: 100})
	details := []any{c.before, page, c.analyzer.Evidence()}
	for _, row := range page.Rows[:min(3, len(page.Rows))] {
		client, _ := c.analyzer.Client(row.ID)
		details = append(details, client)
	}
	text, _ := json.Marshal(details)
	return everything(c.snapshot) + string(text)
}

func TestFoldingOnFromACheckpointEqualsAStraightFold(outer *testing.T) {
	testkit.Property(outer, func(t *rapid.T) {
		path := record(outer, func(put func(observe.Observation)) { anyRun(t, put) })
		straight, err := openCursor(path)
		if err != nil {
			t.Fatal(err)
		}
		defer straight.close()
		kept, want, from := checkpoints{budget: checkpointBudget}, map[time.Time]string{}, rapid.IntRange(0, 12).Draw(t, "from")
		if err := straight.each(t.Context(), func(s *view.Snapshot) error {
			if from--; from == -1 {
				kept.offer(straight)
			}
			if from < 0 {
				want[s.Time] = withClients(straight)
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		// The original has moved on, and the first use must leave the checkpoint fit for a second.
		for _, checkpoint := range append(kept.list, kept.list...) {
			resumed, err := checkpoint.resume(path)
			if err != nil {
				t.Fatal(err)
			}
			for ticks := 0; ticks < len(want); ticks, err = ticks+1, resumed.advance(t.Context()) {
				if got := withClients(resumed); err != nil || got != want[resumed.snapshot.Time] {
					t.Fatalf("%d ticks on (%v):\nresumed  %s\nstraight %s", ticks, err, got, want[resumed.snapshot.Time])
				}
			}
			resumed.close()
		}
	})
}

// indexed returns a paused player that has read its recording once. Each call of seek waits until it has arrived.
func indexed(tb testing.TB, path string, configure func(*checkpoints)) (p *Player, seek func(to time.Duration) *view.Snapshot) {
	tb.Helper()
	ctx, cancel := context.WithCancel(tb.Context())
	p, err := Open(ctx, path)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		cancel()
		p.cursor.close()
	})
	configure(&p.checkpoints)
	p.TogglePause()
	p.buildIndex(ctx, path)
	return p, func(to time.Duration) *view.Snapshot {
		for p.Seek(to - p.Position().At); !p.goal.IsZero(); {
			p.move(ctx)
		}
		return <-p.Snapshots()
	}
}

func TestSeeksEitherWayUseCheckpointsWithinTheirBudget(t *testing.T) {
	path, played := record(t, aMinute), map[time.Time]string{}
	if _, err := Each(t.Context(), path, func(s *view.Snapshot) error {
		played[s.Time] = everything(s)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	const budget = 4 << 20
	p, seek := indexed(t, path, func(k *checkpoints) { k.spacing, k.budget = 0, budget })
	total := 0
	for _, checkpoint := range p.checkpoints.list {
		total += checkpoint.bytes
	}
	if total > budget || total < budget/4 {
		t.Errorf("%d checkpoints take %d bytes", len(p.checkpoints.list), total)
	}
	for _, to := range []time.Duration{time.Minute, 59750 * ms, 45250 * ms, 10500 * ms, 59000 * ms, 0} {
		if s := seek(to); !s.Time.Equal(sim.Start.Add(to)) || everything(s) != played[s.Time] {
			t.Errorf("seeking to %s shows %s, or not what playing does", to, s.Time)
		}
	}
}

// BenchmarkSeekBack seeks near the end of two hours of 10,000 clients, with checkpoints and without.
func BenchmarkSeekBack(b *testing.B) {
	const length = 2 * time.Hour
	path := record(b, func(put func(observe.Observation)) { busyRun(put, length) })
	for name, spacing := range map[string]time.Duration{"checkpoints": checkpointSpacing, "from-the-start": time.Hour} {
		b.Run(name, func(b *testing.B) {
			p, seek := indexed(b, path, func(k *checkpoints) { k.spacing = spacing })
			seek(length)
			var slowest time.Duration
			for back := 37 * time.Second; b.Loop(); back += 37 * time.Second {
				began := time.Now()
				seek(length - back%length)
				slowest = max(slowest, time.Since(began))
			}
			megabytes := 0.0
			for _, checkpoint := range p.checkpoints.list {
				megabytes += float64(checkpoint.bytes) / 1e6
			}
			b.ReportMetric(slowest.Seconds(), "s-slowest")
			b.ReportMetric(megabytes, "MB-of-checkpoints")
		})
	}
}
