package auditor

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"time"
)

var (
	errTriedTLS   = errors.New("the client tried TLS, and the audit's port is plain: add --tls")
	errTriedPlain = errors.New("the client did not use TLS: it must take the scheme from its URL, or leave out --tls")
	errDistrust   = fmt.Errorf("the client did not accept the audit's certificate: make it trust the file in $%s", CAVariable)
)

// isClientHello reports whether bytes start a TLS handshake, which no other protocol here does so.
func isClientHello(first []byte) bool { return bytes.HasPrefix(first, []byte{0x16, 0x03}) }

// greet reads what comes before an attempt can be answered: the TLS handshake and the request, if there are any.
func (x *exchange) greet() error {
	var handshake time.Duration
	if config := x.front.tls; config != nil {
		secure := tls.Server(x.conn, config)
		if err := secure.Handshake(); err != nil {
			if _, plain := errors.AsType[tls.RecordHeaderError](err); plain {
				x.front.complain(errTriedPlain)
			} else {
				x.front.suspect(errDistrust)
			}
			return err
		}
		x.conn, x.reader, handshake = secure, bufio.NewReader(secure), time.Since(x.at)
	}
	if x.front.upstream.isTCP() {
		return nil // the server may be the first to speak
	}
	first, err := x.reader.Peek(2)
	switch {
	case isClientHello(first):
		x.front.complain(errTriedTLS)
		return errTriedTLS
	case errors.Is(err, io.EOF) && x.front.tls != nil:
		x.front.suspect(errDistrust) // some clients check the certificate only after the handshake
	}
	err = x.readRequest()
	x.at = x.at.Add(-handshake) // which is no part of the client's delay
	return err
}

// complain reports a mistake that no waiting will mend.
func (f *front) complain(mistake error) {
	f.suspect(mistake)
	select {
	case f.mistakes <- mistake:
	default:
	}
}

// suspect keeps a likely reason, in case the client never gets a stream.
func (f *front) suspect(reason error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.suspicion = reason
}

func (f *front) suspected() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.suspicion
}
