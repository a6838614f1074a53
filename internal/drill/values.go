package drill

import (
	"strconv"
	"strings"

	"stormwatch/internal/input"
)

// flagText turns a value into the text of the flag that its key stands for. A list gets commas.
func flagText(n *input.Node) (string, error) {
	var texts []string
	for _, item := range n.Items() {
		text, err := item.Text()
		if err != nil {
			return "", err
		}
		var whole int64
		var yes bool
		// 429,503 may be a list or a count, and only the key's own parser knows which.
		if !strings.Contains(text, ",") && item.Decode(&whole) == nil {
			text = strconv.FormatInt(whole, 10)
		} else if item.Decode(&yes) == nil {
			text = strconv.FormatBool(yes)
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ","), nil
}
