package fetch

import (
	"context"
	"net/http"
	"sync"

	"github.com/prometheus/sigv4"
)

// signer signs requests for AWS. It finds its credentials at the first request and not before, since that may
// take the network, and it tries again at the next request if it fails.
type signer struct {
	config *sigv4.SigV4Config
	next   http.RoundTripper

	mu      sync.Mutex
	signing http.RoundTripper
}

func (s *signer) RoundTrip(request *http.Request) (*http.Response, error) {
	signing, err := s.prepared(request.Context())
	if err != nil {
		return nil, err
	}
	return signing.RoundTrip(request)
}

func (s *signer) prepared(ctx context.Context) (_ http.RoundTripper, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.signing == nil {
		s.signing, err = sigv4.NewSigV4RoundTripper(s.config, s.next, sigv4.WithContext(ctx))
	}
	return s.signing, err
}

// CloseIdleConnections is what [http.Client] looks for.
func (s *signer) CloseIdleConnections() { (&http.Client{Transport: s.next}).CloseIdleConnections() }
