package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/nicsleuth/nicsleuth/internal/diagnose"
	"github.com/nicsleuth/nicsleuth/internal/nic"
	"github.com/nicsleuth/nicsleuth/internal/observe/host"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/report"
	"github.com/nicsleuth/nicsleuth/internal/store"
)

func (a *app) inspectCommand() *cobra.Command {
	watch, save := seconds(1), ""
	cmd := &cobra.Command{
		Use:   "inspect [INTERFACE]",
		Short: "Look at the NICs without traffic, changes or root",
		Long: `Inspect names each physical NIC's chip, driver and firmware, sets its link
against what both ends support and its bus against its port, and reads its
counters and the kernel log of this boot and the previous one. It sends nothing
and changes nothing. For a bridge, bond or VLAN it looks at the ports beneath.`,
		Example: `  nicsleuth inspect
  nicsleuth inspect eno1 --time 30s   # watch the counters while you use it
  nicsleuth inspect --save nic.json && nicsleuth report nic.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := inspect(cmd.Context(), args, record.Seconds(watch).Duration())
			if err != nil {
				return err
			}
			var saveErr error
			if save != "" {
				saveErr = store.Save(save, run)
			}
			return errors.Join(fail(exitUsage, saveErr), a.printJudged(run, ""))
		},
	}
	cmd.Flags().Var(&watch, "time", "watch the counters for this `DURATION`")
	cmd.Flags().StringVar(&save, "save", "", "save what was seen as `FILE`, for report or compare")
	return cmd
}

func inspect(ctx context.Context, names []string, watch time.Duration) (*record.Run, error) {
	run := &record.Run{Kind: record.KindInspect, Version: version(), Started: time.Now(), Emulated: emulation()}
	asked := len(names) > 0
	if !asked {
		var err error
		if names, err = nic.List(); err != nil {
			return nil, fail(exitUnknown, fmt.Errorf("list the interfaces: %w", err))
		}
	}
	var readAt []time.Time
	for i, name := range host.Related(names) {
		d, err := nic.Describe(name)
		switch {
		case err == nil:
			run.Devices, readAt = append(run.Devices, d), append(readAt, time.Now())
		case asked && i == 0 && errors.Is(err, nic.ErrNoDevice):
			return nil, fail(exitUsage, err)
		case asked && i == 0:
			return nil, fail(exitUnknown, err)
		default:
			run.Unread = append(run.Unread, fmt.Sprintf("%s could not be read: %v.", name, err))
		}
	}
	if len(run.Devices) == 0 {
		watch = 0
	}
	watched := time.After(watch)
	host.Observe(ctx, run)
	select {
	case <-watched:
	case <-ctx.Done(): // the rates are then those of a shorter time
	}
	for i := range run.Devices {
		d := &run.Devices[i]
		now, err := nic.Counters(d.Name)
		if err != nil {
			run.Unread = append(run.Unread, fmt.Sprintf("The counters of %s could not be read again: %v.", d.Name, err))
			continue
		}
		d.Change, d.ChangeOver = now.Since(d.Counters), record.SecondsOf(time.Since(readAt[i]))
	}
	run.Elapsed, run.Ending = record.SecondsOf(time.Since(run.Started)), record.Finished
	return run, nil
}

// printJudged judges a run, prints the result with what it had to go on, and
// ends with the verdict's code. path is the run's file, if it has one.
func (a *app) printJudged(run *record.Run, path string) error {
	result := diagnose.Explain(run)
	var err error
	switch {
	case a.json:
		err = a.printResult(run, &result, path)
	case result.Seen != nil:
		_, err = io.WriteString(a.Out, report.Inventory(run, &result, viewOptions(a.Out, path)))
	default:
		_, err = io.WriteString(a.Out, report.Text(run, &result, viewOptions(a.Out, path)))
	}
	if err != nil {
		return fail(exitUnknown, err)
	}
	return exitFor(result.Verdict)
}
