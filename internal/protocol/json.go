package protocol

import (
	"encoding/json"
	"unsafe"

	"github.com/tidwall/gjson"
)

// parse skims a message in place, because a copy for each client would swamp a fleet. Strings in the
// result share the message's bytes: clone any that outlives it.
func parse(message []byte) gjson.Result {
	return gjson.Parse(unsafe.String(unsafe.SliceData(message), len(message)))
}

// raw is a value's JSON, which must not be written to.
func raw(value gjson.Result) []byte {
	return unsafe.Slice(unsafe.StringData(value.Raw), len(value.Raw))
}

// payloadOf is an application's data, which may be JSON or a string that holds JSON.
func payloadOf(value gjson.Result) []byte {
	if value.Type == gjson.String {
		return []byte(value.Str)
	}
	return raw(value)
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // a string always encodes
	return string(quoted)
}

// object is the JSON object base, which may be empty, with those of fields that it lacks and that are not "".
func object(base string, fields map[string]any) string {
	var given map[string]json.RawMessage
	_ = json.Unmarshal([]byte(base), &given) // Check has read it
	merged := make(map[string]any, len(given)+len(fields))
	for name, value := range fields {
		if value != "" {
			merged[name] = value
		}
	}
	for name, value := range given {
		merged[name] = value
	}
	text, _ := json.Marshal(merged) // the values came from JSON, or are plain
	return string(text)
}

func isObject(text string) bool { return gjson.Valid(text) && gjson.Parse(text).IsObject() }
