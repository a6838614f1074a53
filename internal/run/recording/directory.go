package recording

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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

// Follow takes every snapshot, after the tick that made it.
func (d *Directory) Follow(s *view.Snapshot) {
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
			d.notify.Warn(fmt.Errorf("storm %d is not recorded: %w", storm.Number, err))
		}
	}
	d.storm = storm.Number
	if d.writer == nil {
		return
	}
	// One storm that never ends must not push out all the others. Its onset is the part to keep.
	size := d.writer.size()
	if d.makeRoom(size); size > d.limit/2 {
		d.notify.Warn(fmt.Errorf("the recording %s ends before its storm, at half of --record-limit", d.name))
		d.writer.Abandon()
		d.end()
	}
}

// Close ends the recording that is open, if any.
func (d *Directory) Close() { d.end() }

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
	path, leadIn := filepath.Join(d.path, d.name), d.leadIn.members()
	d.makeRoom(int64(len(leadIn)))
	var err error
	if d.writer, err = create(path, header{formatName, formatVersion, d.name}, leadIn, d.notify.Warn); err == nil {
		d.notify.Began(path)
	}
	return err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (d *Directory) end() {
	if d.writer != nil {
		_ = d.writer.Close() // a failure has gone to Warn
		d.writer = nil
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
