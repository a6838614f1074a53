package scrape

import (
	"io"

	"github.com/tidwall/gjson"

	"stormwatch/collectors/internal/fetch"
	"stormwatch/collectors/internal/series"
)

// readJSONPage takes the name of each wanted family as a path, such as stats.connections.
func readJSONPage(body io.Reader, w Wanted) (Page, error) {
	document, err := fetch.ReadStatusJSON(body)
	if err != nil {
		return Page{}, err
	}
	p := Page{Frame: series.Frame{}}
	if w.Others {
		addNumbers(p.Frame, "", document, 4)
	}
	for path := range w.Families {
		if text, found := fetch.JSONText(document.Get(path)); found {
			p.Frame[path] = []series.Sample{series.TextSample(path, text)}
		}
	}
	return p, nil
}

func addNumbers(f series.Frame, prefix string, object gjson.Result, depth int) {
	if !object.IsObject() || depth == 0 {
		return
	}
	object.ForEach(func(key, value gjson.Result) bool {
		if value.Type == gjson.Number {
			f.Add(series.TextSample(prefix+key.Str, value.Raw))
		}
		addNumbers(f, prefix+key.Str+".", value, depth-1)
		return len(f) < MaxSeries
	})
}
