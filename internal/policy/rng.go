package policy

import (
	"math/rand/v2"
	"time"
)

// RNG is a client's chance. A simulation may share one among all its clients.
type RNG struct {
	// Stream delays have their own source, so that a seed gives the same ones however many polls fall between.
	delays, others rand.PCG
}

// NewRNG returns the chance of the nth client under a seed.
func NewRNG(seed uint64, n int) (r RNG) {
	// Neighbouring seeds would give neighbouring clients related draws; mixing them once does not.
	mixer := rand.NewPCG(seed, uint64(n)*0x9e3779b97f4a7c15)
	r.delays.Seed(mixer.Uint64(), mixer.Uint64())
	r.others.Seed(mixer.Uint64(), mixer.Uint64())
	return r
}

// Float64 is uniform in [0, 1), and leaves the stream delays as they would have been.
func (r *RNG) Float64() float64 { return rand.New(&r.others).Float64() }

func (r *RNG) forDelay() float64 { return rand.New(&r.delays).Float64() }

func (r *RNG) within(span time.Duration) time.Duration {
	return time.Duration(r.Float64() * float64(span))
}
