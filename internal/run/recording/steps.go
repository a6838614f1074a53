package recording

import (
	"errors"
	"slices"

	"stormwatch/model/observe"
)

// stepChanges is a drill's progress as the steps that changed, by their number from 0. With the whole
// list at every change, a recording would grow with the square of the steps.
type stepChanges map[int]observe.Step

// changedSteps returns nil if next has to be written whole.
func changedSteps(previous, next *observe.Drill) stepChanges {
	if previous == nil || next == nil || previous.Name != next.Name || len(previous.Steps) != len(next.Steps) {
		return nil
	}
	var changes stepChanges
	for i, step := range next.Steps {
		if step == previous.Steps[i] {
			continue
		}
		if changes == nil {
			changes = stepChanges{}
		}
		changes[i] = step
	}
	return changes
}

func (c stepChanges) applyTo(previous *observe.Drill) (*observe.Drill, error) {
	errNoStep := errors.New("the line changes a step that no earlier line lists")
	if previous == nil {
		return nil, errNoStep
	}
	next := *previous
	next.Steps = slices.Clone(next.Steps)
	for i, step := range c {
		if i < 0 || i >= len(next.Steps) {
			return nil, errNoStep
		}
		next.Steps[i] = step
	}
	return &next, nil
}
