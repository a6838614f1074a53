package recording

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"stormwatch/model/observe"
	"stormwatch/model/view"
)

const (
	// resumeName holds the latest minutes while no storm is being recorded.
	resumeName = ".resume.jsonl.gz"
	// resumeWithin is how long a watch may have been stopped for its past to say anything about the present.
	resumeWithin = 3 * time.Hour
	// The file is written every saveEvery, or less often when that would be more than saveRate bytes a second.
	saveEvery = 5 * time.Second
	saveRate  = 100_000
	// calmAfter is how long trouble must be over before a restart no longer needs to know of it.
	calmAfter = 3 * leadInSegment
)

// figureSettings are the settings that decide what a reading counts.
var figureSettings = []string{"preset", "match", "active", "accepted", "shed", "route"}

// Resume returns what an earlier watch of the same servers read from them, oldest first, and has the directory
// keep the same for the next. Call it before the first Append. Probes and logs have a past of their own.
func (d *Directory) Resume(settings observe.Settings) func(context.Context) iter.Seq[observe.Observation] {
	d.resumable = true
	path := d.latest()
	return func(ctx context.Context) iter.Seq[observe.Observation] {
		return func(yield func(observe.Observation) bool) {
			if path == "" {
				return
			}
			switch err := readFigures(ctx, path, settings, yield); {
			case ctx.Err() != nil:
				d.interrupted.Store(true)
			case err != nil:
				d.notify.Warn(fmt.Errorf("the earlier watch was not resumed in full: %w", err))
			}
		}
	}
}

// latest returns the file that was written last, if that was recently.
func (d *Directory) latest() string {
	files := d.ownRecordings()
	if info, err := os.Stat(filepath.Join(d.path, resumeName)); err == nil && (len(files) == 0 || !info.ModTime().Before(files[len(files)-1].ModTime())) {
		files = append(files, info)
	}
	if len(files) == 0 || time.Since(files[len(files)-1].ModTime()) > resumeWithin {
		return ""
	}
	return filepath.Join(d.path, files[len(files)-1].Name())
}

func readFigures(ctx context.Context, path string, settings observe.Settings, yield func(observe.Observation) bool) error {
	r, err := Open(path)
	if err != nil {
		return err
	}
	defer r.Close()
	r.ReuseLists()
	servers := map[string]bool{}
	for ctx.Err() == nil {
		o, err := r.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case o.Settings != nil && !sameFigures(*o.Settings, settings):
			return fmt.Errorf("%s was recorded with other servers or selectors", path)
		case o.Reading != nil:
			servers[o.Source] = true
		case o.Contact != nil && servers[o.Source], o.AcceptLevel, o.Mark != "":
		default:
			continue
		}
		if !yield(o) {
			break
		}
	}
	return nil
}

// sameFigures allows for servers that were added after the first.
func sameFigures(a, b observe.Settings) bool {
	first := func(s observe.Settings) string {
		host, _, _ := strings.Cut(s.Target, " ")
		return host
	}
	return first(a) == first(b) && !slices.ContainsFunc(figureSettings, func(name string) bool { return a.Shown[name] != b.Shown[name] })
}

// rememberTrouble keeps the calm before a loss in memory for as long as the loss matters.
func (d *Directory) rememberTrouble(s *view.Snapshot) {
	some := func(r *view.Range) bool { return r != nil && r.Low > 0 }
	switch {
	case s.Storm != nil && s.Storm.Recovered == nil:
		d.lossBegan, d.troubleSeen = cmp.Or(d.lossBegan, s.Storm.Onset), s.Time
	case some(s.Streams.Missing) || slices.ContainsFunc(s.Groups, func(g view.Group) bool { return some(g.Missing) }):
		d.lossBegan, d.troubleSeen = cmp.Or(d.lossBegan, s.Time), s.Time
	case s.State != view.StateNoData:
		if d.lossBegan = (time.Time{}); s.Time.Sub(d.troubleSeen) > calmAfter {
			d.troubleBegan = time.Time{}
		}
	}
	d.troubleBegan = cmp.Or(d.troubleBegan, d.lossBegan)
	d.leadIn.keepBefore(d.troubleBegan)
}

// saveWhenDue writes the file to resume from, without waiting for the disk.
func (d *Directory) saveWhenDue(now time.Time) {
	if now.Before(d.nextSave) || !d.saving.TryLock() {
		return
	}
	contents := d.leadIn.contents()
	d.nextSave = now.Add(max(saveEvery, time.Duration(len(contents)/saveRate)*time.Second))
	go func() {
		defer d.saving.Unlock()
		d.save(contents)
	}()
}

// save replaces the file in one step. The caller holds saving.
func (d *Directory) save(contents []byte) {
	path := filepath.Join(d.path, resumeName)
	err := os.MkdirAll(d.path, 0o777)
	if err == nil {
		err = os.WriteFile(path+".new", contents, 0o666) //nolint:gosec // as for any recording, the umask decides
	}
	if err == nil {
		err = os.Rename(path+".new", path)
	}
	if failedBefore := d.saveFailed.Swap(err != nil); err != nil {
		if _ = os.Remove(path + ".new"); !failedBefore {
			d.notify.Warn(fmt.Errorf("a restart could not resume from --record-dir: %w", err))
		}
	}
}

// discardSaved removes the file to resume from, once a storm's recording has all that it had.
func (d *Directory) discardSaved() {
	d.saving.Lock()
	defer d.saving.Unlock()
	_ = os.Remove(filepath.Join(d.path, resumeName)) // if it stays, it is the older file and is not used
	d.saveFailed.Store(false)
}
