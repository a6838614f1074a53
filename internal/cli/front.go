package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/spf13/pflag"
)

// frontFlags say where and how serve and tap meet their clients.
type frontFlags struct{ listen, certFile, keyFile string }

func (f *frontFlags) register(flags *pflag.FlagSet, defaultListen string) {
	flags.StringVar(&f.listen, "listen", defaultListen, "`address` that clients connect to; 0.0.0.0:PORT for every interface")
	flags.StringVar(&f.certFile, "tls-cert", "", "serve TLS and HTTP/2 with the certificate in this PEM `file`")
	flags.StringVar(&f.keyFile, "tls-key", "", "PEM `file` with the key of --tls-cert")
}

// tls returns nil for plain HTTP.
func (f *frontFlags) tls() (*tls.Config, error) {
	if f.certFile == "" && f.keyFile == "" {
		return nil, nil
	}
	if f.certFile == "" || f.keyFile == "" {
		return nil, errors.New("TLS needs both --tls-cert and --tls-key")
	}
	cert, certErr := readPEM(f.certFile)
	key, keyErr := readPEM(f.keyFile)
	certificate, err := tls.X509KeyPair(cert, key)
	if err := cmp.Or(certErr, keyErr, err); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}}, nil
}

func (f *frontFlags) url(listener net.Listener) string {
	if f.certFile != "" {
		return "https://" + listener.Addr().String()
	}
	return "http://" + listener.Addr().String()
}

// warnOfFiles says so the first time that connections cannot be accepted, which clients see only as silence.
func warnOfFiles(ctx context.Context, w io.Writer, outOfFiles func() bool) {
	for !outOfFiles() {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
	}
	fmt.Fprintln(w, "out of open files, so new connections wait unanswered: raise the limit with ulimit -n and start again")
}
