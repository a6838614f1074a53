package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const sectionKey = "section"

// section puts the flags that register adds under their own heading in the help, and returns their names.
func section(command *cobra.Command, title string, register func()) (names []string) {
	flags, before := command.Flags(), map[string]bool{}
	flags.SortFlags = false
	flags.VisitAll(func(flag *pflag.Flag) { before[flag.Name] = true })
	register()
	flags.VisitAll(func(flag *pflag.Flag) {
		if !before[flag.Name] {
			names = append(names, flag.Name)
			_ = flags.SetAnnotation(flag.Name, sectionKey, []string{title}) // the flag exists
		}
	})
	return names
}

// useSections makes the help of root and its commands list flags by section, wrapped to a common width.
func useSections(root *cobra.Command) {
	cobra.AddTemplateFunc("sections", sections)
	root.SetUsageTemplate(strings.Replace(root.UsageTemplate(), "Flags:\n{{.LocalFlags.FlagUsages", "{{sections .LocalFlags", 1))
}

func sections(flags *pflag.FlagSet) string {
	const width = 110
	var titles []string
	sets := map[string]*pflag.FlagSet{}
	flags.VisitAll(func(flag *pflag.Flag) {
		title := "Flags"
		if given := flag.Annotations[sectionKey]; given != nil {
			title = given[0]
		}
		if sets[title] == nil {
			titles, sets[title] = append(titles, title), &pflag.FlagSet{}
		}
		sets[title].AddFlag(flag)
	})
	var b strings.Builder
	for _, title := range titles {
		b.WriteString(title + ":\n" + sets[title].FlagUsagesWrapped(width) + "\n")
	}
	return b.String()
}
