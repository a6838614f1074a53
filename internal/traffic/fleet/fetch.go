package fleet

import (
	"errors"
	"io"
	"net/http"
	"time"

	"stormwatch/internal/protocol/spool"
)

// fetch is a request whose answer is wanted whole: a poll, a HEAD, a login or a negotiation.
type fetch struct {
	client   *client
	response *http.Response
	body     spool.Buffer
	then     func(answer)
}

// answer has a refusal unless its status is 200. response is nil if none came.
type answer struct {
	response *http.Response
	// body is valid only during the call.
	body    []byte
	refusal *refusal
}

func (c *client) fetch(r *request, then func(answer)) { c.send(r, &fetch{client: c, then: then}) }

func (f *fetch) answered(response *http.Response) {
	if f.response = response; response.StatusCode != http.StatusOK {
		f.client.call.hangUp(false)
		f.then(answer{response: response, refusal: f.client.refusalOf(response)})
	}
}

func (f *fetch) received(data []byte) error { return f.body.Append(data) }
func (f *fetch) alarm(time.Duration)        { f.ended(errNoAnswer) }

func (f *fetch) ended(err error) {
	f.client.call.hangUp(false)
	defer f.body.Reset()
	switch {
	case errors.Is(err, io.EOF) && f.response != nil:
		_ = f.body.Finish(nil, func(body []byte) { f.then(answer{response: f.response, body: body}) }) // its size has been checked
	case errors.Is(err, spool.ErrTooLarge):
		f.then(answer{refusal: rejection(http.StatusOK, err.Error())})
	default:
		f.then(answer{refusal: failure(err)})
	}
}
