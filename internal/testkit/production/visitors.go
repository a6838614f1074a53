package production

import "math"

// crowd counts clients by the length of their visits: short, middling and long.
type crowd [3]float64

// Heavy-tailed visits are a mix of these multiples of Visit. Each kind holds a third of the streams, so that
// four in five visits are short ones.
var heavyTail = crowd{0.2, 1, 5}

func (c crowd) total() float64 { return c[0] + c[1] + c[2] }

func (c *crowd) add(other crowd, times float64) {
	for i := range c {
		c[i] += other[i] * times
	}
}

// take removes each client with a probability, and returns those that it took.
func (t *Tier) take(from *crowd, probability float64) (taken crowd) {
	for i := range from {
		taken[i] = t.some(from[i], probability)
	}
	from.add(taken, -1)
	return taken
}

// takeExactly removes a number of clients, as far as there are that many.
func (t *Tier) takeExactly(from *crowd, n float64) (taken crowd) {
	rest := from.total()
	for i := range from {
		if rest > 0 {
			rest -= from[i]
			taken[i] = min(from[i], n, max(n-rest, math.Floor(n*from[i]/(rest+from[i])+t.rng.Float64())))
			n -= taken[i]
		}
	}
	from.add(taken, -1)
	return taken
}

// some draws how many of n do something that each does with a probability.
func (t *Tier) some(n, probability float64) float64 {
	mean := n * min(1, probability)
	if probability >= 1 || mean <= 0 {
		return max(0, mean)
	}
	if mean > 30 {
		return min(n, max(0, math.Round(mean+math.Sqrt(mean*(1-probability))*t.rng.NormFloat64())))
	}
	drawn := 0.0
	for waited := t.rng.ExpFloat64(); waited < mean; waited += t.rng.ExpFloat64() {
		drawn++
	}
	return min(n, drawn)
}

func (t *Tier) poisson(mean float64) float64 { return t.some(1e12, mean/1e12) }

// kinds returns each kind's share of the streams, and its mean visit in seconds.
func (t *Tier) kinds() (shares, visits crowd) {
	if !t.HeavyTail {
		return crowd{0, 1, 0}, crowd{t.Visit, t.Visit, t.Visit}
	}
	visits.add(heavyTail, t.Visit)
	return crowd{1.0 / 3, 1.0 / 3, 1.0 / 3}, visits
}

// visits ends some visits, and returns those that begin.
func (t *Tier) visits() (newcomers crowd) {
	// Bursts last about 20 s, and leave the mean rate of arrivals as it is.
	t.burst += -t.burst/20 + math.Sqrt(2.0/20)*t.rng.NormFloat64()
	pace := t.Demand * math.Exp(t.Bursts*t.burst-t.Bursts*t.Bursts/2)
	var hurry float64
	if wanted := t.Connected() + t.Waiting() + t.Stranded(); t.Hurried {
		hurry = (t.Streams*t.Demand - wanted) / 10 / max(wanted, 1)
	}
	shares, visits := t.kinds()
	for i, visit := range visits {
		if shares[i] == 0 {
			continue
		}
		leave := 1/visit + max(0, -hurry)
		for _, s := range t.Servers {
			left := t.some(s.streams[i], leave)
			s.streams[i], t.proxy.hungUp = s.streams[i]-left, t.proxy.hungUp+left
			s.ages.thin(left, s.streams.total()+left)
		}
		t.waiting[i], t.stranded[i] = t.waiting[i]-t.some(t.waiting[i], leave), t.stranded[i]-t.some(t.stranded[i], leave)
		batch := max(1, math.Round(10*t.Bursts))
		newcomers[i] = batch * t.poisson(t.Streams*shares[i]*(pace/visit+max(0, hurry)*t.Demand)/batch)
	}
	return newcomers
}

// ages says when a server's streams reach their longest life. Visitors leave whatever their streams' age, so
// one scale thins them all.
type ages struct {
	due   map[int]float64
	scale float64
}

func (a *ages) thin(by, of float64) {
	if by >= of {
		a.due = nil
	} else if a.due != nil {
		a.scale *= 1 - by/of
	}
}

func (a *ages) add(second int, streams float64) {
	if a.due == nil {
		a.due, a.scale = map[int]float64{}, 1
	}
	a.due[second] += streams / a.scale
}

// opened notes when some new streams will be ended: at MaxLife, or up to a tenth sooner.
func (t *Tier) opened(s *Server, streams float64) {
	if t.MaxLife == 0 || streams == 0 {
		return
	}
	const lots = 4
	for range lots {
		s.ages.add(t.Second+t.MaxLife-t.rng.IntN(t.MaxLife/10+1), streams/lots)
	}
}

// expire ends the streams that are too old. Their clients reconnect at once.
func (t *Tier) expire(s *Server) (renewing crowd) {
	due := s.ages.due[t.Second] * s.ages.scale
	delete(s.ages.due, t.Second)
	if due == 0 {
		return renewing
	}
	return t.takeExactly(&s.streams, math.Floor(due+t.rng.Float64()))
}
