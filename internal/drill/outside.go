package drill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"stormwatch/internal/input"
	"stormwatch/internal/run/rig"
)

const (
	defaultCommandTimeout = time.Minute
	defaultRequestTimeout = 10 * time.Second
)

func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it took longer than its timeout of %s", timeout))
}

// command is an exec step.
type command struct{ commandKeys }

type commandKeys struct {
	Line       string        `yaml:"command"`
	Timeout    time.Duration `yaml:"timeout"`
	Background bool          `yaml:"background"`
}

func (c *command) UnmarshalNode(n *input.Node) (err error) {
	if c.Line, err = n.Text(); err == nil {
		return nil
	}
	return n.Decode(&c.commandKeys)
}

var programName = regexp.MustCompile(`^[\w./-]+(\s|$)`)

// String gives only the program, as any argument can be a secret.
func (c *command) String() string {
	text := "exec"
	if program := strings.TrimSpace(programName.FindString(c.Line)); program != "" {
		text += " " + filepath.Base(program)
	}
	if c.Background {
		text += " in the background"
	}
	return text
}

func (c *command) fit(s *scope) error {
	if s != nil && s.options.Simulate {
		return notSimulated("an exec step")
	}
	if c.Line == "" {
		return errors.New("exec needs a command, as in 'exec: {command: ./restart, timeout: 2m}'")
	}
	return nil
}

func (c *command) run(ctx context.Context, _ *Run) (string, error) {
	ctx, cancel := within(ctx, cmp.Or(c.Timeout, defaultCommandTimeout))
	defer cancel()
	return "", rig.Shell(ctx, c.Line)
}

// request is an http step.
type request struct {
	URL     string        `yaml:"url"`
	Method  string        `yaml:"method"`
	Header  headers       `yaml:"header"`
	Body    string        `yaml:"body"`
	Status  int           `yaml:"status"`
	Timeout time.Duration `yaml:"timeout"`

	address *url.URL
	header  http.Header
	body    string
}

// String gives only the host: a webhook keeps its secret in the path.
func (q *request) String() string { return "http " + q.Method + " " + q.address.Host }

func (q *request) fit(s *scope) (err error) {
	if s != nil && s.options.Simulate {
		return notSimulated("an http step")
	}
	q.Method, q.header = strings.ToUpper(cmp.Or(q.Method, http.MethodPost)), http.Header{}
	switch {
	case q.URL == "":
		return errors.New("http needs a url, as in 'http: {method: POST, url: localhost:8080/pub}'")
	case !httpguts.ValidHeaderFieldName(q.Method):
		return fmt.Errorf("%q is not an HTTP method: use one such as GET, POST or DELETE", q.Method)
	case q.Status != 0 && (q.Status < 200 || q.Status > 599):
		return fmt.Errorf("status %d is not an answer: use 200 to 599", q.Status)
	}
	if q.address, err = expandedURL(q.URL); err != nil {
		return err
	}
	for _, line := range q.Header {
		name, value, _ := input.Header(line) // it was checked as it was read
		q.header.Add(name, value)
	}
	q.body, err = input.Expand(q.Body)
	return err
}

// headers are "Name: value" lines. Without their quotes they are a mapping to YAML, which does as well.
type headers []string

func (h *headers) UnmarshalNode(n *input.Node) error {
	for _, item := range n.Items() {
		entries, err := item.Entries()
		if err != nil {
			entries = []input.Entry{{Value: item}}
		}
		for _, e := range entries {
			line, err := e.Value.Text()
			if err != nil {
				return err
			}
			if e.Name != "" {
				line = e.Name + ": " + line
			}
			if _, _, err := input.Header(line); err != nil {
				return e.Value.Errorf("%w", err)
			}
			*h = append(*h, line)
		}
	}
	return nil
}

func (q *request) run(ctx context.Context, _ *Run) (string, error) {
	ctx, cancel := within(ctx, cmp.Or(q.Timeout, defaultRequestTimeout))
	defer cancel()
	outgoing, err := http.NewRequestWithContext(ctx, q.Method, q.address.String(), strings.NewReader(q.body))
	if err != nil {
		return "", input.WithoutURL(err)
	}
	outgoing.Header, outgoing.Host, outgoing.Close = q.header.Clone(), q.header.Get("Host"), true
	// A redirect would take the credentials elsewhere, and turn a POST into a GET of some login page.
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(outgoing)
	if err != nil {
		return "", input.WithoutURL(err)
	}
	defer response.Body.Close()
	answer := fmt.Sprint("answered ", response.StatusCode)
	if response.StatusCode == q.Status || (q.Status == 0 && response.StatusCode/100 == 2) {
		return answer, nil
	}
	return "", errors.New(answer)
}
