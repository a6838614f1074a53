package recording

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"stormwatch/model/observe"
)

// disk has room for so many bytes, and hangs while stalled is open.
type disk struct {
	mu      sync.Mutex
	written []byte
	room    int
	stalled chan struct{}
}

func (d *disk) Write(p []byte) (int, error) {
	if d.stalled != nil && d.contents() != nil {
		<-d.stalled
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	n := min(len(p), d.room-len(d.written))
	if d.written = append(d.written, p[:n]...); n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func (d *disk) Close() error { return nil }

func (d *disk) contents() []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return bytes.Clone(d.written)
}

func recordTo(t *testing.T, d *disk) (*Writer, <-chan error) {
	t.Helper()
	failures := make(chan error, 10)
	w, err := newWriter(d, new(packer).member(plainHeader), func(err error) { failures <- err })
	if err != nil {
		t.Fatal(err)
	}
	return w, failures
}

func TestAKillLosesLessThanASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{room: 1 << 20}
		w, _ := recordTo(t, d)
		defer w.Close()
		for tenths := 1; tenths <= 30; tenths++ {
			w.Append(deploy)
			time.Sleep(100 * time.Millisecond)
			synctest.Wait()
			got, cut, err := read(bytes.NewReader(gunzip(t, d.contents())))
			if err != nil || !cut || len(got) < tenths-5 {
				t.Fatalf("%d of %d on disk, cut %v, error %v", len(got), tenths, cut, err)
			}
		}
	})
}

func TestAFullDiskIsReportedOnceAndTheFileOpens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{room: 500}
		w, failures := recordTo(t, d)
		for range 20 {
			w.Append(deploy)
			time.Sleep(time.Second)
		}
		err := w.Close()
		synctest.Wait()
		if !errors.Is(err, syscall.ENOSPC) || len(failures) != 1 || !errors.Is(<-failures, syscall.ENOSPC) {
			t.Errorf("Close returned %v, with %d more failures", err, len(failures))
		}
		if got, cut, err := read(bytes.NewReader(d.contents())); err != nil || !cut || len(got) < 3 {
			t.Errorf("%d observations, cut %v, error %v", len(got), cut, err)
		}
	})
}

func TestAHungDiskHoldsNothingUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := &disk{room: 1 << 20, stalled: make(chan struct{})}
		w, failures := recordTo(t, d)
		w.backlog = 10_000
		w.Append(deploy)
		time.Sleep(time.Second)
		for range 10_000 {
			w.Append(observe.Observation{At: deploy.At, Mark: rand.Text()})
		}
		if err := <-failures; !strings.Contains(err.Error(), "does not keep up") {
			t.Error(err)
		}
		close(d.stalled)
		if w.Close() == nil {
			t.Error("Close hid the failure")
		}
		if got, cut, err := read(bytes.NewReader(d.contents())); err != nil || !cut || len(got) < 100 {
			t.Errorf("%d observations, cut %v, error %v", len(got), cut, err)
		}
	})
}

func TestNothingIsOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run")
	if err := os.WriteFile(path, []byte("precious"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, created := Create(path, nil)
	for _, err := range []error{created, NewMemory().Save(path)} {
		if err == nil || !strings.Contains(err.Error(), "already exists") {
			t.Errorf("got %v", err)
		}
	}
	if kept, _ := os.ReadFile(path); string(kept) != "precious" {
		t.Errorf("the file holds %q", kept)
	}
}
