package drill

import (
	"errors"
	"strconv"
	"strings"

	"stormwatch/internal/input"
)

// amount is a whole number that is not negative.
type amount int64

func (a *amount) UnmarshalNode(n *input.Node) error {
	if err := n.Decode((*int64)(a)); err != nil {
		return err
	}
	if *a < 0 {
		return errors.New("the number is negative: use 0 or more")
	}
	return nil
}

// oneOf reads a name from a list, however it is spelled.
func oneOf(n *input.Node, kind string, valid []string) (string, error) {
	var text string
	if err := n.Decode(&text); err != nil {
		return "", err
	}
	for _, name := range valid {
		if input.Key(name) == input.Key(text) {
			return name, nil
		}
	}
	return "", n.Errorf("%w", input.Unknown(kind, text, valid))
}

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
		if item.Decode(&whole) == nil {
			text = strconv.FormatInt(whole, 10)
		} else if item.Decode(&yes) == nil {
			text = strconv.FormatBool(yes)
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, ","), nil
}
