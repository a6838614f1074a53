package collectors

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"stormwatch/internal/testkit"
)

const sigV4Block = "sigv4:\n  region: eu-west-1\n  access_key: TESTKEY\n  secret_key: %s\n"

// signedWith checks a request's signature as AWS documents it, without AWS's library.
func signedWith(r *http.Request, secret string) bool {
	parts := regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=TESTKEY/(\d{8}/eu-west-1/aps/aws4_request), SignedHeaders=(\S+), Signature=(\w+)$`).
		FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return false
	}
	r.Header.Set("Host", r.Host)
	canonical := []string{r.Method, r.URL.EscapedPath(), strings.ReplaceAll(r.URL.Query().Encode(), "+", "%20")}
	for name := range strings.SplitSeq(parts[2], ";") {
		canonical = append(canonical, name+":"+r.Header.Get(name))
	}
	canonical = append(canonical, "", parts[2], fmt.Sprintf("%x", sha256.Sum256(nil)))
	signed := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", r.Header.Get("X-Amz-Date"), parts[1], sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
	key := []byte("AWS4" + secret)
	for _, text := range append(strings.Split(parts[1], "/"), signed) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		key = mac.Sum(nil)
	}
	return fmt.Sprintf("%x", key) == parts[3]
}

// withoutAWS keeps AWS's library from reading this machine's settings, or asking for credentials anywhere.
func withoutAWS(t *testing.T) {
	t.Helper()
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_PROFILE", "")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "none"))
}

func TestAmazonsPrometheusGetsSignedQueries(t *testing.T) {
	withoutAWS(t)
	t.Setenv("TEST_SECRET", "right-secret")
	t.Setenv(BearerTokenVariable, "left in the shell")
	db := newTSDB(t, Config{})
	db.store(0, "app/a", "up 1; open 9")
	db.change(func() { db.now = at(1) })
	guarded := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if signedWith(r, "right-secret") {
			db.answer(w, r)
		} else {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	for secret, want := range map[string]string{"right-secret": "active=9", "${TEST_SECRET}": "active=9", "wrong-secret": "403 Forbidden"} {
		c := Config{Prometheus: guarded.URL + "/prefix", Active: "open", Match: `job!="a b"`}
		c.HTTPConfigFile = testkit.WriteFile(t, "http.yaml", fmt.Sprintf(sigV4Block, secret))
		var got []string
		for o, err := range Past(t.Context(), c, at(0), at(1)) {
			if err != nil {
				got = append(got, err.Error())
			} else if o.Reading != nil {
				got = append(got, readingInWords(o.Reading))
			}
		}
		expectPart(t, got, want)
	}
}

func TestMistakesInSigV4(t *testing.T) {
	withoutAWS(t)
	for text, want := range map[string]string{
		"sigv4:\n  access_key: TESTKEY\n":                                       "Secret Key",
		"sigv4:\n  regoin: eu-west-1\n":                                         "regoin",
		fmt.Sprintf(sigV4Block, "s") + "authorization:\n  credentials: token\n": "one kind of credentials",
		fmt.Sprintf(sigV4Block, "s") + "proxy_ulr: x\n":                         "proxy_ulr",
	} {
		_, err := New(Config{Prometheus: "127.0.0.1:1", Auth: Auth{HTTPConfigFile: testkit.WriteFile(t, "http.yaml", text)}})
		expectPart(t, err, want)
	}
}
