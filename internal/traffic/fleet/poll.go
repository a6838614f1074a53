package fleet

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/sse"
	"stormwatch/model/observe"
)

// poll makes one request and plans the next.
func (c *client) poll() {
	began := c.fleet.now()
	event := observe.ClientEvent{
		Kind: observe.EventPoll, At: c.fleet.offset(began), Cursor: c.presented(),
		Outcome: observe.Accepted, Status: http.StatusOK,
	}
	slots, r := c.fetch()
	now := c.fleet.now()
	c.retry.Postpone(began, now)
	switch {
	case r == nil:
		c.decide(policy.Event{Kind: policy.Polled, Outcome: observe.Accepted, Slots: slots}, now, event)
	case r.outcome == observe.Left:
		c.giveUp()
	default:
		event.Outcome, event.Status, event.RetryAfter = r.outcome, r.status, observe.ToMillis(r.retryAfter)
		c.lastError = "poll: " + r.reason
		c.decide(r.event(policy.Polled), now, event)
	}
}

// fetch polls, applies the answer, and returns what it said of free slots.
func (c *client) fetch() (policy.Slots, *refusal) {
	a, r := c.request(http.MethodGet, c.call(c.fleet.poll), "")
	if r != nil {
		return policy.SlotsUnknown, r
	}
	defer c.hangUp(a.socket)
	switch a.StatusCode {
	case http.StatusOK:
		if err := withMessage(a.body(), c.applyPoll); errors.Is(err, sse.ErrDataTooLarge) {
			return policy.SlotsUnknown, rejection(a.StatusCode, err.Error())
		} else if err != nil {
			return policy.SlotsUnknown, failure(err)
		}
	case http.StatusNoContent, http.StatusNotModified:
	default:
		return policy.SlotsUnknown, c.refusalOf(a)
	}
	switch slots, err := strconv.Atoi(a.Header.Get(flagset.HeaderSlots)); {
	case err != nil:
		return policy.SlotsUnknown, nil
	case slots > 0:
		return policy.SlotsFree, nil
	}
	return policy.SlotsNone, nil
}

func (c *client) applyPoll(body []byte) {
	events := gjson.GetBytes(body, "events").Array()
	if len(events) == 0 {
		c.Event(protocol.Event{Data: body}) // in another server's answer, a version path may find something
	}
	for _, event := range events {
		_ = protocol.Plain{}.Receive([]byte(event.Raw), c) // it takes any bytes
	}
}

// askForRoom sends a HEAD, which takes no slot, and makes the attempt unless the server is still full.
func (c *client) askForRoom() {
	began := c.fleet.now()
	a, r := c.request(http.MethodHead, c.call(c.fleet.stream), "")
	if r == nil {
		c.hangUp(a.socket)
		// A server that does not answer HEAD leaves it to the slot header, if it sends that.
		if r = c.refusalOf(a); r.outcome == observe.Shed || (a.StatusCode != http.StatusOK && c.retry.KnowsFull()) {
			c.decide(policy.Event{Kind: policy.NoRoom, Wait: r.retryAfter}, c.fleet.now())
			return
		}
	}
	c.retry.Postpone(began, c.fleet.now())
	c.attempt()
}
