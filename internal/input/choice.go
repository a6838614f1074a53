package input

import "errors"

// NonNegative is a whole number that is not negative.
type NonNegative int64

// UnmarshalNode implements [Unmarshaler].
func (c *NonNegative) UnmarshalNode(n *Node) error {
	if err := n.Decode((*int64)(c)); err != nil {
		return err
	}
	if *c < 0 {
		return errors.New("the number is negative: use 0 or more")
	}
	return nil
}

// OneOf reads a name from a list, however it is spelled.
func (n *Node) OneOf(kind string, valid []string) (string, error) {
	var text string
	if err := n.Decode(&text); err != nil {
		return "", err
	}
	for _, name := range valid {
		if Key(name) == Key(text) {
			return name, nil
		}
	}
	return "", n.Errorf("%w", Unknown(kind, text, valid))
}
