package fleet

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"runtime/debug"
	"slices"
	"sync"
	"time"
)

const (
	// A chain that has been verified is trusted for this long. Each handshake still proves that the server has its key.
	verifiedFor = 10 * time.Second
	// Redirects can lead to any number of hosts, and each host can have several certificates.
	maxHosts, maxChains = 64, 16
	// A burst of handshakes is over after this long without one.
	burstEnd = 250 * time.Millisecond
)

// securer holds what the fleet's TLS connections share. Sessions are not among that: each handshake is a full one,
// and costs the server what a new client's does.
type securer struct {
	roots *x509.CertPool
	// burst is how many handshakes leave enough garbage to be worth giving back.
	burst int

	mu         sync.Mutex
	configs    map[[2]string]*tls.Config
	handshakes int
	release    *time.Timer
}

// config returns the settings for a host, with alpn as what to offer to speak, if anything.
func (s *securer) config(host, alpn string) *tls.Config {
	s.mu.Lock()
	defer s.mu.Unlock()
	if config := s.configs[[2]string{host, alpn}]; config != nil {
		return config
	}
	v := &verifier{options: x509.VerifyOptions{Roots: s.roots, DNSName: host}}
	config := &tls.Config{ServerName: host, InsecureSkipVerify: true, VerifyConnection: v.verify} //nolint:gosec // the verifier does it
	if alpn != "" {
		config.NextProtos = []string{alpn}
	}
	if s.configs == nil || len(s.configs) == maxHosts {
		s.configs = map[[2]string]*tls.Config{}
	}
	s.configs[[2]string{host, alpn}] = config
	return config
}

// shookHands gives memory back to the system after a burst. A handshake leaves 60 KB of garbage, and an idle fleet
// would otherwise hold about as much of it as of live memory, for minutes.
func (s *securer) shookHands() {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.handshakes++; {
	case s.handshakes < s.burst:
	case s.release != nil:
		s.release.Reset(burstEnd)
	default:
		s.release = time.AfterFunc(burstEnd, func() {
			s.mu.Lock()
			s.handshakes = 0
			s.mu.Unlock()
			debug.FreeOSMemory()
		})
	}
}

// verifier checks a host's certificates as crypto/tls does, but not the same ones again for every client.
type verifier struct {
	options  x509.VerifyOptions
	mu       sync.Mutex
	verified []verifiedChain
}

type verifiedChain struct {
	sent  []*x509.Certificate
	until time.Time
}

func (v *verifier) verify(state tls.ConnectionState) error {
	sent, now := state.PeerCertificates, time.Now()
	v.mu.Lock()
	defer v.mu.Unlock()
	v.verified = slices.DeleteFunc(v.verified, func(c verifiedChain) bool { return now.After(c.until) })
	if slices.ContainsFunc(v.verified, func(c verifiedChain) bool { return slices.EqualFunc(c.sent, sent, (*x509.Certificate).Equal) }) {
		return nil
	}
	options := v.options
	options.Intermediates = x509.NewCertPool()
	for _, intermediate := range sent[1:] { // crypto/tls refuses a server that sends none
		options.Intermediates.AddCert(intermediate)
	}
	chains, err := sent[0].Verify(options)
	if err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: sent, Err: err}
	}
	until := now.Add(verifiedFor)
	for _, c := range chains[0] {
		if c.NotAfter.Before(until) {
			until = c.NotAfter
		}
	}
	v.verified = append(v.verified[max(0, len(v.verified)-maxChains+1):], verifiedChain{sent, until})
	return nil
}

// recordReader gives crypto/tls a record's header, and then its body, and never a byte more. Given more, crypto/tls
// doubles its buffer to hold a part of the next record, and keeps that size for as long as the stream lasts.
type recordReader struct {
	*tcpConn
	// header has got bytes of the next record's header. Once it is whole, left counts those of the body.
	header [5]byte
	got    uint8
	left   uint16
}

func (r *recordReader) Read(p []byte) (int, error) {
	if r.left > 0 {
		n, err := r.tcpConn.Read(p[:min(len(p), int(r.left))])
		r.left -= uint16(n)
		return n, err
	}
	n, err := r.tcpConn.Read(p[:min(len(p), len(r.header[r.got:]))])
	if r.got += uint8(copy(r.header[r.got:], p[:n])); int(r.got) == len(r.header) {
		r.got, r.left = 0, binary.BigEndian.Uint16(r.header[3:])
	}
	return n, err
}
