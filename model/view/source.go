package view

// Caution returns the source's warning, unless that is only advice.
func (s Source) Caution() string {
	if s.Advice {
		return ""
	}
	return s.Warning
}
