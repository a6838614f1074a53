package audit

import "time"

const (
	// moment is long enough for a client to see that its stream is open, and too short to be healthy.
	moment = 400 * time.Millisecond
	// mostRefusals ends a run of a client that retries fast. A few go on to longestRun, by which 2ⁿ overflows even a float.
	mostRefusals, longestRun = 60, 1100
	closedFor                = 8 * time.Second
	longHint                 = 9 * time.Second
	shortHint                = 200 * time.Millisecond
	// SubscribeWithin is how much longer a stream is held for a client that has not yet subscribed again.
	SubscribeWithin = 10 * time.Second
)

var hangUp = Answer{Kind: HangUp}

func refusals(most int) func(*player) {
	return func(p *player) {
		if p.lose() {
			p.refuse(hangUp, most, p.limit, p.limit)
		}
	}
}

func lateRefusals(hold time.Duration) func(*player) {
	return func(p *player) {
		if p.loseAfter(Answer{Hold: hold, Busy: true}) {
			p.refuse(hangUp, mostRefusals, p.limit, p.limit)
		}
	}
}

// statusRun is for a client that backs off from a broken connection, and not from an answer.
func statusRun(p *player) {
	shed := Answer{Kind: Status, Status: 503}
	if p.lose() && p.step(shed, p.patience) {
		p.refuse(shed, mostRefusals, p.limit, p.limit)
	}
}

func resetsInRow(p *player) {
	until := p.subject.Now() + p.patience
	for n := 0; n < 6 && p.subject.Now() < until; n++ {
		if !p.step(Answer{Hold: 3 * moment}, p.patience) {
			return
		}
	}
	p.step(Answer{Hold: 5 * time.Second}, 0) // time for a stray timer to open a second stream
}

func closedWith(code int) func(*player) {
	return func(p *player) { p.step(Answer{Hold: moment, End: Close, CloseCode: code}, p.patience) }
}

// refusedTwice does not stop at one refusal: if a client reconnects twice over, its next attempt is not yet a retry.
func refusedTwice(a Answer) func(*player) {
	return func(p *player) {
		if p.lose() && p.step(a, p.patience+2*p.last.delay()) {
			p.step(a, p.patience+4*p.last.delay())
		}
	}
}

func retryAfter(status int, asDate bool) func(*player) {
	return func(p *player) {
		if !p.lose() {
			return
		}
		asked := max(8*time.Second, 3*p.last.delay().Round(time.Second))
		a, wait := Answer{Kind: Status, Status: status, RetryAfter: asked, AsDate: asDate}, max(p.patience, 2*asked)
		if p.step(a, wait) && p.last.delay() < asked-time.Second {
			p.step(a, wait) // as in refusedTwice
		}
	}
}

func hinted(hint time.Duration, streams int) func(*player) {
	return func(p *player) {
		until := p.subject.Now() + p.patience
		for n := 0; n < streams && p.subject.Now() < until; n++ {
			if !p.step(Answer{Hold: moment, Hint: hint}, p.patience) {
				return
			}
		}
	}
}

// recovery lets the backoff grow, gives a stream, and then looks where the backoff stands.
func recovery(hold time.Duration, busy bool) func(*player) {
	const growFor, most = 7 * time.Second, 6
	return func(p *player) {
		if !p.trials[0].Fresh || !p.lose() {
			return
		}
		if survived := p.refuse(hangUp, most, growFor, p.patience); !p.last.Next.Came {
			// It has a limit on attempts, so stay below that.
			if survived < 2 || !p.restart() || !p.lose() || p.refuse(hangUp, survived-1, growFor, p.patience) == 0 || !p.last.Next.Came {
				return
			}
		}
		if p.step(Answer{Hold: hold + moment, Busy: busy}, p.patience) {
			p.refuse(hangUp, 4*most, 2*growFor-p.last.delay(), p.patience/2)
		}
	}
}

func expiredCursor(p *player) {
	// A client may present a cursor only once it has had two streams.
	if !p.loseAfter(Answer{Hold: 2 * time.Second}) || (!p.last.Next.WithCursor && !p.step(Answer{Hold: moment}, p.patience)) {
		return
	}
	for n := 0; n < 2 && p.last.Next.WithCursor; n++ {
		p.step(Answer{Kind: Status, Status: 410}, p.patience+4*p.last.delay())
	}
}

func noAnswer(p *player) {
	if !p.lose() || !p.step(Answer{Kind: NoAnswer}, p.patience) {
		return
	}
	keptOpen := p.last.delay() == 0
	p.step(Answer{Hold: 5 * moment}, 0)
	// That next attempt may have come from a second loop, which a new process does not have yet.
	if keptOpen && p.restart() {
		p.step(Answer{Kind: NoAnswer}, p.patience)
	}
}

func silentStream(p *player) {
	if p.step(Answer{Hold: 3 * moment, End: Silence}, p.patience) {
		p.step(Answer{Hold: 5 * moment}, 0)
	}
}

// steadyStream leaves the client alone. If it loses its stream all the same, it gets another, to see whether that repeats.
func steadyStream(busy bool) func(*player) {
	return func(p *player) {
		for range 2 {
			if p.step(Answer{Hold: p.limit, Busy: busy}, 0); p.err != nil || p.last.Lost == nil || !p.subject.Await(p.end).Came {
				return
			}
		}
	}
}

// subscriptions brings the client back, in several ways, to a server that has forgotten it.
func subscriptions(p *player) {
	stream := Answer{Hold: 3 * time.Second, Forget: true}
	if !p.loseAfter(stream) || p.last.subscriptions() == 0 {
		return
	}
	stream.Hold, stream.Expected = 3*moment, p.last.subscriptions()
	closing := stream
	closing.End, closing.CloseCode = Close, GoingAway
	for _, a := range []Answer{stream, hangUp, closing} {
		if !p.step(a, p.patience) || (a.Kind == Stream && p.last.subscriptions() < a.Expected) {
			return
		}
	}
	p.step(stream, 0)
}
