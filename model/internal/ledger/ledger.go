// Package ledger is the arithmetic of open streams. For each server and each round of readings,
//
//	open' = open + opened - closed
//
// A restart closes all that the server held. With a bare gauge, opened is 0 and closed is the net fall.
// Counts are in streams, and times in seconds. The package is pure, and estimates nothing.
package ledger

import "slices"

// Readings that lie further apart than this, in seconds, can miss a stream that moves or count it twice.
const simultaneous = 2

// Entry is one reading of one server.
type Entry struct {
	// At is its time, and Open the streams that were open then.
	At, Open float64
	// Opened, Refused and Abandoned count what happened since the server's last entry.
	Opened, Refused, Abandoned float64
	// Left counts the streams that their own clients are known to have ended. They are not among the closed.
	Left float64
	// Counted is set when Opened comes from a counter.
	Counted   bool
	Restarted bool
	// Adopted is set when the streams were open before anyone looked, so that they are no gain.
	Adopted bool
}

// Round is what happened while every readable server was read at least once.
type Round struct {
	Seconds float64
	// Open counts the streams on the readable servers at its end, and Gained how many more that is than at its start.
	Open, Gained float64
	// Held is the open streams summed over time, in stream-seconds.
	Held                               float64
	Opened, Closed, Refused, Abandoned float64

	// Cut is the part of Closed that no visitor chose. It began CutFor seconds before the round's end.
	Cut, CutFor float64
	// Unread counts the streams on servers that stopped answering, and Delisted those on servers that discovery
	// dropped before they were known to be dead. Either may still be open.
	Unread, Delisted float64
	// Found and Dead count earlier unread streams: those that were still there, and those that were not.
	Found, Dead float64

	// Counted is set when every server counts the streams that it opens.
	Counted bool
	// Compared is set when there are several servers, so that a cut on one of them would show.
	Compared bool
	// Emptied is set when a server lost all its streams, or went out of sight with them.
	Emptied bool
	// Staggered is set when the servers were read at different moments.
	Staggered bool
	// Partial is set for a round that is still open.
	Partial bool
}

// Book holds the servers whose streams add up.
type Book struct {
	servers []*Server
	// sums has the parts of the open round that need no comparison of servers.
	sums Round
	// began is when the open round did, and latest the time of the newest entry.
	began, latest float64
}

// Server is one server's page of a book.
type Server struct {
	book            *Book
	open, at        float64
	unread, removed bool
	counted         bool
	row             row
	excess          excess
}

// row is what one server did in the open round. Wiped counts the streams that a restart closed.
type row struct {
	posted, lost                                 bool
	seconds, held, opened, closed, wiped, gained float64
}

// Add opens a page for a server that holds nothing yet.
func (b *Book) Add() *Server {
	s := &Server{book: b}
	b.servers = append(b.servers, s)
	return s
}

// Post enters a reading.
func (s *Server) Post(e Entry) {
	b, before, seconds := s.book, s.open, 0.0
	if b.began == 0 {
		b.began = e.At
	}
	if s.at != 0 {
		seconds = max(0, e.At-s.at)
	}
	if s.unread {
		before = s.find(e.Restarted)
	}
	if e.Adopted {
		before, seconds, e.Opened = e.Open, 0, 0
	}
	closed := before + e.Opened - e.Open - e.Left
	switch {
	case e.Restarted:
		s.row.wiped, closed = s.row.wiped+before, max(closed, before)
	case s.at == 0:
		closed = max(closed, 0)
	}
	s.row.posted, s.row.seconds = true, s.row.seconds+seconds
	s.row.closed, s.row.held = s.row.closed+closed, s.row.held+(before+e.Open)/2*seconds
	s.row.opened, s.row.gained = s.row.opened+e.Opened, s.row.gained+e.Open-before
	b.sums.Gained, b.sums.Opened = b.sums.Gained+e.Open-before, b.sums.Opened+e.Opened
	b.sums.Refused, b.sums.Abandoned = b.sums.Refused+e.Refused, b.sums.Abandoned+e.Abandoned
	s.open, s.at, s.unread, s.counted, b.latest = e.Open, e.At, false, e.Counted, max(b.latest, e.At)
}

// LoseSight takes the server's streams out of the sum, as it no longer answers.
func (s *Server) LoseSight() {
	if b := s.book; !s.unread {
		s.unread, s.row.lost = true, true
		b.sums.Unread, b.sums.Gained = b.sums.Unread+s.open, b.sums.Gained-s.open
	}
}

// find takes back a server that answers again, and returns the streams that it is still to account for.
func (s *Server) find(restarted bool) float64 {
	sums := &s.book.sums
	switch {
	case s.row.lost: // Within one round, it is as if no reading had been missed.
		sums.Unread, s.row.lost = sums.Unread-s.open, false
	case restarted:
		sums.Dead += s.open
		return 0
	default:
		sums.Found += s.open
	}
	sums.Gained += s.open
	return s.open
}

// Die says that the server's process is gone, and its streams with it.
func (s *Server) Die() {
	s.LoseSight()
	s.book.sums.Dead, s.open = s.book.sums.Dead+s.open, 0
}

// Remove closes the page. A server that had stopped answering in an earlier round is taken to be dead.
func (s *Server) Remove() {
	if s.removed = true; s.unread && !s.row.lost {
		s.Die()
		return
	}
	s.LoseSight()
	s.book.sums.Unread, s.book.sums.Delisted = s.book.sums.Unread-s.open, s.book.sums.Delisted+s.open
}

// Hide closes the page of a process that lives on out of sight, as a proxy's does after a graceful reload.
func (s *Server) Hide() {
	s.LoseSight()
	s.removed = true
}

// Pass lets time go by while no server can be read.
func (b *Book) Pass(now float64) {
	if b.began != 0 {
		b.latest = max(b.latest, now)
	}
}

// Seconds is the length of the open round so far.
func (b *Book) Seconds() float64 { return b.latest - b.began }

// Complete reports whether every server has been read in the open round. One that has just missed a reading
// is waited for until its next, as one failed scrape says little.
func (b *Book) Complete(interval float64) bool {
	return !slices.ContainsFunc(b.servers, func(s *Server) bool {
		if s.unread {
			return s.row.lost && !s.removed && s.open > 0 && b.latest-s.at < 2.1*interval
		}
		return !s.row.posted
	})
}

// Peek returns the open round as it stands. leaving is the share of the streams that ordinarily closes in a second.
func (b *Book) Peek(leaving float64) Round { return b.round(leaving, true) }

// Close ends the open round and returns it.
func (b *Book) Close(leaving float64) Round {
	r := b.round(leaving, false)
	b.servers = slices.DeleteFunc(b.servers, func(s *Server) bool { return s.removed })
	b.sums, b.began = Round{}, b.latest
	return r
}

func (b *Book) round(leaving float64, partial bool) Round {
	r, earliest := b.sums, b.latest
	r.Seconds, r.Partial, r.Counted = b.Seconds(), partial, true
	var peers control
	for _, s := range b.servers {
		r.Closed, r.Held, r.Counted = r.Closed+s.row.closed, r.Held+s.row.held, r.Counted && (s.counted || s.at == 0)
		r.Emptied = r.Emptied || s.row.lost || s.row.wiped > 0 || (s.open == 0 && s.row.gained < 0)
		if peers = peers.with(s, 1); !s.unread && s.at != 0 {
			r.Compared = r.Compared || (r.Open > 0 && s.open > 0)
			r.Open, earliest = r.Open+s.open, min(earliest, s.at)
		}
	}
	r.Staggered = b.latest-earliest > simultaneous
	for _, s := range b.servers {
		next, cut, over := s.excess.with(s, max(leaving, peers.leavingBeside(s)), s.toleranceIn(r))
		if r.Cut += cut; cut > 0 {
			r.CutFor = max(r.CutFor, over)
		}
		if !partial {
			s.excess, s.row = next, row{}
		}
	}
	r.Cut = max(0, r.Cut)
	return r
}
