// Package session is the one place that wires a run: collectors feed a monitor, whose observations go to
// the recorders and whose snapshots go to any number of subscribers, and actions go through a router.
package session

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"stormwatch/collectors"
	"stormwatch/internal/run/monitor"
	"stormwatch/internal/run/recording"
	"stormwatch/internal/run/rig"
	"stormwatch/model/observe"
	"stormwatch/model/view"
)

// Options set up a session.
type Options struct {
	Settings observe.Settings
	// Interval is the time between reads of the sources.
	Interval time.Duration
	// RecordTo is a new file to record to. Empty means none.
	RecordTo string
	// Storms, if it has a Dir, keeps a recording of each storm.
	Storms StormRecordings
	// Remember keeps the latest part of the run in memory, for Save.
	Remember bool
	// Clock replaces the system's, as for a simulation. The session then ticks only when Tick is called.
	Clock func() time.Time
}

// StormRecordings says where each storm's recording goes.
type StormRecordings struct {
	Dir string
	// Limit is the most bytes that they may take.
	Limit int64
	// Resume starts from what an earlier watch left in Dir, and leaves the same for the next.
	Resume bool
	// Began is told the path of each, from another goroutine.
	Began func(path string)
}

// Session is one live run. It is safe for concurrent use.
type Session struct {
	*monitor.Monitor
	// Router takes actions. It has no targets until the command adds them.
	Router *rig.Router

	observations subscribers[observe.Observation]
	snapshots    subscribers[*view.Snapshot]
	// recorders compress off the monitor's lock. Any of writer, memory and storms may be nil.
	recorders recording.Queue
	writer    *recording.Writer
	memory    *recording.Memory
	storms    *recording.Directory
	resumer   *resumer
	// unrecorded is set once the writer has failed.
	unrecorded atomic.Bool
	stop       func() *view.Snapshot
	stopping   atomic.Bool
}

// New creates the recording, so call it once nothing else can fail. Subscribe, then call Start and Stop.
func New(o Options) (*Session, error) {
	s := &Session{}
	s.Monitor = monitor.New(monitor.Options{
		Settings: o.Settings, Interval: o.Interval, Clock: o.Clock,
		Record: s.observations.publish, Each: s.snapshots.publish, Recorded: s.followStorms,
	})
	s.Router = rig.NewRouter(s.Monitor)
	var err error
	if o.Storms.Dir != "" {
		// The monitor may be waiting for the recorders, so they cannot wait for it.
		notify := recording.Notifier{Began: o.Storms.Began, Warn: func(err error) { go s.Warn(err) }}
		if s.storms, err = recording.OpenDirectory(o.Storms.Dir, o.Storms.Limit, notify); err != nil {
			return nil, fmt.Errorf("--record-dir: %w", err)
		}
		s.OnObservation(s.recorders.Observations(s.storms.Append))
		if o.Storms.Resume {
			s.resumer = &resumer{past: s.storms.Resume(o.Settings), began: s.Now(), absent: map[string]bool{}}
			s.OnObservation(s.resumer.note)
		}
	}
	if o.RecordTo != "" {
		if s.writer, err = recording.Create(o.RecordTo, s.recordingFailed); err != nil {
			return nil, fmt.Errorf("--record: %w", err)
		}
		s.OnObservation(s.recorders.Observations(s.writer.Append))
	}
	if o.Remember {
		s.memory = recording.NewMemory()
		s.OnObservation(s.recorders.Observations(s.memory.Append))
	}
	return s, nil
}

func (s *Session) followStorms(snapshot *view.Snapshot, present bool) {
	if s.storms != nil {
		s.recorders.Add(func() { s.storms.Follow(snapshot, present) })
	}
}

func (s *Session) recordingFailed(err error) {
	s.unrecorded.Store(true)
	s.Warn(err)
}

// Recording reports whether the session records to disk at all, and whether it has been able to.
func (s *Session) Recording() (records, ok bool) {
	return s.writer != nil || s.storms != nil, !s.unrecorded.Load() && (s.storms == nil || s.storms.OK())
}

// OnObservation gives visit every observation, in the order of the fold. To miss none, call it before
// Start. visit runs under the monitor's lock, so it must not block or call the session.
func (s *Session) OnObservation(visit func(observe.Observation)) { s.observations.add(visit) }

// OnSnapshot gives visit every live snapshot, the last included, on the terms of [Session.OnObservation].
func (s *Session) OnSnapshot(visit func(*view.Snapshot)) { s.snapshots.add(visit) }

// Start begins to read the sources, of which there may be none. Collect adds others later.
func (s *Session) Start(sources []collectors.Collector) {
	if s.resumer != nil {
		sources = append(slices.Clip(sources), s.resumer)
	}
	s.stop = s.Monitor.Start(sources)
}

// Warn shows trouble in Stormwatch itself, and records it.
func (s *Session) Warn(err error) { s.Observe(observe.Observation{Warning: err.Error()}) }

// LiftFaults heals what this session's actions may have left in force, even if ctx has ended.
func (s *Session) LiftFaults(ctx context.Context) {
	if err := s.Router.Lift(ctx); err != nil {
		s.Warn(fmt.Errorf("a fault stays until it lifts itself: %w", err))
	}
}

// Save writes what is remembered to a new file. It needs [Options.Remember].
func (s *Session) Save(path string) error {
	s.recorders.Wait()
	return s.memory.Save(path)
}

// Stop ends the run and closes its recording. It always returns the last snapshot, and an error if the
// recording is not whole.
func (s *Session) Stop() (last *view.Snapshot, err error) {
	s.stopping.Store(true)
	last = s.stop()
	s.recorders.Wait()
	if s.storms != nil {
		s.storms.Close()
	}
	if s.writer != nil {
		err = s.writer.Close()
	}
	return last, err
}
