package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/terraform/exporter"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type exportTerraformCommand struct {
	labels, out   string
	allNamespaces bool
}

func newExport() *cobra.Command {
	var c exportTerraformCommand
	terraform := withServer(&cobra.Command{
		Use:   "terraform [-l SELECTOR] --out DIR",
		Short: "Write a Terraform configuration and state for bridged resources",
		Long: `Write main.tf.json and terraform.tfstate for the resources that come from Terraform plugins, so that
Terraform or OpenTofu plans no change. Their secrets are in the state and in secrets.auto.tfvars.json, so
this takes the right to reveal Secrets, and is audited.

Setpoint goes on managing the resources until you delete them with --abandon.`,
		Example: `  setpoint export terraform -l team=payments --out terraform
  tofu -chdir=terraform init && tofu -chdir=terraform plan`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}, c.run)
	flags := terraform.Flags()
	flags.StringVarP(&c.labels, "selector", "l", "", "select by labels, with a `SELECTOR` such as env=prod,tier!=web")
	flags.BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "look in every namespace")
	flags.StringVar(&c.out, "out", "", "the `DIR` to write the files to")
	return parentOf(&cobra.Command{Use: "export", Short: "Hand resources over to another tool"}, terraform)
}

func (c *exportTerraformCommand) run(ctx context.Context, in *invocation, _ []string) error {
	switch {
	case c.out == "":
		return errors.New("name a folder for the files with --out")
	case in.given("selector") && c.labels == "":
		return errors.New("--selector is empty; give a selector, or leave it out to export every bridged resource")
	}
	// A state may be the only record of other resources.
	for _, name := range []string{exporter.ConfigFile, exporter.StateFile, exporter.SecretsFile} {
		if _, err := os.Lstat(filepath.Join(c.out, name)); !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s cannot be written, or exists already; export to a new folder", filepath.Join(c.out, name))
		}
	}
	if err := in.connect(); err != nil {
		return err
	}
	selector := &apiv1.Selector{Labels: c.labels}
	if !c.allNamespaces {
		selector.Namespace = in.namespaceOrDefault()
	}
	result, err := exporter.Export(ctx, in.client, selector)
	if err != nil {
		return err
	}
	if err := c.write(result.Files); err != nil {
		return err
	}
	for _, note := range result.Notes {
		in.printNote("note: %s", output.Clean(note))
	}
	in.printResult("%d resources are exported to %s. Keep all but %s out of version control.",
		result.Count, c.out, exporter.ConfigFile)
	in.printResult("Setpoint manages them until you delete them with --abandon.")
	return nil
}

// write writes the configuration last, since Terraform would create everything again if it found no state beside that.
func (c *exportTerraformCommand) write(files map[string]any) error {
	if err := os.MkdirAll(c.out, 0o755); err != nil {
		return err
	}
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		mode := fs.FileMode(0o600)
		if name == exporter.ConfigFile {
			mode = 0o644
		}
		if err := encoder.Encode(files[name]); err != nil {
			return err
		}
		if err := renameio.WriteFile(filepath.Join(c.out, name), text.Bytes(), mode); err != nil {
			return err
		}
	}
	return nil
}
