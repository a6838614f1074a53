// Package streamtest is a plain client for tests of the server and the tap. It shares no code with them.
package streamtest

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"stormwatch/internal/testkit"
)

// Client makes a connection for each request, as separate clients would.
var Client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// Stream is an answer that is being read. It is closed when the test ends.
type Stream struct {
	*http.Response
	tb     testing.TB
	reader *bufio.Reader
}

// Context ends with the test, or when its patience does.
func Context(tb testing.TB) context.Context {
	tb.Helper()
	ctx, cancel := context.WithTimeout(tb.Context(), testkit.Patience)
	tb.Cleanup(cancel)
	return ctx
}

// Try sends a request with headers written "Name: value".
func Try(tb testing.TB, client *http.Client, method, url string, headers ...string) (*Stream, error) {
	tb.Helper()
	request, err := http.NewRequestWithContext(Context(tb), method, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header = header(headers)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	tb.Cleanup(func() { response.Body.Close() })
	return &Stream{response, tb, bufio.NewReader(response.Body)}, nil
}

func header(lines []string) http.Header {
	h := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		h.Add(name, value)
	}
	return h
}

// Get requires an answer, of any status.
func Get(tb testing.TB, url string, headers ...string) *Stream {
	tb.Helper()
	s, err := Try(tb, Client, http.MethodGet, url, headers...)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

// Open asks for an event stream and requires a 200.
func Open(tb testing.TB, url string, headers ...string) *Stream {
	tb.Helper()
	s := Get(tb, url, append(headers, "Accept: text/event-stream")...)
	if s.StatusCode != http.StatusOK {
		tb.Fatalf("%s answered %s", url, s.Status)
	}
	return s
}

// Block returns the lines up to the next blank one.
func (s *Stream) Block() string {
	s.tb.Helper()
	var block string
	for !strings.HasSuffix(block, "\n\n") {
		line, err := s.reader.ReadString('\n')
		if err != nil {
			s.tb.Fatalf("the stream ended after %q: %v", block+line, err)
		}
		block += line
	}
	return strings.TrimSuffix(block, "\n\n")
}

// Expect requires the next bytes to be exactly want.
func (s *Stream) Expect(want string) {
	s.tb.Helper()
	got := make([]byte, len(want))
	if n, err := io.ReadFull(s.reader, got); string(got) != want {
		s.tb.Fatalf("got %q (%v), want %q", got[:n], err, want)
	}
}

// Rest reads to the end, and returns what came and the [Ending].
func (s *Stream) Rest() (text, ending string) {
	rest, err := io.ReadAll(s.reader)
	return string(rest), Ending(err)
}

// Ending names how a connection ended: clean, reset, truncated or refused, or else the error's text.
func Ending(err error) string {
	switch {
	case err == nil:
		return "clean"
	case strings.Contains(err.Error(), "connection reset"):
		return "reset"
	case strings.Contains(err.Error(), "connection refused"):
		return "refused"
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF):
		return "truncated"
	case websocket.CloseStatus(err) != -1:
		return "close " + strconv.Itoa(int(websocket.CloseStatus(err)))
	}
	return err.Error()
}

// Dial opens a WebSocket, which is closed when the test ends.
func Dial(tb testing.TB, url string, headers ...string) *websocket.Conn {
	tb.Helper()
	conn, _, err := websocket.Dial(Context(tb), url, &websocket.DialOptions{HTTPHeader: header(headers)}) //nolint:bodyclose // Dial owns the body
	if err != nil {
		tb.Fatal(err)
	}
	conn.SetReadLimit(-1)
	tb.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

// Message requires a WebSocket message.
func Message(tb testing.TB, conn *websocket.Conn) string {
	tb.Helper()
	_, message, err := conn.Read(Context(tb))
	if err != nil {
		tb.Fatal(err)
	}
	return string(message)
}

// Metric returns the value of the first series on a page that starts with name, or -1.
func Metric(page, name string) float64 {
	for line := range strings.Lines(page) {
		if fields := strings.Fields(line); strings.HasPrefix(line, name) {
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			return value
		}
	}
	return -1
}
