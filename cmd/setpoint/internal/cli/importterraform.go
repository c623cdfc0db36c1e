package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/importer"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfconfig"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/tfstate"
)

type importTerraformCommand struct {
	state, config, out string
	variables          tfconfig.Variables
	timeout            time.Duration
}

func newImport() *cobra.Command {
	var c importTerraformCommand
	terraform := withServer(&cobra.Command{
		Use:   "terraform --state FILE|- [--config DIR] --out DIR",
		Short: "Observe the resources of a Terraform state, and write the manifests that take them over",
		Long: `Register the resources of a Terraform or OpenTofu state as observers, and write the manifests that take
them over. No external resource is changed, and the command can be repeated.

The folder of --out also gets removed.tf, which makes Terraform forget the resources, and NOTES.txt, which
lists what you have to supply or decide. Sensitive values go into Secrets, and not into the files.`,
		Example: `  tofu state pull | setpoint import terraform --state - --config . --out manifests
  setpoint plan -f manifests
  setpoint apply -f manifests --wait`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}, c.run)
	flags := terraform.Flags()
	flags.StringVar(&c.state, "state", "", "the `FILE` with what \"state pull\" prints, or - for standard input")
	flags.StringVar(&c.config, "config", "",
		"the `DIR` of the root module, which shows what to declare and which values are references")
	flags.StringVar(&c.out, "out", "", "the `DIR` to write the manifests to")
	flags.StringArrayVar(&c.variables.Files, "var-file", nil, "a `FILE` of values for its variables; may be repeated")
	flags.StringArrayVar(&c.variables.Assignments, "var", nil, "one of its variables, as `NAME=VALUE`; may be repeated")
	registerImportTimeout(terraform, &c.timeout)
	return parentOf(&cobra.Command{Use: "import", Short: "Take over the resources that another tool manages"},
		terraform, newImportCrossplane())
}

// parentOf makes a command that only groups the commands for other tools.
func parentOf(parent *cobra.Command, tools ...*cobra.Command) *cobra.Command {
	parent.Args = cobra.NoArgs
	parent.RunE = func(*cobra.Command, []string) error {
		return fmt.Errorf("name the other tool, as in `setpoint %s %s`", parent.Name(), tools[0].Name())
	}
	parent.AddCommand(tools...)
	return parent
}

func (c *importTerraformCommand) run(ctx context.Context, in *invocation, _ []string) error {
	switch {
	case c.state == "" || c.out == "":
		return errors.New("give the state with --state, and a folder for the manifests with --out")
	case c.config == "" && in.firstGiven("config", "var", "var-file") != "":
		return fmt.Errorf("%s needs the folder of the root module in --config", in.firstGiven("config", "var", "var-file"))
	case c.config != "" && sameFolder(c.config, c.out):
		return errors.New("--out must be another folder than --config, where removed.tf would take effect too early")
	}
	state, err := c.readState(in)
	if err != nil {
		return fmt.Errorf("read the state: %w", err)
	}
	var config *tfconfig.Config
	if c.config != "" {
		c.variables.Environment = os.Environ()
		if config, err = tfconfig.Load(c.config, c.variables); err != nil {
			return fmt.Errorf("read the configuration: %w", err)
		}
	}
	folder, err := openImportFolder(c.out, "terraform", "state")
	if err != nil {
		return err
	}
	for _, text := range folder.earlier {
		if strings.Contains(text, importer.LineageLabel) && !strings.Contains(text, importer.Lineage(state)) {
			return fmt.Errorf("%s has the manifests of another state; give each state its own --out", c.out)
		}
	}
	if err := in.connect(); err != nil {
		return err
	}
	result, err := importer.Import(ctx, in.client, in.namespaceOrDefault(), state, config)
	if err != nil {
		return err
	}
	if err := folder.finish(ctx, in, result, c.timeout); err != nil {
		return err
	}
	in.printResult("To take them over, run:\n  setpoint plan -f %[1]s\n  setpoint apply -f %[1]s --wait", c.out)
	return nil
}

func sameFolder(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

func (c *importTerraformCommand) readState(in *invocation) (*tfstate.File, error) {
	if c.state == "-" {
		return tfstate.Read(in.stdin)
	}
	file, err := os.Open(c.state)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }() // It was only read.
	return tfstate.Read(file)
}
