package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"stormwatch/model"
)

// ErrMachine is wrapped by the error of a fleet that this machine has too few files or ports for.
var ErrMachine = errors.New("the fleet does not fit on this machine")

// spareFiles are kept for the control port, name lookups and the rest of the program.
const spareFiles = 64

func checkLimits(clients int, sources []netip.Addr) error {
	if limit, known := fileLimit(); known && uint64(clients+spareFiles) > limit {
		return fmt.Errorf("%w: %s need %s open files, and the limit is %s\nRaise it with 'ulimit -n %d' (LimitNOFILE in systemd, --ulimit in Docker), or run several smaller agents",
			ErrMachine, model.CountOf(clients, "client"), model.Count(clients+spareFiles), model.Count(int(limit)), clients+spareFiles)
	}
	for _, source := range sources {
		probe, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp", netip.AddrPortFrom(source, 0).String())
		if err != nil {
			return fmt.Errorf("source address %s is not one of this machine's: %s", source, describe(err))
		}
		probe.Close()
	}
	if ports, known := portsPerAddress(); known && clients > ports*max(len(sources), 1) {
		return fmt.Errorf("%w: %s need a port each, and a source address has %s\nGive --source-address %d times, or widen net.ipv4.ip_local_port_range with sysctl",
			ErrMachine, model.CountOf(clients, "client"), model.Count(ports), (clients+ports-1)/ports)
	}
	return nil
}

// localCause says what this machine ran out of, if that is why err happened.
func localCause(err error) string {
	errno, _ := errors.AsType[syscall.Errno](err)
	lookup, isLookup := errors.AsType[*net.DNSError](err) // it keeps only the text of its cause
	switch {
	case slices.Contains(outOfFiles, errno), isLookup && strings.Contains(lookup.Err, syscall.EMFILE.Error()):
		return "the fleet is out of files: raise ulimit -n"
	case slices.Contains(outOfPorts, errno):
		return "the fleet is out of ports or socket memory: add a --source-address, or run fewer clients"
	}
	return ""
}
