package control

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"stormwatch/internal/input"
	"stormwatch/model"
	"stormwatch/model/observe"
)

const (
	maxAnswerBytes = 128 << 20
	// pageLimit keeps an answer to a few megabytes, which arrive within a read's timeout.
	pageLimit = "20000"
)

// Client calls one control port. Calls have no deadline but their context's.
type Client struct {
	base  *url.URL
	token string
	http  *http.Client
}

// NewClient returns a client for the control port at base. Close it when done.
func NewClient(base *url.URL, token string) *Client {
	return &Client{base: base, token: token, http: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment},
		// A control port never redirects, and the token must not travel to whoever does.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Name is the port's address, without credentials.
func (c *Client) Name() string { return c.base.Host }

// Close releases idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Act sends an action and returns how many streams or clients it hit. The error wraps
// observe.ErrUnsupported when the target has no such action.
func (c *Client) Act(ctx context.Context, action observe.Action) (int, error) {
	body, err := json.Marshal(action)
	if err != nil {
		return 0, err
	}
	var got actionAnswer
	err = c.call(ctx, http.MethodPost, c.base.JoinPath(actionsPath), body, &got)
	return got.Affected, err
}

// Clients reads what a fleet or tap has seen since the page that gave epoch and cursor. If the page has
// More, ask again at once.
func (c *Client) Clients(ctx context.Context, epoch, cursor string) (*observe.ProbePage, error) {
	u := c.base.JoinPath(clientsPath)
	u.RawQuery = url.Values{"epoch": {epoch}, "cursor": {cursor}, "limit": {pageLimit}}.Encode()
	var page observe.ProbePage
	if err := c.call(ctx, http.MethodGet, u, nil, &page); err != nil {
		return nil, err
	}
	if page.Epoch == "" {
		return nil, errors.New("the answer is not a client report: give the --control address of a fleet or tap")
	}
	return &page, nil
}

func (c *Client) call(ctx context.Context, method string, u *url.URL, body []byte, into any) error {
	request, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return input.WithoutURL(err)
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return input.WithoutURL(err)
	}
	defer response.Body.Close()

	if response.StatusCode != http.StatusOK {
		return refusal(response, u.Path)
	}
	data, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	if len(data) > maxAnswerBytes {
		return errors.New("the answer is larger than the limit of 128 MiB")
	}
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		return fmt.Errorf("cannot read the answer of %s: %w", u.Path, err)
	}
	return nil
}

// unsupported keeps the target's own words while matching observe.ErrUnsupported.
type unsupported struct{ error }

func (unsupported) Unwrap() error { return observe.ErrUnsupported }

func refusal(response *http.Response, path string) error {
	var got errorAnswer
	if err := json.NewDecoder(io.LimitReader(response.Body, maxActionBytes)).Decode(&got); err != nil || got.Error == "" {
		return fmt.Errorf("%s answered %d: is this the right --control address?", path, response.StatusCode)
	}
	err := errors.New(model.Plain(got.Error))
	if response.StatusCode == http.StatusUnprocessableEntity {
		return unsupported{err}
	}
	return err
}
