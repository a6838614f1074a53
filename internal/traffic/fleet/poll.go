package fleet

import (
	"net/http"
	"strconv"

	"github.com/tidwall/gjson"

	"stormwatch/internal/policy"
	"stormwatch/internal/protocol"
	"stormwatch/internal/protocol/flagset"
	"stormwatch/model/observe"
)

// poll makes one request and plans the next.
func (c *client) poll() {
	began := c.fleet.now()
	event := observe.ClientEvent{
		Kind: observe.EventPoll, At: c.fleet.offset(began), Cursor: c.presented(),
		Outcome: observe.Accepted, Status: http.StatusOK,
	}
	c.fetch(c.newRequest(http.MethodGet, c.fleet.poll), func(a answer) {
		now := c.fleet.now()
		c.retry.Postpone(began, now)
		if r := a.refusal; r != nil && r.status != http.StatusNoContent && r.status != http.StatusNotModified {
			c.lastError = "poll: " + r.reason
			c.decide(c.afterRefusal(r, policy.Polled), now, r.recordedIn(event))
			return
		}
		c.applyPoll(a.body)
		c.decide(policy.Event{Kind: policy.Polled, Outcome: observe.Accepted, Slots: slotsIn(a.response.Header)}, now, event)
	})
}

func slotsIn(header http.Header) policy.Slots {
	switch slots, err := strconv.Atoi(header.Get(flagset.HeaderSlots)); {
	case err != nil:
		return policy.SlotsUnknown
	case slots > 0:
		return policy.SlotsFree
	}
	return policy.SlotsNone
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
	if c.fleet.stream.overTCP() {
		c.attempt()
		return
	}
	began := c.fleet.now()
	c.fetch(c.newRequest(http.MethodHead, c.fleet.stream), func(a answer) {
		// A server that does not answer HEAD leaves it to the slot header, if it sends that.
		if r := a.refusal; r != nil && a.response != nil && (r.outcome == observe.Shed || c.retry.KnowsFull()) {
			c.decide(policy.Event{Kind: policy.NoRoom, Wait: r.retryAfter}, c.fleet.now())
			return
		}
		c.retry.Postpone(began, c.fleet.now())
		c.attempt()
	})
}
