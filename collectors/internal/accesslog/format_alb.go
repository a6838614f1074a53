package accesslog

// albClientLeft is the status for a client that left before the answer.
const albClientLeft = 460

var alb = format{name: "AWS ALB", parse: parseALB}

func parseALB(line string, r *request) bool {
	f := fields{rest: line}
	switch f.word() {
	case "http", "https", "h2", "grpcs", "ws", "wss":
	default:
		return false
	}
	r.end = f.time(isoTime(f.word()))
	f.skip(1)
	r.address = withoutPort(f.word())
	f.skip(4) // the target, and three timers that stop at the headers
	r.status = f.status()
	r.abandoned = r.status == albClientLeft
	f.skip(3)
	r.setRequestLine(f.quoted())
	r.agent = f.quoted()
	f.skip(3)
	for range 3 {
		f.quoted() // the trace id, domain and certificate
	}
	f.skip(1)
	r.start = f.time(isoTime(f.word()))
	r.end = max(r.end, r.start)
	return !f.bad
}
