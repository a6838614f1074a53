// Package report writes a run up for people (HTML, Markdown) and a drill's verdict for CI (JUnit).
package report

import (
	"cmp"
	"math"
	"slices"
	"time"

	"stormwatch/internal/output/internal/format"
	"stormwatch/model"
	"stormwatch/model/view"
)

// What a run keeps, whatever its length.
const (
	maxStorms   = 100
	maxCharted  = 6
	maxFindings = 200
	maxDoubts   = 10
	maxParts    = 500
	// Marks, storms and actions are kept apart from the rest of the log, so that a flapping source cannot push them out.
	maxKeyEvents   = 300
	maxOtherEvents = 100
)

// Run is what a report needs to know about one run. It is not safe for concurrent use.
type Run struct {
	name  string
	began time.Time
	last  *view.Snapshot
	cut   bool
	// unmeasured is the time without data, and earlierStorms that in every storm but the latest.
	unmeasured, earlierStorms time.Duration
	// staged is set once an action was sent.
	staged bool
	// read is the run as it stood at its latest reading, and silentEnd how much of it a report leaves out after that.
	read      lastReading
	silentEnd time.Duration
	sheds     shedTotals
	// whole follows all the clients, in storms and out of them. deployed is when the first deploy began.
	whole    part
	deployed time.Time
	// route is the latest that was named.
	route string

	storms []*storm
	// findings holds the latest wording of each finding that was ever made, oldest first.
	findings []findingSpan
	// doubts holds the latest of them, whether or not they still stand.
	doubts []doubtSpan
	// lastStale is the latest snapshot of a storm in which some clients were not converged.
	lastStale *view.Snapshot

	keyEvents, otherEvents []view.LogEntry
	logged                 int
	deploy                 deploySteps
	restarted              bool
}

// findingSpan is a finding and the time for which it stood.
type findingSpan struct {
	view.Finding
	from, to time.Time
	// worst is its evidence as worded when there were the fewest streams or, where streams are not counted, the most
	// were missing. streams and missing are those numbers.
	worst            string
	streams, missing int64
}

// doubtSpan is a doubt and the time for which it stood.
type doubtSpan struct {
	text     string
	from, to time.Time
}

// NewRun returns an empty run. The name is the recording's or the drill's.
func NewRun(name string) *Run {
	return &Run{name: model.Plain(name), last: model.NewFold().Snapshot()}
}

// Add takes the run's next snapshot. Give it every one: peaks and times are read from them.
func (r *Run) Add(s *view.Snapshot) {
	if s.Time.Unix() <= 0 {
		return // from before the first tick
	}
	if !r.Empty() && r.last.State == view.StateNoData {
		r.unmeasured += s.Time.Sub(r.last.Time)
	}
	r.began, r.route = cmp.Or(r.began, s.Time), cmp.Or(s.Streams.Route, r.route)
	r.addLog(s.Log)
	r.sheds.add(s)
	r.addStorm(s)
	r.whole.followAll(s)
	if s.Deploy != nil {
		r.deployed = cmp.Or(r.deployed, s.Deploy.Began)
	}
	r.noteReading(s)
	for _, f := range s.Findings {
		r.addFinding(f, s)
	}
	for _, doubt := range s.Doubts {
		r.addDoubt(doubt, s.Time)
	}
	r.last = s
}

// SetCut tells the reader that the run went on after its last snapshot, as when its recorder was killed.
func (r *Run) SetCut() { r.cut = true }

// Empty reports whether there is nothing to write up.
func (r *Run) Empty() bool { return r.began.IsZero() }

func (r *Run) addStorm(s *view.Snapshot) {
	if s.Storm == nil {
		return
	}
	if n := len(r.storms); n == 0 || r.storms[n-1].Number != s.Storm.Number {
		if n > 0 {
			r.storms[n-1].supersede(s)
			r.earlierStorms += r.storms[n-1].length()
		}
		r.storms = append(r.storms[max(0, n-maxStorms+1):], &storm{shedBefore: r.sheds.at(s.Storm.Onset)})
		r.dropShortestChart()
	}
	latest := r.storms[len(r.storms)-1]
	if latest.Recovered == nil && len(s.Clients.Worst) > 0 {
		r.lastStale = s
	}
	latest.follow(s)
	r.staged = r.staged || latest.caused()
}

// dropShortestChart drops the series of the shortest storm, when too many have theirs. The latest may yet grow.
func (r *Run) dropShortestChart() {
	charted := slices.DeleteFunc(slices.Clone(r.storms[:len(r.storms)-1]), func(s *storm) bool { return s.history == nil })
	if len(charted) >= maxCharted {
		slices.Reverse(charted) // of equals, the earliest stays
		shortest := slices.MinFunc(charted, func(a, b *storm) int { return cmp.Compare(a.length(), b.length()) })
		shortest.dropCharts()
	}
}

func (r *Run) addFinding(f view.Finding, s *view.Snapshot) {
	i := slices.IndexFunc(r.findings, func(seen findingSpan) bool { return same(seen.Finding, f) })
	if i < 0 {
		r.findings = append(r.findings[max(0, len(r.findings)-maxFindings+1):], findingSpan{from: s.Time, streams: math.MaxInt64})
		i = len(r.findings) - 1
	}
	seen := &r.findings[i]
	seen.Finding, seen.to = f, s.Time
	streams, missing := *cmp.Or(s.Streams.Active, &seen.streams), cmp.Or(s.Streams.Missing, &view.Range{}).Estimate
	if streams <= seen.streams && (s.Streams.Active != nil || missing >= seen.missing) {
		seen.worst, seen.streams, seen.missing = f.Evidence, streams, missing
	}
}

func (r *Run) addDoubt(text string, at time.Time) {
	i := slices.IndexFunc(r.doubts, func(seen doubtSpan) bool { return seen.text == text })
	if i < 0 {
		r.doubts = append(r.doubts[max(0, len(r.doubts)-maxDoubts+1):], doubtSpan{text: text, from: at})
		i = len(r.doubts) - 1
	}
	r.doubts[i].to = at
}

func same(a, b view.Finding) bool { return a.ID == b.ID && a.Cohort == b.Cohort }

func among(list []view.Finding, f view.Finding) bool {
	return slices.ContainsFunc(list, func(other view.Finding) bool { return same(other, f) })
}

var keyKinds = []view.LogKind{view.LogStorm, view.LogRecovered, view.LogAction, view.LogMark, view.LogFinding, view.LogDeploy}

// addLog keeps the entries that the previous snapshot did not have.
func (r *Run) addLog(log []view.LogEntry) {
	for _, entry := range format.NewEntries(r.last.Log, log) {
		r.logged++
		r.staged = r.staged || entry.Kind == view.LogAction
		r.restarted = r.restarted || entry.Kind == view.LogRestart
		if slices.Contains(keyKinds, entry.Kind) && !r.deploy.continued(entry) {
			r.keyEvents = append(r.keyEvents[max(0, len(r.keyEvents)-maxKeyEvents+1):], entry)
		} else {
			r.otherEvents = append(r.otherEvents[max(0, len(r.otherEvents)-maxOtherEvents+1):], entry)
		}
	}
}

// log returns the entries that were kept, in order of time.
func (r *Run) log() []view.LogEntry {
	log := slices.Concat(r.keyEvents, r.otherEvents)
	slices.SortStableFunc(log, func(a, b view.LogEntry) int { return a.At.Compare(b.At) })
	return log
}
