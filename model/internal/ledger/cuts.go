package ledger

// A visitor's leaving does not depend on which server holds the stream. So the other servers are a control
// group, and what one server closes beyond their share was cut, by a drain, a crash or anything else.
//
//	ordinary = held × max(the baseline's rate of leaving, the other servers' rate)
//	evidence' = max(0, evidence + closed - tolerance × ordinary)
//
// This is a cumulative-sum test, which finds a slow drain as well as a sudden loss. Once the evidence is
// enough, everything that the server closed beyond the ordinary since the evidence began is cut. A server
// that is not shrinking is not being cut: it may hold the newest visitors, who leave soonest.
const (
	// unevenness is how many times the ordinary a server that takes new streams may close for good.
	unevenness = 1.5
	// enoughStreams keeps chance out: ordinary closes reach it about once in 2,000 runs.
	enoughStreams = 10
	// enoughShare keeps out the unevenness of large servers, which chance alone would not explain.
	enoughShare = 0.05
)

// control sums the servers of a round: all of them, and the calm ones that were not being cut.
type control struct {
	all, calm closes
	open      float64
}

type closes struct{ closed, held float64 }

func (c closes) plus(r row, times float64) closes {
	return closes{c.closed + (r.closed-r.wiped)*times, c.held + r.held*times}
}

// with adds a server, or with a count of -1 takes it away.
func (c control) with(s *Server, count float64) control {
	if c.all = c.all.plus(s.row, count); !s.excess.cutting && s.row.wiped == 0 {
		c.calm = c.calm.plus(s.row, count)
	}
	if !s.unread {
		c.open += s.open * count
	}
	return c
}

// leavingBeside is the share of the other servers' streams that closed in a second. It is the server's own
// when it is all but alone, since nothing then tells a cut from falling demand.
func (c control) leavingBeside(s *Server) float64 {
	others, enough := c.with(s, -1), s.row.held*enoughShare
	switch {
	case others.calm.held > enough:
		return others.calm.closed / others.calm.held
	case others.all.held > enough:
		return others.all.closed / others.all.held
	case s.excess.cutting || s.row.held == 0 || others.open > s.open*enoughShare:
		return 0
	}
	return (s.row.closed - s.row.wiped) / s.row.held
}

// excess is one server's run of closing more than its share.
type excess struct {
	evidence float64
	// closed is what it closed beyond the ordinary over the seconds of the run, until that is booked as cut.
	// shrank is how many fewer streams it has for it.
	closed, seconds, shrank float64
	cutting                 bool
}

// toleranceIn is how many times the ordinary a server may close in a round. One that is given none of the new
// streams holds only older visitors, so it has no reason to close more than the others.
func (s *Server) toleranceIn(r Round) float64 {
	if s.counted && s.row.opened == 0 && r.Opened*s.open >= enoughStreams*max(1, r.Open) {
		return 1
	}
	return unevenness
}

// with adds the server's row. It returns the streams to book as cut, and over how many seconds they were.
func (x excess) with(s *Server, leaving, tolerance float64) (next excess, cut, over float64) {
	if !s.row.posted {
		return x, 0, 0
	}
	ordinary := leaving * s.row.held
	if s.row.wiped > 0 {
		return excess{}, x.closed + s.row.wiped, x.seconds + s.row.seconds
	}
	x.evidence, x.closed, x.seconds = x.evidence+s.row.closed-tolerance*ordinary, x.closed+s.row.closed-ordinary, x.seconds+s.row.seconds
	x.shrank -= s.row.gained
	enough := max(enoughStreams, enoughShare*s.open)
	switch {
	case x.evidence <= 0, x.cutting && s.row.gained >= 0:
		return excess{}, 0, 0
	case x.cutting || (x.evidence >= enough && x.shrank >= enough/2):
		return excess{evidence: min(x.evidence, enough), cutting: true}, x.closed, x.seconds
	}
	return x, 0, 0
}
