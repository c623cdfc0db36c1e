package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/input"
	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

const (
	editHelp   = "# Only what you change is sent. To cancel, leave the file as it is or empty it.\n"
	secretHelp = "# Values are not shown. Under stringData, KEY: VALUE sets one and KEY: null removes one.\n"
)

type editCommand struct {
	format     string
	deleteData bool
}

func newEdit() *cobra.Command {
	var e editCommand
	cmd := withServer(&cobra.Command{
		Use:   "edit KIND/NAME",
		Short: "Change a resource in your editor",
		Long: `Change a resource in $SETPOINT_EDITOR, $KUBE_EDITOR, $VISUAL, $EDITOR or vi. Only what you
change is sent, and the edit is refused if someone else has changed the same field in the meantime.`,
		Example:           "  setpoint edit role/app",
		ValidArgsFunction: completeWith(oneResource(anyKind)),
	}, e.run)
	cmd.Flags().StringVarP(&e.format, "output", "o", "yaml", "the `FORMAT` to edit in: yaml or json")
	registerDeleteData(cmd, &e.deleteData)
	return cmd
}

func (e *editCommand) run(ctx context.Context, in *invocation, args []string) error {
	if e.format != "yaml" && e.format != "json" {
		return fmt.Errorf("-o %s is not a format to edit in; use yaml or json", e.format)
	}
	ref, err := openOne(in, args)
	if err != nil {
		return err
	}
	response, err := in.client.Get(ctx, &apiv1.GetRequest{Ref: ref})
	if err != nil {
		return err
	}
	d := draft{resource: response.GetResource(), deleteData: e.deleteData}
	if err := d.write(e.format); err != nil {
		return fmt.Errorf("edit %s: %w", subjectOf(ref), err)
	}
	if err = runEditor(ctx, in, d.path); err == nil {
		err = d.submit(ctx, in)
	}
	if err != nil && d.touched() {
		in.printNote("Your text is kept in %s", d.path)
		return err
	}
	_ = os.Remove(d.path) // The file has no unsaved edits.
	return err
}

// runEditor runs the editor through the shell, because its command may have arguments. An interrupt does not kill
// the editor, which may have unsaved text.
func runEditor(ctx context.Context, in *invocation, path string) error {
	editor := cmp.Or(os.Getenv("SETPOINT_EDITOR"), os.Getenv("KUBE_EDITOR"),
		os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "/bin/sh", "-c", editor+` "$@"`, "editor", path)
	cmd.Stdin = in.command.InOrStdin()
	cmd.Stdout = in.stdout
	cmd.Stderr = in.stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run the editor %q: %w; nothing was changed; set SETPOINT_EDITOR to use another editor",
			editor, err)
	}
	return nil
}

// draft is a resource's manifest in a file that the user edits.
type draft struct {
	resource   *apiv1.Resource
	shown      map[string]any
	text       []byte
	path       string
	deleteData bool
}

// editable returns r's manifest without the fields that only Setpoint writes.
func editable(r *apiv1.Resource) (map[string]any, error) {
	m := r.GetMetadata()
	annotations := map[string]string{}
	for key, value := range m.GetAnnotations() {
		if key != manifest.CreatePending && key != manifest.CreateSucceeded && key != manifest.CreateFailed {
			annotations[key] = value
		}
	}
	return manifest.Encode(&apiv1.Resource{ApiVersion: r.GetApiVersion(), Kind: r.GetKind(),
		Spec: r.GetSpec(), Metadata: &apiv1.Metadata{
			Name: m.GetName(), Namespace: m.GetNamespace(), Labels: m.GetLabels(), Annotations: annotations,
			Finalizers: m.GetFinalizers(),
		}})
}

func (d *draft) write(format string) error {
	encode, err := output.NewEncoder(format)
	if err != nil {
		return err
	}
	if d.shown, err = editable(d.resource); err != nil {
		return err
	}
	var text bytes.Buffer
	if format == "yaml" {
		text.WriteString(editHelp)
		if d.resource.GetApiVersion() == "v1" && d.resource.GetKind() == "Secret" {
			text.WriteString(secretHelp)
		}
	}
	if err := encode(&text, d.shown); err != nil {
		return err
	}
	d.text = text.Bytes()
	d.path, err = writeTemporary("", "setpoint-edit-*."+format, d.text)
	return err
}

func (d *draft) touched() bool {
	text, err := os.ReadFile(d.path)
	return !errors.Is(err, os.ErrNotExist) && !bytes.Equal(text, d.text)
}

func (d *draft) submit(ctx context.Context, in *invocation) error {
	text, err := input.ReadValueFile(d.path, nil)
	if errors.Is(err, input.ErrNoValue) {
		in.printNote("Edit cancelled, the file is empty.")
		return nil
	} else if err != nil {
		return err
	}
	value, err := jsondoc.ParseDepth(text, manifest.Depth)
	edited, isObject := value.(map[string]any)
	if err != nil || !isObject {
		return fmt.Errorf("edit %s: the text is not a manifest; expected an object with apiVersion, kind and metadata",
			manifest.ShortName(d.resource))
	}
	patch := mergePatch(d.shown, edited)
	if len(patch) == 0 {
		in.printNote("Edit cancelled, no changes made.")
		return nil
	}
	result, err := d.send(ctx, in.client, patch)
	if err != nil {
		return d.locate(err)
	}
	in.report(result, "edited")
	return nil
}

// send makes the patch conditional on a version in which the edited fields are still as they were shown, so that
// no concurrent change is overwritten.
func (d *draft) send(ctx context.Context, c *client.Client, patch map[string]any) (*apiv1.Result, error) {
	for attempt := 1; ; attempt++ {
		latest, err := c.Get(ctx, &apiv1.GetRequest{Ref: client.RefOf(d.resource)})
		if err != nil {
			return nil, err
		}
		if err := d.checkAgainst(latest.GetResource(), patch); err != nil {
			return nil, err
		}
		response, err := c.Patch(ctx, &apiv1.PatchRequest{
			Ref:        client.RefOf(d.resource),
			Patch:      conditionalPatch(patch, latest.GetResource().GetMetadata().GetResourceVersion()),
			DeleteData: d.deleteData,
		})
		if !errors.Is(err, client.ErrConflict) || attempt == conflictAttempts {
			return response.GetResult(), err
		}
	}
}

func (d *draft) checkAgainst(latest *apiv1.Resource, patch map[string]any) error {
	now, err := editable(latest)
	if err != nil {
		return err
	}
	paths := conflictingPaths("", patch, d.shown, now)
	// A Secret's values cannot be compared, so any change to one counts.
	changed := latest.GetMetadata().GetResourceVersion() != d.resource.GetMetadata().GetResourceVersion()
	for _, field := range []string{"data", "stringData"} {
		if _, edited := patch[field]; edited && changed {
			paths = append(paths, field)
		}
	}
	if len(paths) > 0 {
		return fmt.Errorf("edit %s: conflict: %s changed while you were editing; edit it again",
			manifest.ShortName(latest), strings.Join(paths, ", "))
	}
	return nil
}

// locate adds the file's line numbers to a refusal, if the file is a valid manifest.
func (d *draft) locate(refusal error) error {
	if documents, err := input.Read([]string{d.path}, input.Options{}); err == nil {
		return input.Locate(refusal, documents)
	}
	return input.Attribute(refusal, []string{manifest.ShortName(d.resource)})
}
