package rig_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/internal/run/rig"
	"stormwatch/model/observe"
)

// recorder records who got an action, and what was logged.
type recorder struct {
	mu     sync.Mutex
	got    []string
	logged []observe.Acted
}

func (b *recorder) Now() time.Time                { return time.Now() }
func (b *recorder) Observe(o observe.Observation) { b.logged = append(b.logged, *o.Acted) }

func (b *recorder) router(names ...string) *rig.Router {
	r := rig.NewRouter(b)
	for _, name := range names {
		role, _, _ := strings.Cut(name, "-")
		r.Add(rig.ActionTarget{Name: name, Role: rig.Role(role), Act: func(context.Context, observe.Action) (int, error) {
			time.Sleep(time.Second)
			b.mu.Lock()
			defer b.mu.Unlock()
			if b.got = append(b.got, name); strings.HasSuffix(name, "dead") {
				return 0, errors.New("connection refused")
			}
			return 10, nil
		}})
	}
	return r
}

var drop = observe.Action{Kind: observe.ActionDrop, Fraction: new(observe.Share(1))}

func TestActionsGoToOneLayerAllAtOnce(t *testing.T) {
	for _, c := range []struct {
		ports  string
		action observe.Action
		want   string
	}{
		{"fleet server tap", drop, "tap"},
		{"fleet server", drop, "server"},
		{"fleet-1 fleet-2 hook", drop, "fleet-1 fleet-2"},
		{"fleet", observe.Action{Kind: observe.ActionOutage}, ""},
		{"hook server tap", observe.Action{Kind: observe.ActionPublish}, "hook"},
		{"fleet hook server tap", observe.Action{Kind: observe.ActionHeal}, "fleet server tap"},
	} {
		synctest.Test(t, func(t *testing.T) {
			b, began := &recorder{}, time.Now()
			n, err := b.router(strings.Fields(c.ports)...).Act(t.Context(), c.action)
			slices.Sort(b.got)
			if strings.Join(b.got, " ") != c.want || n != 10*len(b.got) || errors.Is(err, observe.ErrUnsupported) != (c.want == "") {
				t.Errorf("%s on %s reached %v and hit %d, %v; want %s", c.action, c.ports, b.got, n, err, c.want)
			}
			if time.Since(began) > time.Second {
				t.Errorf("%s was sent to one port after another", c.action)
			}
		})
	}
}

func TestPartialFailureLogsBothParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &recorder{}
		n, err := b.router("fleet-1", "fleet-dead").Act(t.Context(), drop)
		if n != 10 || err == nil || len(b.logged) != 2 || b.logged[0].Error == "" || b.logged[1].Affected != 10 {
			t.Errorf("hit %d, %v; logged %+v", n, err, b.logged)
		}
	})
}

func TestLiftHealsOnlyWhileAFaultMayBeInForce(t *testing.T) {
	for waited, actions := range map[time.Duration]int{time.Second: 2, time.Minute: 1} {
		synctest.Test(t, func(t *testing.T) {
			b := &recorder{}
			r := b.router("server")
			if _, err := r.Act(t.Context(), observe.Action{Kind: observe.ActionBlackhole}); err != nil {
				t.Fatal(err)
			}
			time.Sleep(waited)
			if err := r.Lift(t.Context()); err != nil || len(b.got) != actions {
				t.Errorf("after %s: %d actions, %v; want %d", waited, len(b.got), err, actions)
			}
		})
	}
}

func TestLiftReachesATapThatHasLeftDiscovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &recorder{}
		r := b.router("tap-1", "tap-2")
		if _, err := r.Act(t.Context(), observe.Action{Kind: observe.ActionOutage}); err != nil {
			t.Fatal(err)
		}
		r.Remove("tap-1")
		r.Remove("tap-2")
		b.got = nil
		if err := r.Lift(t.Context()); err != nil || len(b.got) != 2 {
			t.Errorf("healed %v, %v", b.got, err)
		}
	})
}

func TestFailedHookKeepsItsCommandLineSecret(t *testing.T) {
	_, err := rig.PublishHook("echo hunter2 && exit 7").Act(t.Context(), observe.Action{})
	if err == nil || err.Error() != "exit status 7" {
		t.Errorf("error = %v", err)
	}
}
