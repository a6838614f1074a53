package e2e

import (
	"net/http"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
)

// nchan's body is not chunked, its ids are opaque, and it answers nothing but an exact Accept header.
func TestTapInFrontOfNchan(t *testing.T) {
	t.Parallel()
	tap := startFront(t, "tap", testkit.Nchan(t), "--retry-hint", "2s")
	stream := streamtest.Open(t, tap.url+"/sub")
	stream.Expect("retry: 2000\n\n: hi\n\n")
	published, err := http.Post(tap.url+"/pub", "text/plain", strings.NewReader("on"))
	if err != nil {
		t.Fatal(err)
	}
	published.Body.Close()
	id, data, _ := strings.Cut(strings.TrimPrefix(stream.Block(), "id: "), "\n")
	if data != "data: on" {
		t.Fatalf("got %q", data)
	}
	if _, err := streamtest.Try(t, streamtest.Client, http.MethodDelete, tap.url+"/pub"); err != nil {
		t.Fatal(err)
	}
	_, ending := stream.Rest()
	page, _ := streamtest.Get(t, tap.control+"/v1/clients").Rest()
	if ending != "clean" || !strings.Contains(page, `"outcome":"closed","cursor":"`+id+`"`) {
		t.Errorf("the ending is %s, and the tap reports %s", ending, page)
	}
}
