package auditor

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/tidwall/gjson"
)

var errBrowserGone = errors.New("the browser has exited")

// devTools speaks the Chrome DevTools Protocol on a pair of pipes. Unlike a port, they let no other user drive the browser.
type devTools struct {
	// gone is closed when the browser has closed its end.
	gone chan struct{}

	writing sync.Mutex
	to      io.Writer

	mu      sync.Mutex
	calls   int64
	waiting map[int64]chan gjson.Result
	// listeners take the events of each tab's session.
	listeners map[string]func(method string, params gjson.Result)
}

func newDevTools(to io.Writer, from io.Reader) *devTools {
	d := &devTools{gone: make(chan struct{}), to: to, waiting: map[int64]chan gjson.Result{}, listeners: map[string]func(string, gjson.Result){}}
	go func() {
		defer close(d.gone)
		for reader := bufio.NewReader(from); ; {
			text, err := reader.ReadString(0)
			if err != nil {
				return
			}
			d.deliver(gjson.Parse(text))
		}
	}()
	return d
}

func (d *devTools) deliver(message gjson.Result) {
	d.mu.Lock()
	caller, listener := d.waiting[message.Get("id").Int()], d.listeners[message.Get("sessionId").Str]
	d.mu.Unlock()
	switch {
	case caller != nil:
		caller <- message
	case listener != nil:
		listener(message.Get("method").Str, message.Get("params"))
	}
}

// listen sets the listener of a session, or with nil removes it.
func (d *devTools) listen(session string, listener func(method string, params gjson.Result)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listeners[session] = listener; listener == nil {
		delete(d.listeners, session)
	}
}

type params = map[string]any

// call runs a method in a tab's session, or in the browser's own if that is empty.
func (d *devTools) call(ctx context.Context, session, method string, with params) (gjson.Result, error) {
	answer := make(chan gjson.Result, 1)
	d.mu.Lock()
	d.calls++
	id := d.calls
	d.waiting[id] = answer
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.waiting, id)
	}()
	request, _ := json.Marshal(struct { // the values are plain
		ID      int64  `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  params `json:"params,omitempty"`
	}{id, session, method, with})
	d.writing.Lock()
	_, _ = d.to.Write(append(request, 0)) // gone tells of a browser that has exited
	d.writing.Unlock()
	select {
	case message := <-answer:
		if failure := message.Get("error.message"); failure.Exists() {
			return message, fmt.Errorf("the browser refused %s: %s", method, failure.Str)
		}
		return message.Get("result"), nil
	case <-d.gone:
		return gjson.Result{}, errBrowserGone
	case <-ctx.Done():
		return gjson.Result{}, fmt.Errorf("the browser did not answer %s in time (raise --start-timeout): %w", method, ctx.Err())
	}
}
