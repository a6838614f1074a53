// Package sse is the wire format of server-sent events, as the WHATWG HTML standard defines it.
package sse

import (
	"bytes"
	"errors"
	"strconv"
	"time"

	"stormwatch/internal/protocol/spool"
)

// maxValue is the most that a parser keeps of an id, event or retry line. An event's data may reach
// [spool.MaxMessage]. Comments and unknown fields are not kept, and so can be any length.
const maxValue = 8 << 10

// ErrLineTooLong is the error of a line past that limit.
var ErrLineTooLong = errors.New("an id, event or retry line is longer than 8 KiB")

const byteOrderMark = "\xef\xbb\xbf"

// Event is one dispatched event. Its bytes are those that came, valid UTF-8 or not.
type Event struct {
	// Type is empty where the standard says "message".
	Type string
	// ID is the stream's last event id, which an earlier event may have set.
	ID string
	// Data is valid only until the callback returns.
	Data []byte
}

type field uint8

const (
	fieldUnread field = iota // the name is still coming
	fieldIgnored
	fieldData
	fieldEvent
	fieldID
	fieldRetry
)

// Parser reads one stream, however its bytes are split. The zero Parser is ready to use, and between
// events it holds no buffer.
type Parser struct {
	// SkipData dispatches events without their data, which is then neither kept nor limited.
	SkipData bool

	markRead   uint8 // how much of a leading byte order mark has come, or all of it once none can
	afterCR    bool
	afterColon bool
	field      field
	name       [len("event")]byte
	nameLength uint8
	value      []byte

	data           spool.Buffer
	hasData        bool
	owesNewline    bool // to join this data line to the last
	eventType      string
	nextID, lastID string
	hasNextID      bool
	hasID          bool
	hasRetry       bool
	hasContent     bool
	retry          time.Duration
}

// Feed takes the stream's next bytes and calls dispatch for each event that they complete. After an
// error the parser must not be fed again.
func (p *Parser) Feed(chunk []byte, dispatch func(Event)) error {
	chunk = p.skipMark(chunk)
	for len(chunk) > 0 {
		if p.afterCR && chunk[0] == '\n' {
			p.afterCR, chunk = false, chunk[1:]
			continue
		}
		end := lineEnd(chunk)
		if err := p.take(chunk[:end]); err != nil {
			return err
		}
		if p.afterCR = false; end == len(chunk) {
			break
		}
		if err := p.endLine(dispatch); err != nil {
			return err
		}
		p.afterCR, chunk = chunk[end] == '\r', chunk[end+1:]
	}
	return nil
}

// AtBoundary reports whether no line or event is half read, so that an event could be put in here.
func (p *Parser) AtBoundary() bool {
	midMark := p.markRead > 0 && int(p.markRead) < len(byteOrderMark)
	return !midMark && p.field == fieldUnread && p.nameLength == 0 && !p.hasData && !p.hasNextID && p.eventType == ""
}

// LastID returns the id in force after the latest complete event, with or without data. It is not ok
// until the stream has set one, so that a caller can keep the id from an earlier stream.
func (p *Parser) LastID() (id string, ok bool) { return p.lastID, p.hasID }

// Retry returns the latest valid retry: value.
func (p *Parser) Retry() (wait time.Duration, ok bool) { return p.retry, p.hasRetry }

// HasContent reports whether anything has come but retry: lines and blank lines. A comment counts.
func (p *Parser) HasContent() bool { return p.hasContent }

func (p *Parser) skipMark(chunk []byte) []byte {
	for int(p.markRead) < len(byteOrderMark) && len(chunk) > 0 {
		if chunk[0] != byteOrderMark[p.markRead] {
			if p.markRead > 0 {
				p.begin(fieldIgnored) // no known name starts like the mark
			}
			p.markRead = uint8(len(byteOrderMark))
			break
		}
		p.markRead++
		chunk = chunk[1:]
	}
	return chunk
}

// lineEnd returns the index of the first CR or LF, or the length. It looks a window at a time, so that
// a chunk of many CR-ended lines is not searched to its end for each of them.
func lineEnd(chunk []byte) int {
	const window = 1024
	for from := 0; from < len(chunk); from += window {
		part := chunk[from:min(from+window, len(chunk))]
		lf := bytes.IndexByte(part, '\n')
		if lf >= 0 {
			part = part[:lf]
		}
		if cr := bytes.IndexByte(part, '\r'); cr >= 0 {
			return from + cr
		}
		if lf >= 0 {
			return from + lf
		}
	}
	return len(chunk)
}

// take adds part of a line.
func (p *Parser) take(part []byte) error {
	for p.field == fieldUnread && len(part) > 0 {
		switch {
		case part[0] == ':':
			p.begin(p.named())
			p.afterColon = true
		case int(p.nameLength) == len(p.name):
			p.begin(fieldIgnored)
		default:
			p.name[p.nameLength] = part[0]
			p.nameLength++
		}
		part = part[1:]
	}
	if p.afterColon && len(part) > 0 {
		p.afterColon, part = false, bytes.TrimPrefix(part, []byte(" "))
	}
	switch p.field {
	case fieldData:
		if !p.SkipData {
			return p.addData(part)
		}
	case fieldEvent, fieldID, fieldRetry:
		if len(p.value)+len(part) > maxValue {
			return ErrLineTooLong
		}
		p.value = append(p.value, part...)
	}
	return nil
}

func (p *Parser) addData(part []byte) error {
	if p.owesNewline {
		p.owesNewline = false
		if err := p.data.Append([]byte{'\n'}); err != nil {
			return err
		}
	}
	return p.data.Append(part)
}

func (p *Parser) named() field {
	switch string(p.name[:p.nameLength]) {
	case "data":
		return fieldData
	case "event":
		return fieldEvent
	case "id":
		return fieldID
	case "retry":
		return fieldRetry
	}
	return fieldIgnored
}

func (p *Parser) begin(f field) {
	p.field = f
	p.hasContent = p.hasContent || f != fieldRetry
	if f == fieldData {
		p.owesNewline, p.hasData = p.hasData, true
	}
}

func (p *Parser) endLine(dispatch func(Event)) (err error) {
	if p.field == fieldUnread {
		if p.nameLength == 0 {
			return p.endEvent(dispatch)
		}
		p.begin(p.named())
	}
	switch p.field {
	case fieldData:
		err = p.take(nil) // a bare "data" line adds only its newline
	case fieldEvent:
		p.eventType = string(p.value)
	case fieldID:
		if bytes.IndexByte(p.value, 0) < 0 {
			p.nextID, p.hasNextID = string(p.value), true
		}
	case fieldRetry:
		// A number too large for 32 bits comes back as the largest that fits: 49 days.
		if len(p.value) > 0 && len(bytes.Trim(p.value, "0123456789")) == 0 {
			ms, _ := strconv.ParseUint(string(p.value), 10, 32)
			p.retry, p.hasRetry = time.Duration(ms)*time.Millisecond, true
		}
	}
	p.field, p.nameLength, p.afterColon, p.value = fieldUnread, 0, false, p.value[:0]
	return err
}

func (p *Parser) endEvent(dispatch func(Event)) error {
	if p.hasNextID {
		p.lastID, p.hasID = p.nextID, true
	}
	event, complete := Event{Type: p.eventType, ID: p.lastID}, p.hasData
	p.value, p.eventType, p.hasData, p.hasNextID = nil, "", false, false
	if !complete {
		return nil
	}
	return p.data.Finish(nil, func(data []byte) {
		event.Data = data
		dispatch(event)
	})
}
