package recording

import (
	"sync"

	"stormwatch/model/observe"
)

// maxWaiting is about a fifth of a second of compressing, in the units of [cost].
const maxWaiting = 100_000

// Queue takes the work of recording off its caller's time: jobs run in order, on another goroutine. A
// caller that outruns them, such as a simulation, is held back. The zero value is ready for use.
type Queue struct {
	mu      sync.Mutex
	changed sync.Cond
	waiting []func()
	cost    int
	running bool
}

// Observations returns a function that queues each observation for record.
func (q *Queue) Observations(record func(observe.Observation)) func(observe.Observation) {
	return func(o observe.Observation) { q.add(cost(o), func() { record(o) }) }
}

// Add queues a short job.
func (q *Queue) Add(job func()) { q.add(1, job) }

// cost is about the number of JSON objects in an observation.
func cost(o observe.Observation) int {
	switch {
	case o.Probe != nil:
		return 2 + len(o.Probe.Clients) + len(o.Probe.Events)
	case o.Census != nil:
		return 2 + len(o.Census.Clients)
	case o.Reading != nil:
		return 4 + 2*len(o.Reading.Parts) + len(o.Reading.Upstreams)
	}
	return 1
}

func (q *Queue) add(cost int, job func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.cost > maxWaiting {
		q.changed.Wait()
	}
	q.waiting, q.cost = append(q.waiting, job), q.cost+cost
	if !q.running {
		q.running, q.changed.L = true, &q.mu
		go q.run()
	}
}

func (q *Queue) run() {
	for jobs := q.take(); jobs != nil; jobs = q.take() {
		for i, job := range jobs {
			job()
			jobs[i] = nil // a page can be large
		}
	}
}

func (q *Queue) take() (jobs []func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	jobs, q.waiting, q.cost, q.running = q.waiting, nil, 0, q.waiting != nil
	q.changed.Broadcast()
	return jobs
}

// Wait returns once the jobs that are queued now have run.
func (q *Queue) Wait() {
	done := make(chan struct{})
	q.Add(func() { close(done) })
	<-done
}
