package policy

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"stormwatch/internal/input"
)

// The keys that only a profile file has.
const (
	// StartKey names the built-in profile that the other keys are laid over.
	StartKey = "profile"
	// NotLearnedKey lists the keys that an audit could not measure.
	NotLearnedKey = "not_learned"
)

// IsProfileFile reports whether a profile is given by its path, and not by a built-in name.
func IsProfileFile(name string) bool {
	if _, err := LookupProfile(name); err == nil {
		return false
	}
	return strings.ContainsAny(name, `/\`) || slices.Contains([]string{".yaml", ".yml", ".json"}, word(filepath.Ext(name)))
}

// LoadProfile returns a built-in profile by its name, or reads one from a file.
func LoadProfile(nameOrPath string) (Profile, error) {
	if !IsProfileFile(nameOrPath) {
		return LookupProfile(nameOrPath)
	}
	data, err := input.ReadFile(nameOrPath)
	if err != nil {
		return Profile{}, err
	}
	return ParseProfile(nameOrPath, data)
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// ParseProfile reads a YAML mapping of the keys that [Profile.Set] takes. They are laid over the default
// profile, or the one that [StartKey] names. The profile is named after the file.
func ParseProfile(path string, data []byte) (Profile, error) {
	root, err := input.ParseYAML(path, data)
	if err != nil {
		return Profile{}, err
	}
	entries, err := root.Entries()
	if err != nil {
		return Profile{}, err
	}
	if len(entries) == 0 {
		return Profile{}, root.Errorf("the profile is empty: write keys such as base: 2s")
	}
	// A file has no order, but the start replaces every key, a key that is set has been learned, and base replaces steps.
	rank := map[string]int{StartKey: -2, input.Key(NotLearnedKey): -1, "steps": 1}
	slices.SortStableFunc(entries, func(a, b input.Entry) int { return rank[input.Key(a.Name)] - rank[input.Key(b.Name)] })
	p, err := LookupProfile(DefaultProfile)
	for i := 0; err == nil && i < len(entries); i++ {
		err = p.setEntry(entries[i])
	}
	p.name = notInName.ReplaceAllString(strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "-")
	return p, err
}

func (p *Profile) setEntry(entry input.Entry) error {
	keys := append(Keys(), StartKey, NotLearnedKey)
	known := indexOfKey(keys, entry.Name)
	if known < 0 {
		return entry.Unknown(keys)
	}
	var items []string
	for _, item := range entry.Value.Items() {
		text, err := item.Text()
		if err != nil {
			return err
		}
		items = append(items, text)
	}
	var err error
	switch value := strings.Join(items, ","); keys[known] {
	case StartKey:
		*p, err = LookupProfile(value)
	case NotLearnedKey:
		p.NotLearned, err = parseKeys(value)
	default:
		err = p.Set(keys[known], value)
	}
	if err != nil {
		return entry.Value.Errorf("%w", err)
	}
	return nil
}

func indexOfKey(keys []string, name string) int {
	return slices.IndexFunc(keys, func(key string) bool { return input.Key(key) == input.Key(name) })
}

// parseKeys reads a list of profile keys, which may be empty.
func parseKeys(text string) ([]string, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	keys := Keys()
	return listOf(func(name string) (string, error) {
		if at := indexOfKey(keys, name); at >= 0 {
			return keys[at], nil
		}
		return "", input.Unknown("profile key", name, keys)
	})(text)
}
