package tap

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"stormwatch/internal/protocol/sse"
	"stormwatch/internal/testkit"
	"stormwatch/internal/testkit/streamtest"
)

type compressor interface {
	io.WriteCloser
	Flush() error
}

func TestACompressedStreamPassesUnchangedAndACopyIsRead(t *testing.T) {
	for coding, open := range map[string]func(io.Writer) compressor{
		"gzip":    func(w io.Writer) compressor { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) compressor { return zlib.NewWriter(w) },
		"br":      func(w io.Writer) compressor { return brotli.NewWriter(w) },
		"zstd": func(w io.Writer) compressor {
			z, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
			return z
		},
	} {
		t.Run(coding, func(t *testing.T) {
			t.Parallel()
			chunks := make(chan []byte)
			tap := start(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("Content-Type", sse.ContentType)
				w.Header().Set("Content-Encoding", r.Header.Get("Accept-Encoding"))
				w.(http.Flusher).Flush()
				for chunk := range chunks {
					_, _ = w.Write(chunk)
					w.(http.Flusher).Flush()
				}
			}))
			defer close(chunks)
			stream := streamtest.Open(t, tap.url, "Accept-Encoding: "+coding)
			testkit.Eventually(t, "a silent stream", func() bool {
				clients := tap.Clients("", "").Clients
				return len(clients) == 1 && clients[0].SilentSince != 0 && clients[0].Encoding == coding
			})

			var wire bytes.Buffer
			encoder := open(&wire)
			for id := range 3 {
				fmt.Fprintf(encoder, "id: %d\ndata: %s\n\n", id, bytes.Repeat([]byte("x"), 50_000*id))
				_ = encoder.Flush()
				for _, part := range [][]byte{wire.Next(3), wire.Next(wire.Len())} {
					chunks <- bytes.Clone(part)
					stream.Expect(string(part))
				}
				tap.awaitVersion(fmt.Sprint(id))
			}
			want(t, "silent since", tap.Clients("", "").Clients[0].SilentSince, 0)
		})
	}
}
