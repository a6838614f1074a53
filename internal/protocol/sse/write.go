package sse

import (
	"bytes"
	"fmt"
	"time"
)

// ContentType is the media type of an event stream.
const ContentType = "text/event-stream"

// AppendEvent appends a whole event. The type and id must each be one line, and data must hold no CR.
func AppendEvent(dst []byte, eventType, id string, data []byte) []byte {
	dst = fmt.Appendf(dst, "event: %s\nid: %s\n", eventType, id)
	for line := range bytes.SplitSeq(data, []byte("\n")) {
		dst = fmt.Appendf(dst, "data: %s\n", line)
	}
	return append(dst, '\n')
}

// AppendComment appends a one-line comment, which clients ignore and proxies count as traffic.
func AppendComment(dst []byte, text string) []byte { return fmt.Appendf(dst, ": %s\n\n", text) }

// AppendRetry appends a retry: field, which sets how long EventSource waits before it reconnects.
func AppendRetry(dst []byte, wait time.Duration) []byte {
	return fmt.Appendf(dst, "retry: %d\n\n", wait.Milliseconds())
}
