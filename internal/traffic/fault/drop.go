package fault

import "stormwatch/model"

func (r *Registry) drop(action model.Action) int {
	hit, _ := r.choose(action)
	cutAll(hit, action.Mode)
	if len(hit) > 0 && r.opened == 0 {
		r.options.Emptied()
	}
	return len(hit)
}

func cutAll(streams []*Stream, mode model.DropMode) {
	for _, s := range streams {
		s.cut(mode)
	}
}
