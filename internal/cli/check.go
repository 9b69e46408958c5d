package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edge/edge/internal/edge"
)

func checkCommand(options *edge.Options) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "List every line of a configuration that is refused, is likely a mistake, or has no effect",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			report, refused := edge.Survey(options)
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
			if refused != nil {
				return errors.New(
					"mend what is refused from the top down, since a mistake may follow from an earlier one")
			}
			return nil
		},
	}
}
