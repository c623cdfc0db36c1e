package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/internal/resource/jsondoc"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

// metadataCommand implements annotate and label, which differ only in the map that they edit.
type metadataCommand struct {
	field, verb string
	current     func(*apiv1.Metadata) map[string]string
	storedKey   func(string) string

	selection selection
	dryRun    dryRun
	overwrite bool
}

func newAnnotate() *cobra.Command {
	m := &metadataCommand{
		field: "annotations", verb: "annotated", current: (*apiv1.Metadata).GetAnnotations, storedKey: manifest.AnnotationKey,
	}
	return m.command("annotate", "  setpoint annotate role/app team=payments\n  setpoint annotate role/app team-")
}

func newLabel() *cobra.Command {
	m := &metadataCommand{
		field: "labels", verb: "labeled", current: (*apiv1.Metadata).GetLabels,
		storedKey: func(key string) string { return key },
	}
	return m.command("label", "  setpoint label database/orders env=prod\n  setpoint label database --all env-")
}

func (m *metadataCommand) command(name, example string) *cobra.Command {
	cmd := withServer(&cobra.Command{
		Use:     name + " (KIND/NAME... | KIND --all | -f FILE) KEY=VALUE... KEY-...",
		Short:   "Set or remove the " + m.field + " of resources",
		Example: example,
	}, m.run)
	m.selection.register(cmd)
	m.dryRun.register(cmd)
	cmd.Flags().BoolVar(&m.overwrite, "overwrite", false, "replace a value that is already set")
	return cmd
}

// edit sets a key, or removes it.
type edit struct {
	key, value string
	remove     bool
}

func (m *metadataCommand) run(ctx context.Context, in *invocation, args []string) error {
	first := slices.IndexFunc(args, func(arg string) bool {
		return strings.Contains(arg, "=") || strings.HasSuffix(arg, "-")
	})
	if first < 0 {
		return fmt.Errorf("say which %s to change: KEY=VALUE sets one, and KEY- removes one", m.field)
	}
	edits, err := m.parseEdits(args[first:])
	if err != nil {
		return err
	}
	q, err := m.selection.open(in, args[:first])
	if err != nil {
		return err
	}
	resources, err := q.fetchAll(ctx, in.client)
	if err != nil {
		return err
	}
	if len(resources) == 0 {
		in.printNote("%s", q.emptyMessage())
	}
	for _, r := range resources {
		if err := m.mayEdit(r, edits); err != nil {
			return err
		}
	}
	return patchEach(ctx, in, resources,
		func(ctx context.Context, r *apiv1.Resource) (*apiv1.Result, error) {
			return m.patch(ctx, in.client, r, edits)
		},
		func(result *apiv1.Result) string { return m.outcome(result, edits) + m.dryRun.suffix() })
}

func (m *metadataCommand) parseEdits(args []string) ([]edit, error) {
	var edits []edit
	for _, arg := range args {
		key, value, sets := strings.Cut(arg, "=")
		removes := false
		if !sets {
			key, removes = strings.CutSuffix(arg, "-")
		}
		e := edit{key: m.storedKey(key), value: value, remove: removes}
		if key == "" || !sets && !removes {
			return nil, fmt.Errorf("%q is neither KEY=VALUE nor KEY-; resources come before the changes", arg)
		}
		if slices.ContainsFunc(edits, func(other edit) bool { return other.key == e.key && other != e }) {
			return nil, fmt.Errorf("%s is changed twice; keep one", e.key)
		}
		edits = append(edits, e)
	}
	return edits, nil
}

func (m *metadataCommand) mayEdit(r *apiv1.Resource, edits []edit) error {
	for _, e := range edits {
		if old, set := m.current(r.GetMetadata())[e.key]; set && !e.remove && old != e.value && !m.overwrite {
			return fmt.Errorf("%s: %s already has a value (%s); pass --overwrite to replace it",
				manifest.ShortName(r), e.key, old)
		}
	}
	return nil
}

// patch applies the edits. Without --overwrite the write is conditional, so that it does not replace a value that
// someone sets concurrently.
func (m *metadataCommand) patch(
	ctx context.Context, c *client.Client, r *apiv1.Resource, edits []edit,
) (*apiv1.Result, error) {
	values := map[string]any{}
	for _, e := range edits {
		values[e.key] = e.value
		if e.remove {
			values[e.key] = nil
		}
	}
	for attempt := 1; ; attempt++ {
		metadata := map[string]any{m.field: values}
		if !m.overwrite {
			metadata["resourceVersion"] = r.GetMetadata().GetResourceVersion()
		}
		response, err := c.Patch(ctx, &apiv1.PatchRequest{
			Ref: client.RefOf(r), Patch: jsondoc.Encode(map[string]any{"metadata": metadata}), ValidateOnly: bool(m.dryRun),
		})
		if !errors.Is(err, client.ErrConflict) || attempt == conflictAttempts {
			return response.GetResult(), err
		}
		latest, err := c.Get(ctx, &apiv1.GetRequest{Ref: client.RefOf(r)})
		if err != nil {
			return nil, err
		}
		r = latest.GetResource()
		if err := m.mayEdit(r, edits); err != nil {
			return nil, err
		}
	}
}

// outcome returns the word that kubectl prints for the result.
func (m *metadataCommand) outcome(result *apiv1.Result, edits []edit) string {
	switch {
	case m.field != "labels":
		return m.verb
	case result.GetOutcome() == apiv1.Outcome_OUTCOME_UNCHANGED:
		return "not " + m.verb
	case !slices.ContainsFunc(edits, func(e edit) bool { return !e.remove }):
		return "un" + m.verb
	default:
		return m.verb
	}
}
