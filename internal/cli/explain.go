package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/nicsleuth/nicsleuth/internal/observe/paste"
	"github.com/nicsleuth/nicsleuth/internal/record"
	"github.com/nicsleuth/nicsleuth/internal/store"
)

func (a *app) explainCommand() *cobra.Command {
	var save string
	cmd := &cobra.Command{
		Use:   "explain [FILE...]",
		Short: "Diagnose pasted tool output, or replay a saved run",
		Long: `Explain reads text as people paste it into mail and forums: kernel logs, iperf3,
iperf, netperf, ethtool, ss, nstat, lspci, lsusb, ping, uname and ip link. It
follows the commands in a transcript, so two tests with a change between them
are a comparison. Pasted text never confirms a fault; a saved run can.

It reads standard input if no FILE is given, and for the FILE "-". Several files
are taken to be about one machine, in the order given.`,
		Example: `  nicsleuth explain forum-post.txt
  journalctl -k -b -1 | nicsleuth explain
  nicsleuth explain run.json          # replay a run that diagnose saved`,
		RunE: func(cmd *cobra.Command, files []string) error {
			if len(files) == 0 {
				files = []string{"-"}
			}
			run, path, err := a.readEvidenceUntil(cmd.Context(), files)
			if err != nil {
				return err
			}
			var saveErr error
			if save != "" {
				saveErr = store.Save(save, run)
			}
			return errors.Join(fail(exitUsage, saveErr), a.printJudged(run, path))
		},
	}
	cmd.Flags().StringVar(&save, "save", "", "save what was read as `FILE`, for report or compare")
	return cmd
}

// readEvidenceUntil lets Ctrl-C end the wait for a terminal or a pipe, which no context can interrupt.
func (a *app) readEvidenceUntil(ctx context.Context, files []string) (*record.Run, string, error) {
	type outcome struct {
		run  *record.Run
		path string
		err  error
	}
	done := make(chan outcome, 1)
	go func() {
		run, path, err := a.readEvidence(files)
		done <- outcome{run, path, fail(exitUsage, err)}
	}()
	select {
	case o := <-done:
		return o.run, o.path, o.err
	case <-ctx.Done():
		return nil, "", fail(exitUnknown, errors.New("interrupted before the end of the text"))
	}
}

// readEvidence gives the one saved run among files and its path, or else what their text says.
func (a *app) readEvidence(files []string) (run *record.Run, path string, err error) {
	parser := paste.NewParser()
	for _, file := range files {
		cited := file
		if len(files) == 1 {
			cited = ""
		}
		run, err = a.readOne(parser, file, cited)
		switch {
		case err != nil:
			return nil, "", err
		case run != nil && len(files) > 1:
			return nil, "", fmt.Errorf("%s is a saved run, which is explained alone; 'nicsleuth compare' takes several", file)
		case run != nil && file == "-":
			return run, "", nil
		case run != nil:
			return run, file, nil
		}
	}
	run = parser.Run()
	run.Version = version()
	return run, "", nil
}

var savedRunMark = regexp.MustCompile(`"format"\s*:\s*"` + record.Format)

// readOne gives a saved run, or feeds the parser and gives nil.
func (a *app) readOne(parser *paste.Parser, file, cited string) (run *record.Run, err error) {
	in, name := a.In, "standard input"
	if file != "-" {
		f, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		in, name = f, file
	} else if f, ok := in.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		a.warn("paste the text, then press Enter and Ctrl-D")
	}
	text, err := paste.Decode(in)
	if err == nil {
		if head := bytes.TrimSpace(text.Head()); bytes.HasPrefix(head, []byte("{")) && savedRunMark.Match(head) {
			run, err = store.Decode(text)
		} else {
			err = parser.Read(cited, text)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return run, nil
}
