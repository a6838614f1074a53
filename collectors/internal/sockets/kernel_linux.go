package sockets

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Supported is nil on a system whose sockets can be read.
func Supported() error { return nil }

// These are the sizes and offsets of inet_diag_req_v2 and inet_diag_msg in linux/inet_diag.h.
const (
	requestSize       = 56
	requestExtensions = 2
	requestStates     = 4
	requestPort       = 8

	messageSize   = 72
	messageState  = 1
	messagePort   = 4
	messageCookie = 44
	messageQueue  = 56
	messageInode  = 68

	// memoryInfo is INET_DIAG_SKMEMINFO, the attribute that has a socket's drops.
	memoryInfo = 7
	// The kernel never puts more than this into one datagram of a dump.
	datagramSize = 32 << 10
)

// readTable asks sock_diag for the sockets on a port. The kernel does the filtering, so other ports cost little.
func readTable(ctx context.Context, port uint16) (t table, err error) {
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, &netlink.Config{MessageBufferSize: datagramSize})
	if err != nil {
		return table{}, explain(err)
	}
	defer conn.Close()
	if deadline, set := ctx.Deadline(); set {
		_ = conn.SetDeadline(deadline) // an open connection takes any deadline
	}
	for _, r := range requests(port) {
		if _, err := conn.Send(r); err != nil {
			return table{}, explain(err)
		}
		for message, err := range conn.ReceiveIter() {
			if err == nil {
				err = t.add(message.Data, port)
			}
			if err != nil {
				return table{}, explain(err)
			}
		}
	}
	return t, nil
}

// requests asks for the listeners apart from the many connections, whose drops are not needed.
func requests(port uint16) (all []netlink.Message) {
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		all = append(all,
			request(family, port, 1<<unix.BPF_TCP_LISTEN, 1<<(memoryInfo-1)),
			request(family, port, 1<<unix.BPF_TCP_ESTABLISHED|1<<unix.BPF_TCP_CLOSE_WAIT, 0))
	}
	return all
}

func request(family byte, port uint16, states uint32, extensions byte) netlink.Message {
	data := make([]byte, requestSize)
	data[0], data[1], data[requestExtensions] = family, unix.IPPROTO_TCP, extensions
	binary.NativeEndian.PutUint32(data[requestStates:], states)
	binary.BigEndian.PutUint16(data[requestPort:], port)
	return netlink.Message{Header: netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request | netlink.Dump}, Data: data}
}

// add takes the kernel's description of one socket.
func (t *table) add(message []byte, port uint16) error {
	if len(message) < messageSize {
		return errors.New("its answer is cut short")
	}
	if binary.BigEndian.Uint16(message[messagePort:]) != port {
		return nil // a sandbox that imitates the kernel may ignore the filter
	}
	id, state := cookie(binary.NativeEndian.Uint64(message[messageCookie:])), message[messageState]
	if state != unix.BPF_TCP_LISTEN {
		// A connection gets its inode when the server accepts it.
		accepted := binary.NativeEndian.Uint32(message[messageInode:]) != 0
		t.connections = append(t.connections, connection{id: id, accepted: accepted, hungUp: state == unix.BPF_TCP_CLOSE_WAIT})
		return nil
	}
	l := listener{id: id, queued: binary.NativeEndian.Uint32(message[messageQueue:])}
	attributes, err := netlink.UnmarshalAttributes(message[messageSize:])
	for _, a := range attributes {
		if at := 4 * unix.SK_MEMINFO_DROPS; a.Type == memoryInfo && len(a.Data) >= at+4 {
			l.drops = binary.NativeEndian.Uint32(a.Data[at:])
		}
	}
	t.listeners = append(t.listeners, l)
	return err
}

func explain(err error) error {
	for _, refusal := range []error{unix.ENOENT, unix.EPROTONOSUPPORT, unix.EAFNOSUPPORT, unix.EPERM, unix.EACCES} {
		if errors.Is(err, refusal) {
			return fmt.Errorf("the kernel does not list its sockets (%w): it needs the module tcp_diag, and a sandbox must allow netlink", refusal)
		}
	}
	return fmt.Errorf("cannot read the kernel's sockets: %w", err)
}
