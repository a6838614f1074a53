package fault

import (
	"cmp"

	"stormwatch/model/observe"
)

// acceptClose lets new streams open and ends them at once, which defeats a backoff that resets on connect.
type acceptClose struct{ noEffect }

func (acceptClose) opened(f *fault, s *Stream) { s.cut(cmp.Or(f.Mode, observe.DropClose)) }
