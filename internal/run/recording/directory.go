package recording

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// A storm's recording starts two to three segments before it, and goes on for afterStorm once it is over.
	leadInSegment = 5 * time.Minute
	afterStorm    = time.Minute
	// MinDirectoryLimit leaves room for the minutes before a storm.
	MinDirectoryLimit = 1_000_000

	stormPattern = "storm-*.jsonl.gz"
	// draftName holds a storm of the past until it turns out to last into the present.
	draftName = ".storm.jsonl.gz"
)

// Directory keeps one recording for each storm, and removes its oldest to stay under a size limit.
// It is not safe for concurrent use.
type Directory struct {
	path   string
	limit  int64
	notify Notifier
	leadIn *Memory

	// storm is the number of the latest one that was seen, and writer is nil once its recording has ended.
	storm  int
	writer *Writer
	name   string
	// earlier are the recordings that may be removed, oldest first.
	earlier []fs.FileInfo
	// draft is set while the writer's file has yet to get its name, and announced once Began has been told it.
	draft, announced bool
	// lost is set from when a storm could not be recorded until the next one is.
	lost atomic.Bool

	// resumable is set when the next watch may resume this one, and interrupted when this one stopped while resuming.
	resumable   bool
	interrupted atomic.Bool
	// lossBegan is zero while nobody is missing, and troubleBegan once that has held for a while.
	lossBegan, troubleBegan, troubleSeen time.Time
	nextSave                             time.Time
	saving                               sync.Mutex
	saveFailed                           atomic.Bool
}

// Notifier hears what a [Directory] does. Warn may be called from any goroutine, and must not block.
type Notifier struct {
	Began func(path string)
	Warn  func(error)
}

// OpenDirectory creates the directory if need be, and finds out now, not in the first storm, whether it
// can be written to. limit is in bytes.
func OpenDirectory(path string, limit int64, notify Notifier) (*Directory, error) {
	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, err
	}
	trial, err := os.CreateTemp(path, ".stormwatch-")
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(trial.Close(), os.Remove(trial.Name())); err != nil {
		return nil, err
	}
	leadIn := NewMemory()
	leadIn.budget, leadIn.segmentSpan = int(min(memoryBudget, limit/4)), leadInSegment
	return &Directory{path: path, limit: limit, notify: notify, leadIn: leadIn}, nil
}

// Append takes every observation of the run.
func (d *Directory) Append(o observe.Observation) {
	d.leadIn.Append(o)
	if d.writer != nil {
		d.writer.Append(o)
	}
}

// OK reports whether the latest storm, and the file to resume from, could be written. Any goroutine may call it.
func (d *Directory) OK() bool { return !d.lost.Load() && !d.saveFailed.Load() }

// Follow takes every snapshot, after the tick that made it. present is false for those of the past that a
// watch reads first, whose storms are kept only if they are not over.
func (d *Directory) Follow(s *view.Snapshot, present bool) {
	if d.interrupted.Load() {
		return
	}
	if d.followStorm(s); present && d.writer != nil {
		d.keepWriting()
	}
	if d.resumable {
		if d.rememberTrouble(s); present && d.writer == nil {
			d.saveWhenDue(s.Time)
		}
	}
}

func (d *Directory) followStorm(s *view.Snapshot) {
	storm := s.Storm
	if storm == nil {
		d.end()
		d.storm = 0
		return
	}
	over := storm.Recovered != nil && s.Time.Sub(storm.Onset) >= storm.Recovered.Duration()+afterStorm
	if storm.Number != d.storm || over {
		d.end()
	}
	if storm.Number != d.storm && !over {
		if err := d.begin(storm.Onset); err != nil {
			d.fail(fmt.Errorf("storm %d is not recorded: %w", storm.Number, err))
		}
	}
	d.storm = storm.Number
}

func (d *Directory) fail(err error) {
	d.lost.Store(true)
	d.notify.Warn(err)
}

func (d *Directory) keepWriting() {
	if !d.announced {
		d.announced = true
		_ = d.giveName() // Windows renames no open file, so end tries again
		d.notify.Began(filepath.Join(d.path, d.name))
		d.discardSaved()
	}
	// One storm that never ends must not push out all the others. Its onset is the part to keep.
	size := d.writer.size()
	if d.makeRoom(size); size > d.limit/2 {
		d.notify.Warn(fmt.Errorf("the recording %s ends before its storm, at half of --record-limit", d.name))
		d.writer.Abandon()
		d.end()
	}
}

// Close ends the recording that is open, or else saves what the next watch resumes from.
func (d *Directory) Close() {
	d.saving.Lock()
	defer d.saving.Unlock()
	if d.writer == nil && d.resumable && !d.interrupted.Load() {
		d.save(d.leadIn.contents())
	}
	d.end()
}

func (d *Directory) begin(onset time.Time) error {
	if err := os.MkdirAll(d.path, 0o777); err != nil { // in weeks, somebody may have tidied it away
		return err
	}
	d.earlier = d.ownRecordings()
	stem := "storm-" + onset.UTC().Format("20060102T150405Z")
	d.name = stem + ".jsonl.gz"
	for n := 2; exists(filepath.Join(d.path, d.name)); n++ {
		d.name = fmt.Sprintf("%s-%d.jsonl.gz", stem, n)
	}
	from := slices.MinFunc([]time.Time{onset, cmp.Or(d.lossBegan, onset)}, time.Time.Compare)
	path, leadIn := filepath.Join(d.path, draftName), d.leadIn.members(from.Add(-2*leadInSegment))
	_ = os.Remove(path) // a watch that was killed may have left one
	d.makeRoom(int64(len(leadIn)))
	d.lost.Store(false)
	var err error
	d.writer, err = create(path, header{formatName, formatVersion, d.name}, leadIn, d.fail)
	d.draft, d.announced = true, false
	return err
}

func (d *Directory) giveName() (err error) {
	if d.draft {
		err = os.Rename(filepath.Join(d.path, draftName), filepath.Join(d.path, d.name))
		d.draft = err != nil
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (d *Directory) end() {
	if d.writer == nil {
		return
	}
	_ = d.writer.Close() // a failure has gone to Warn
	if d.writer = nil; !d.announced {
		_ = os.Remove(filepath.Join(d.path, draftName)) // the next storm tries again
	} else if err := d.giveName(); err != nil {
		d.fail(err)
	}
}

// makeRoom removes the oldest recordings until one of this size fits, with room to grow until the next tick.
func (d *Directory) makeRoom(size int64) {
	size += d.limit / 16
	for _, file := range d.earlier {
		size += file.Size()
	}
	for ; size > d.limit && len(d.earlier) > 0; d.earlier = d.earlier[1:] {
		oldest := d.earlier[0]
		if size -= oldest.Size(); !d.isOwn(oldest.Name()) {
			continue // it has been moved or replaced since
		}
		if err := os.Remove(filepath.Join(d.path, oldest.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			d.notify.Warn(fmt.Errorf("--record-dir is over its limit: %w", err))
		}
	}
}

func (d *Directory) ownRecordings() (own []fs.FileInfo) {
	entries, _ := os.ReadDir(d.path) // creating the next file reports a directory that cannot be used
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && d.isOwn(entry.Name()) {
			own = append(own, info)
		}
	}
	slices.SortStableFunc(own, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	return own
}

// isOwn goes by the file's header, which holds the name that a Directory gave it. So a copy, a file that
// was renamed to keep it, and anything else with a name like ours are all left alone.
func (d *Directory) isOwn(name string) bool {
	path := filepath.Join(d.path, name)
	if matches, _ := filepath.Match(stormPattern, name); !matches {
		return false
	}
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	r, err := Open(path)
	if err != nil {
		return false
	}
	defer r.Close()
	return r.header.KeptAs == name
}
