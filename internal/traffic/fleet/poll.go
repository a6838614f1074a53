package fleet

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/tidwall/gjson"

	"stormwatch/internal/protocol/flagset"
	"stormwatch/internal/protocol/sse"
	"stormwatch/model/observe"
)

// A client that has needed this many retries without a healthy stream cannot hold one, and polls.
const pollAfterRetries = 3

// fallback is a client's polling while it has no stream.
type fallback struct {
	polling, pollFailing bool
	// askFirst is set after a shed: the client returns only when told that there is room.
	askFirst bool
	// noRoom is set when the latest poll said that no slot is free.
	noRoom bool
	// notBefore is when the latest Retry-After has passed.
	notBefore time.Time

	nextPoll      time.Time
	pollRetries   int
	lastPollDelay time.Duration
}

func (c *client) pollsFirst() bool { return c.polling && c.nextPoll.Before(c.due) }

func (c *client) considerPolling(p *Profile, now time.Time) {
	wanted := p.polls && c.fleet.poll != nil && (c.polling || c.askFirst || c.retries >= pollAfterRetries)
	// A poll that is still planned stays, or a client whose streams keep ending would never get to it.
	if wanted && !c.polling && c.nextPoll.Before(now) {
		c.nextPoll = now.Add(c.chance.within(p.pollJitter))
		c.pollRetries, c.pollFailing, c.noRoom = 0, false, false
	}
	c.polling = wanted
}

// poll makes one request and plans the next.
func (c *client) poll() {
	p, began := c.profile(), time.Now()
	event := observe.ClientEvent{
		Kind: observe.EventPoll, At: c.fleet.journal.Offset(began), Cursor: c.presented(),
		Outcome: observe.Accepted, Status: http.StatusOK,
	}
	room, r := c.fetch()
	now := time.Now()
	c.excuse(began, now)
	wait, retries := p.pollInterval+c.chance.within(p.pollJitter), 0
	if c.pollFailing = r != nil; r != nil {
		event.Outcome, event.Status, event.RetryAfter = r.outcome, r.status, observe.ToMillis(r.retryAfter)
		c.lastError = "poll: " + r.reason
	}
	switch {
	case r == nil:
		if room && !now.Before(c.notBefore) {
			c.due, c.askFirst = now, false
		}
	case r.outcome == observe.Left:
		c.giveUp()
		return
	case r.outcome == observe.Expired:
		if p.onExpired == expiryResync {
			c.cursor, wait = "", c.chance.within(p.resyncJitter)
		}
	case !r.final && c.pollRetries < p.pollRetries:
		c.lastPollDelay = p.pollBackoff.Delay(c.pollRetries, c.lastPollDelay, c.chance.roll())
		wait, retries = c.lastPollDelay, c.pollRetries+1
		if r.retryAfter > 0 && p.honoursRetryAfter {
			wait = r.retryAfter
		}
	case p.honoursRetryAfter:
		wait = max(wait, r.retryAfter)
	}
	c.nextPoll, c.pollRetries = now.Add(wait), retries
	c.rest(event)
}

// excuse moves the planned attempt by the time that another request held it up. Waiting for the server
// is not the fleet running late.
func (c *client) excuse(began, ended time.Time) {
	if heldUp := min(ended.Sub(began), ended.Sub(c.due)); heldUp > 0 {
		c.due = c.due.Add(heldUp)
	}
}

// fetch polls, applies the answer, and says whether it told of a free slot.
func (c *client) fetch() (room bool, _ *refusal) {
	a, r := c.request(http.MethodGet, c.call(c.fleet.poll), "")
	if r != nil {
		return false, r
	}
	defer c.hangUp(a.wire)
	slots, slotsErr := strconv.Atoi(a.Header.Get(flagset.HeaderSlots))
	switch a.StatusCode {
	case http.StatusOK:
		if err := withMessage(a.body(), c.applyPoll); errors.Is(err, sse.ErrDataTooLarge) {
			return false, rejection(a.StatusCode, err.Error())
		} else if err != nil {
			return false, failure(err)
		}
	case http.StatusNoContent, http.StatusNotModified:
	default:
		return false, c.refusalOf(a)
	}
	c.noRoom = slotsErr == nil && slots <= 0
	return slots > 0, nil
}

func (c *client) applyPoll(body []byte) {
	events := gjson.GetBytes(body, "events").Array()
	if len(events) == 0 {
		c.apply("", "", body) // in another server's answer, a version path may find something
	}
	for _, event := range events {
		c.applyMessage(event)
	}
}

// askForRoom sends a HEAD, which takes no slot, and makes the attempt unless the server is still full.
func (c *client) askForRoom() {
	began := time.Now()
	a, r := c.request(http.MethodHead, c.call(c.fleet.stream), "")
	if r == nil {
		c.hangUp(a.wire)
		// A server that does not answer HEAD leaves it to the slot header, if it sends that.
		if r = c.refusalOf(a); r.outcome == observe.Shed || (a.StatusCode != http.StatusOK && c.noRoom && !c.pollFailing) {
			c.retry(time.Now(), r.retryAfter)
			return
		}
	}
	c.excuse(began, time.Now())
	c.attempt()
}
