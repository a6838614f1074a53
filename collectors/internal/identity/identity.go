// Package identity decides when two things that are read are one server. It is pure.
//
// A server is a process, and not a set of labels. Two replicas of Prometheus, two jobs or two URLs can each
// give a view of one process, and a view is replaced by another when the target's labels change. The process
// is known by its address, by its start time, and by counters that never fall.
package identity

import (
	"net"
	"net/netip"
	"slices"

	"stormwatch/collectors/internal/series"
)

// CommonStart is how many servers may share a start time before it tells nothing about any of them.
const CommonStart = 16

var (
	// ReplicaLabels tell the members of a pair of Prometheus servers apart.
	ReplicaLabels = []string{"prometheus_replica", "replica", "__replica__"}
	// readerLabels say who read a server, and nothing about the server.
	readerLabels = slices.Concat(ReplicaLabels, []string{"prometheus", "prometheus_shard", "receive_replica", "monitor", "job", "service", "endpoint"})
	// placeLabels say where a server runs. The same address is used again in another place.
	placeLabels = []string{"cluster", "namespace", "pod"}
)

// View is one way in which a server is read.
type View struct {
	// Address is where it is read, usually host:port.
	Address string
	// Labels are those of the target, and not of any one series.
	Labels series.Labels
	Trail  Trail
}

// Same reports whether two views are of one server. together says that both were read at the same time. It is
// false when one began after the other had ended.
func Same(a, b View, together bool) bool {
	e := compare(a.Trail, b.Trail)
	elsewhere := differIn(a.Labels, b.Labels, func(name string) bool { return slices.Contains(placeLabels, name) })
	switch {
	case together && (e.differ || elsewhere):
		return false
	case a.Address != b.Address || a.Address == "" && a.Labels.Get("job") != b.Labels.Get("job"):
		// Servers that start in the same instant behind one load balancer also count alike.
		return e.sameStart && !e.differ && (e.counting || e.preciseStart) && (!together || !peers(a, b))
	case !together:
		return e.sameStart || !elsewhere
	}
	return e.sameStart || e.countersAgree || onlyReadersDiffer(a, b)
}

// differIn reports whether both have one of some labels, with different values.
func differIn(a, b series.Labels, counts func(name string) bool) bool {
	return slices.ContainsFunc(a, func(l series.Label) bool {
		other := b.Get(l.Name)
		return other != "" && other != l.Value && counts(l.Name)
	})
}

// onlyReadersDiffer is for a server that shows nothing of its process. Without a port, two jobs may be two
// programs on one host.
func onlyReadersDiffer(a, b View) bool {
	_, _, err := net.SplitHostPort(a.Address)
	return !differIn(a.Labels, b.Labels, func(name string) bool {
		return !slices.Contains(readerLabels, name) || (name == "job" && err != nil)
	})
}

// peers reports whether two addresses look like entries in one list of servers.
func peers(a, b View) bool {
	pod := a.Labels.Get("pod")
	return a.Labels.Get("job") == b.Labels.Get("job") && formOf(a.Address) == formOf(b.Address) && (pod == "" || pod != b.Labels.Get("pod"))
}

// form is the way in which an address is written.
type form struct{ ip, v6, loopback bool }

func formOf(address string) form {
	host, _, err := net.SplitHostPort(address)
	if err != nil {
		host = address
	}
	ip, err := netip.ParseAddr(host)
	return form{ip: err == nil, v6: ip.Is6(), loopback: ip.IsLoopback() || host == "localhost"}
}
