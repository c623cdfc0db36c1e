package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/crossplane"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
)

type importCrossplaneCommand struct {
	paths   []string
	out     string
	timeout time.Duration
}

func newImportCrossplane() *cobra.Command {
	var c importCrossplaneCommand
	cmd := withServer(&cobra.Command{
		Use:   "crossplane -f FILE|- --out DIR",
		Short: "Observe Crossplane's managed resources, and write the manifests that take them over",
		Long: `Register Crossplane's managed resources as observers, and write the manifests that take them over. No
external resource is changed, and the command can be repeated.

The input is what "kubectl get managed -o yaml" prints. It may also have ProviderConfigs and Secrets, whose
values go into the store and not into the files. Cluster-scoped resources go to the namespace of -n.

The folder of --out also gets two scripts that make Crossplane let go without deleting anything, and
NOTES.txt, which lists what you have to supply or decide.`,
		Example: `  kubectl get managed -A -o yaml | setpoint import crossplane -f - --out manifests
  setpoint plan -f manifests
  sh manifests/stop-crossplane.sh
  setpoint apply -f manifests --wait
  sh manifests/remove-from-crossplane.sh`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}, c.run)
	cmd.Flags().StringArrayVarP(&c.paths, "filename", "f", nil,
		"a `FILE` with what \"kubectl get\" prints as YAML or JSON, or - for standard input; may be repeated")
	cmd.Flags().StringVar(&c.out, "out", "", "the `DIR` to write the manifests to")
	registerImportTimeout(cmd, &c.timeout)
	return cmd
}

func (c *importCrossplaneCommand) run(ctx context.Context, in *invocation, _ []string) error {
	if len(c.paths) == 0 || c.out == "" {
		return errors.New("give the export with -f, and a folder for the manifests with --out")
	}
	if slices.ContainsFunc(c.paths, func(path string) bool {
		return path != "-" && (sameFolder(path, c.out) || sameFolder(filepath.Dir(path), c.out))
	}) {
		return errors.New("--out must be another folder than that of the export, which would be applied with the manifests")
	}
	var export crossplane.Export
	if err := input.ReadObjects(c.paths, in.stdin, export.Add); err != nil {
		return err
	}
	folder, err := openImportFolder(c.out, "crossplane", "export")
	if err != nil {
		return err
	}
	earlier := map[string][]map[string]any{}
	for name := range folder.earlier {
		err := input.ReadObjects([]string{filepath.Join(c.out, name)}, nil, func(doc map[string]any) *jsondoc.Error {
			earlier[name] = append(earlier[name], doc)
			return nil
		})
		if err != nil && !errors.Is(err, input.ErrNoResources) {
			return fmt.Errorf("read the manifests of an earlier import: %w", err)
		}
	}
	if err := in.connect(); err != nil {
		return err
	}
	result, err := crossplane.Import(ctx, in.client, in.namespaceOrDefault(), &export, earlier)
	if err != nil {
		return err
	}
	if err := folder.finish(ctx, in, result, c.timeout); err != nil {
		return err
	}
	in.printResult("To take them over, run:\n  setpoint plan -f %[1]s\n  sh %[2]s\n"+
		"  setpoint apply -f %[1]s --wait\n  sh %[3]s",
		c.out, filepath.Join(c.out, crossplane.StopScript), filepath.Join(c.out, crossplane.RemoveScript))
	return nil
}
