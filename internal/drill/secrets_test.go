package drill

import (
	"strings"
	"testing"
)

func TestACommandsOutputIsShownWithoutTheSecretsThatWeKnow(t *testing.T) {
	t.Setenv("FLAGS", "from/the file")
	t.Setenv("CI_API_TOKEN", "by-its-name")
	t.Setenv("REGION", "eu-west-1")
	d := parse(t, `
target:
  stream: http://ops:in-the-url@localhost:8123/events?access_token=in-the-query&flags=${FLAGS}
  header: {Authorization: Bearer in-a-header}
fleet: [{clients: 10}]
steps:
  - exec: curl -u ops:after-dash-u localhost:8123 --api-key after-a-flag
  - exec: PASSWORD=assigned ./restart`)
	for _, secret := range []string{
		"from/the file", "from%2Fthe+file", "by-its-name", "in-the-url", "b3BzOmluLXRoZS11cmw=", "in-the-query", "in-a-header", "after-dash-u", "after-a-flag", "assigned",
	} {
		if got := d.secrets().LastLines("localhost:8123 in eu-west-1 refused " + secret + "\n"); got[0] != "localhost:8123 in eu-west-1 refused ***" {
			t.Errorf("%s: %q", secret, got)
		}
	}
	got := d.secrets().LastLines(strings.Repeat("early\r\n", 100) + "\x1b[2Jlast")
	if len(got) != 20 || strings.Contains(got[20-1], "\x1b") {
		t.Errorf("%q", got)
	}
}
