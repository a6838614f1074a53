package streams

import (
	"stormwatch/model/internal/estimator"
	"stormwatch/model/internal/ledger"
	"stormwatch/model/internal/timeline"
	"stormwatch/model/observe"
)

// A round is at least this many seconds long, so that the baseline of a fast source does not take endless rounds.
const shortestRound = 4.9

// account is a ledger with its estimator. A layer has one, and so has each of its groups.
type account struct {
	book ledger.Book
	// whole is the state after the last whole round, and now that with the open round as it stands.
	whole, now estimator.Estimator
	// known is what was known beside the ledger at any tick of the open round.
	known    estimator.Round
	estimate estimator.Estimate
	// others is how many of the streams were other connections, in the last calm.
	others float64
	// hidden is how many missing clients those may be hiding, as of when the range was last widened.
	hidden  float64
	widened timeline.Instant
}

// step brings the estimate up to date. behind holds a proxy's servers, whose cuts count where they are the larger.
func (a *account) step(known estimator.Round, closing bool, behind *ledger.Book) {
	a.known.Blocked, a.known.Atypical = a.known.Blocked || known.Blocked, a.known.Atypical || known.Atypical
	a.known.Rotating = a.known.Rotating || known.Rotating
	take, r, base := (*ledger.Book).Peek, a.known, a.whole.Baseline
	if closing {
		take = (*ledger.Book).Close
	}
	r.Round = take(&a.book, base.MostClosing())
	if behind != nil {
		servers := take(behind, min(base.Leaving, base.MostClosing()))
		if r.Compared = r.Compared || servers.Compared; servers.Cut+servers.Delisted > r.Cut {
			r.Cut, r.CutFor = servers.Cut+servers.Delisted, servers.CutFor
		}
	}
	if a.now = a.whole.Step(r); closing {
		a.whole, a.known = a.now, estimator.Round{}
	} else if a.now.Estimate().Age == 0 {
		a.whole.Baseline = a.now.Baseline
	}
	a.estimate = a.now.Estimate()
	// A scrape that has just failed does not end the quiet in which clients are seen to stay away.
	if whole := a.whole.Estimate(); !closing && r.Unread > 0 && r.Cut+r.Delisted+r.Dead == 0 && !r.Blocked && whole.Quiet > 0 {
		a.estimate.Quiet, a.estimate.Silence = whole.Quiet, whole.Silence
	}
}

func (a *account) settle() {
	a.whole, a.now, a.hidden = a.whole.Settled(), a.now.Settled(), 0
	a.estimate = a.now.Estimate()
}

// Baseline is what the layer does in calm times.
func (l *Layer) Baseline() estimator.Baseline { return l.account.now.Baseline }

// post enters a change in the ledger. beganInRun is set for a process that started after the layer was first read,
// and other when the reading does not follow on from the last.
func (in *instance) post(c *change, r *observe.Reading, beganInRun, other bool) {
	l := in.layer
	l.posted = true
	if r.Active == nil && in.hasActive {
		in.loseSight()
		return
	}
	// After a graceful reload, a proxy's old process keeps its streams out of sight, and nobody rushes back.
	if usual := l.Baseline().Opened * c.seconds(); c.restarted && l.IsProxy() && float64(c.accepted+c.shed)-usual < float64(c.before)/4 {
		c.restarted, c.ended, c.fell, c.before = false, 0, 0, 0
		in.leavePages((*ledger.Server).Hide)
	}
	// A server that joins later may hold the clients of another, but those of the first round were there all along.
	adopted := other || (c.from == 0 && (l.first == 0 || (!beganInRun && c.at.Since(l.first) < l.cadence))) || (c.from != 0 && !in.hasActive && r.Active != nil)
	if in.page == nil {
		in.page = l.account.book.Add()
	}
	in.page.Post(c.entry(orZero(r.Active), r.Accepted != nil, adopted))
	in.postParts(c, adopted)
}

func (in *instance) eachPage(do func(*ledger.Server)) {
	if in.layer.posted = true; in.page != nil {
		do(in.page)
	}
	for _, p := range in.parts {
		if p.page != nil {
			do(p.page)
		}
	}
}

// loseSight takes an instance's streams out of the sums. With its port closed, they are known to be gone.
func (in *instance) loseSight() {
	if in.eachPage((*ledger.Server).LoseSight); in.source.Refused && in.key == "" {
		in.eachPage((*ledger.Server).Die)
	}
	for _, h := range in.upstreams {
		h.page.LoseSight()
	}
}

// leavePages closes an instance's pages in every ledger.
func (in *instance) leavePages(how func(*ledger.Server)) {
	in.eachPage(how)
	for _, p := range in.parts {
		p.page = nil
	}
	for _, h := range in.upstreams {
		h.page.Hide()
	}
	in.page, in.upstreams = nil, nil
}

// settleRound steps the layer's accounts, if there is anything new.
func (l *Layer) settleRound(known estimator.Round) {
	a, now := &l.account, l.run.Now
	if l.reporting == 0 {
		a.book.Pass(secondsAt(now))
	}
	// The first round waits until every instance has had its turn to be read.
	closing := a.book.Seconds() >= max(shortestRound, 0.9*l.cadence.Seconds()) && a.book.Complete(l.cadence.Seconds())
	if !l.posted && !closing {
		a.known.Blocked = a.known.Blocked || known.Blocked
		return
	}
	known.Rotating = l.rotating()
	l.posted, l.stepped = false, now
	a.step(known, closing, &l.behind)
	l.groups.step(l, known, closing)
}

// Probed is what the probes say of their clients at a tick.
type Probed struct {
	Followed int
	// Troubled is set while any of them is away or a fault is in force.
	Troubled bool
	// Starting is set while a fleet makes its first connections, and Mass when many have just lost their streams together.
	Starting, Mass bool
}

// Account brings every estimate up to date.
func (t *Tiers) Account(p Probed) {
	blocked := t.blocked(p.Starting)
	for _, l := range t.layers {
		// A server may have far more clients than a probe sees, so it is left to its own figures.
		l.settleRound(estimator.Round{Blocked: blocked, Atypical: p.Starting || (p.Mass && l.IsProbe() && !l.IsLog())})
	}
	if p.Troubled {
		t.troubledAt = t.run.Now
	}
	if t.followsAll(p.Followed); t.covered && t.run.Now.Since(t.troubledAt) > Window {
		t.Accept()
	}
	t.missing = t.combine()
}

// followsAll decides whether the probes follow nearly every client. The servers' count swings in a storm, so
// what was decided before one holds through it.
func (t *Tiers) followsAll(followed int) {
	l := t.Primary()
	if followed == 0 || l == nil || l.IsProbe() {
		t.covered = followed > 0
		return
	}
	streams := float64(followed)
	for _, probe := range t.layers {
		if probe.IsProbe() {
			streams = max(streams, float64(probe.gauges.active))
		}
	}
	e := l.account.estimate
	t.covered = streams >= 0.9*(e.Open+e.Likely) || (t.covered && t.run.Now.Since(t.troubledAt) <= 2*max(Window, l.cadence))
}

// Covered reports whether probes follow nearly every client, and so count the missing ones exactly.
func (t *Tiers) Covered() bool { return t.covered }

// Accept takes the open streams as all that there should be.
func (t *Tiers) Accept() {
	for _, l := range t.layers {
		l.account.settle()
		for _, g := range l.groups.all {
			g.account.settle()
		}
	}
}

// Missing is the estimate for the whole system at the latest tick.
func (t *Tiers) Missing() estimator.Estimate { return t.missing }

// Began is when the loss behind an estimate of the layer did.
func (l *Layer) Began(e estimator.Estimate) timeline.Instant {
	return l.stepped.Add(-observe.Millis(e.Age * 1000))
}

// combine takes the estimate of the best layer. A proxy in front still sees the streams of servers that cannot be
// read, and a group can show a loss that is too small to show in the total.
func (t *Tiers) combine() estimator.Estimate {
	l := t.Primary()
	if l == nil {
		return estimator.Estimate{}
	}
	m := l.widen(l.account.estimate)
	for _, proxy := range t.layers {
		if proxy != l && proxy.IsProxy() && proxy.Level().Known && proxy.account.estimate.Doubt != estimator.Unread {
			m = t.cover.step(m, l, proxy)
			break
		}
	}
	low, likely, high := l.groups.judge(m, &l.account.now)
	m.Low, m.Likely, m.High = max(m.Low, low), max(m.Likely, likely), max(m.High, high)
	return m
}
