package fault

import (
	"stormwatch/model/observe"
)

func (r *Registry) drop(action observe.Action) int {
	hit, _ := r.choose(action)
	cutAll(hit, action.Mode)
	if len(hit) > 0 && r.opened == 0 {
		r.admission.WarmUp(r.now())
	}
	return len(hit)
}

func cutAll(streams []*Stream, mode observe.DropMode) {
	for _, s := range streams {
		s.cut(mode)
	}
}
