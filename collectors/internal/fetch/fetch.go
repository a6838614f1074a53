// Package fetch makes bounded HTTP requests, and words their failures without any secret.
package fetch

import (
	"compress/gzip"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"stormwatch/internal/input"
	"stormwatch/internal/protocol"
)

const (
	// MaxPageBytes bounds an answer, once it is unzipped.
	MaxPageBytes       = 128 << 20
	maxCompressedBytes = 32 << 20
	maxRedirects       = 5
)

// Endpoint is one URL to read.
type Endpoint struct {
	URL *url.URL
	// Host is the Host header, when the URL has an address that was looked up from a name.
	Host   string
	Client *http.Client
}

// LimitError is an answer that is too large to use. Asking again at once would only add load.
type LimitError string

func (e LimitError) Error() string { return string(e) }

// boundedReader fails, where io.LimitReader would pass a cut page off as a whole one.
type boundedReader struct {
	from io.Reader
	left int64
	err  LimitError
}

func (b *boundedReader) Read(p []byte) (int, error) {
	n, err := b.from.Read(p)
	if b.left -= int64(n); b.left < 0 {
		return 0, b.err
	}
	return n, err
}

// RefusalError is an answer with a status other than 200.
type RefusalError struct {
	Status     int
	RetryAfter time.Duration
	// Detail is the server's own explanation, where its API has one.
	Detail string
	// Advice is what to do, where the answer shows it.
	Advice string
}

func (r RefusalError) Error() string {
	text := StatusText(r.Status)
	switch {
	case r.Advice != "":
		return text + ": " + r.Advice
	case r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden:
		return text + ": credentials are missing or wrong; see --bearer-token-file, --basic-auth-file and --http-config"
	case r.Detail != "":
		return text + ": " + r.Detail
	case r.Status == http.StatusNotFound:
		return text + ": check the path"
	case r.Status == http.StatusBadRequest:
		return text + ": does the URL need https://?"
	}
	return text
}

// StatusText words an HTTP status.
func StatusText(status int) string {
	return strings.TrimSpace(fmt.Sprintf("answered %d %s", status, http.StatusText(status)))
}

// RefusalOf describes an answer whose status is not 200.
func RefusalOf(response *http.Response) RefusalError {
	return RefusalError{Status: response.StatusCode, RetryAfter: protocol.RetryAfter(response.Header, time.Now())}
}

// Get requests the endpoint and hands any answer, with its body unzipped and bounded, to read.
func (e Endpoint) Get(ctx context.Context, accept string, read func(*http.Response, io.Reader) error) error {
	response, err := e.Send(ctx, http.Header{"Accept": {accept}, "Accept-Encoding": {"gzip"}})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	const tooLarge = "the answer is larger than the limit of 128 MiB"
	var body io.Reader = response.Body
	switch {
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream"):
		return errors.New("this is an event stream: give the server's metrics URL here, and this one to --stream")
	case response.ContentLength > MaxPageBytes:
		return LimitError(tooLarge)
	case strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip"):
		compressed := &boundedReader{body, maxCompressedBytes, "the answer is larger than the limit of 32 MiB of gzip"}
		if body, err = gzip.NewReader(compressed); err != nil {
			return fmt.Errorf("the answer is not the gzip that it claims to be: %w", err)
		}
	}
	return read(response, &boundedReader{body, MaxPageBytes, tooLarge})
}

// Page is get for a page that must answer 200.
func Page[T any](ctx context.Context, e Endpoint, accept string, read func(io.Reader) (T, error)) (result T, err error) {
	err = e.Get(ctx, accept, func(response *http.Response, body io.Reader) error {
		if response.StatusCode != http.StatusOK {
			return RefusalOf(response)
		}
		result, err = read(body)
		return err
	})
	return result, err
}

// Send makes a GET request. The caller closes the body.
func (e Endpoint) Send(ctx context.Context, header http.Header) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.URL.String(), nil)
	if err != nil {
		return nil, input.WithoutURL(err)
	}
	request.Header, request.Host = header, e.Host
	response, err := e.Client.Do(request)
	if err = input.WithoutURL(err); err != nil {
		// net/http quotes what it cannot parse, and a server may echo the request there.
		if text := e.WithoutSecrets(err.Error()); text != err.Error() {
			err = errors.New(text)
		}
	}
	return response, err
}

// WithoutSecrets hides the password and the query's values of the URL, where some text repeats them.
func (e Endpoint) WithoutSecrets(text string) string {
	const shortestSecret = 6
	password, _ := e.URL.User.Password()
	secrets := []string{password}
	for pair := range strings.SplitSeq(e.URL.RawQuery, "&") {
		raw := pair[strings.IndexByte(pair, '=')+1:]
		plain, _ := url.QueryUnescape(raw) // without it, the raw form is still hidden
		secrets = append(secrets, pair, raw, plain)
	}
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			text = strings.ReplaceAll(text, secret, "...")
		}
	}
	return text
}

// stayOnHost keeps credentials and headers, which the transport adds to every request, from following a
// redirect anywhere but within the source itself.
func stayOnHost(next *http.Request, via []*http.Request) error {
	from, to := via[len(via)-1].URL, next.URL
	upgrade := to.Scheme == "https" && from.Port() == "" && to.Port() == ""
	switch {
	case !strings.EqualFold(from.Host, to.Host) || (from.Scheme != to.Scheme && !upgrade):
		return fmt.Errorf("redirects to %s://%s, perhaps a login page: pass credentials, or give the final URL", to.Scheme, to.Host)
	case len(via) > maxRedirects:
		return errors.New("redirects in a loop")
	}
	return nil
}

// Explain words a failed read for the screen.
func Explain(err error, timeout time.Duration) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no complete answer within " + timeout.String()
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return "the connection closed before the answer was complete"
	}
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return "its certificate is signed by an unknown authority: give that authority's certificate to --source-ca"
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		// Without the socket's addresses, which differ each time.
		return strings.TrimPrefix(network.Err.Error(), "connect: ")
	}
	return err.Error()
}
