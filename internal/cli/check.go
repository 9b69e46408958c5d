package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/edge"
)

func checkCommand(options *edge.Options) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "List every line of a configuration that is refused, is likely a mistake, or has no effect",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			report, err := edge.Check(options)
			var refused []error
			if err != nil {
				for line := range strings.SplitSeq(err.Error(), "\n") {
					refused = append(refused, errors.New(line))
				}
			}
			for _, section := range []struct {
				title string
				lines []error
			}{
				{"Refused; edge will not start", refused},
				{"Likely mistakes", append(report.Warnings, report.Advice...)},
				{"No effect; these can stay or go", report.Idle},
			} {
				fmt.Fprintf(options.Stdout, "%s: %d\n", section.title, len(section.lines))
				for _, line := range section.lines {
					fmt.Fprintf(options.Stdout, "  %v\n", line)
				}
			}
			if err != nil {
				return errors.New("mend what is refused, and check again: some mistakes show only then")
			}
			return nil
		},
	}
}
