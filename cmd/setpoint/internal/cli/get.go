package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/setpoint/setpoint/cmd/setpoint/internal/output"
	"github.com/setpoint/setpoint/internal/resource/manifest"
	"github.com/setpoint/setpoint/libs/client"
	apiv1 "github.com/setpoint/setpoint/libs/gen/api/v1"
)

type getCommand struct {
	selection                                            selection
	format                                               string
	watch, noHeaders, showLabels, ignoreNotFound, reveal bool
}

func newGet() *cobra.Command {
	g := getCommand{selection: selection{reads: true}}
	cmd := withServer(&cobra.Command{
		Use:   "get (KIND[,KIND] [NAME...] | KIND/NAME... | -f FILE)",
		Short: "List or show resources",
		Long:  `List or show resources. Use "managed" forevery managed kind, and "all" forevery kind.`,
		Example: `  setpoint get managed
  setpoint get database/orders -o yaml
  setpoint get secret app-credentials --reveal -o jsonpath='{.stringData.password}'`,
	}, g.run)
	g.selection.register(cmd)
	cmd.Flags().StringVarP(&g.format, "output", "o", "", "the `FORMAT`: wide, yaml, json, name or jsonpath=TEMPLATE")
	cmd.Flags().BoolVarP(&g.watch, "watch", "w", false, "keep printing changes until interrupted")
	cmd.Flags().BoolVar(&g.noHeaders, "no-headers", false, "omit the table's header")
	cmd.Flags().BoolVar(&g.showLabels, "show-labels", false, "add a column of labels to a table")
	cmd.Flags().BoolVar(&g.ignoreNotFound, "ignore-not-found", false, "skip names that do not exist")
	cmd.Flags().BoolVar(&g.reveal, "reveal", false,
		"show a named Secret's values; prints YAML unless -o says json or jsonpath")
	return cmd
}

func (g *getCommand) run(ctx context.Context, in *invocation, args []string) error {
	p, err := g.newPrinter(in)
	if err != nil {
		return err
	}
	q, err := g.selection.open(in, args)
	switch {
	case err != nil:
		return err
	case g.reveal && (q.selectors != nil || g.watch):
		return errors.New("--reveal needs a Secret's name, and cannot be combined with -w: setpoint get secret NAME --reveal")
	case g.watch && len(q.refs)+len(q.selectors) > 1:
		return errors.New(`-w follows one resource or one kind; "managed" and "all" each count as one`)
	}
	if p.table != nil {
		kinds, err := in.client.ListKinds(ctx, &apiv1.ListKindsRequest{})
		if err != nil {
			return err
		}
		p.table.Kinds = kinds.GetKinds()
		p.table.Qualified = q.mixed()
	}
	if p.encode != nil && q.selectors != nil && !g.watch {
		return p.encode(in.stdout, q.manifests(ctx, in.client))
	}
	f, err := q.fetch(ctx, in.client, g.reveal)
	if err != nil {
		return err
	}
	if g.ignoreNotFound {
		f.missing = nil
	}
	if g.watch && f.missing == nil {
		return untilInterrupted(ctx, follow(ctx, in, q, f, p))
	}
	return errors.Join(g.print(in, q, f.resources, p), f.missing)
}

func (g *getCommand) print(in *invocation, q query, resources []*apiv1.Resource, p printer) error {
	switch {
	case len(resources) == 0 && q.selectors == nil:
		return nil
	case len(resources) == 0 && p.table != nil && !g.ignoreNotFound:
		in.printNote("%s", q.emptyMessage())
		return nil
	case p.encode != nil && len(q.refs) != 1:
		return p.list(resources)
	case p.table != nil:
		p.table.Namespaces = p.table.Namespaces || spansNamespaces(resources)
	}
	return p.each(resources)
}

// follow prints what was fetched, and then each change.
func follow(ctx context.Context, in *invocation, q query, f fetched, p printer) error {
	if q.selectors == nil {
		// Only a list returns a cursor that is guaranteed to be recent.
		ref := q.refs[0]
		namespace := cmp.Or(ref.GetNamespace(), manifest.DefaultNamespace)
		q = query{
			selectors: []*apiv1.Selector{{Kind: ref.GetKind(), Namespace: namespace, Fields: "metadata.name=" + ref.GetName()}},
		}
		var err error
		if f, err = q.fetch(ctx, in.client, false); err != nil {
			return err
		}
	}
	if err := p.each(f.resources); err != nil {
		return err
	}
	for response, err := range in.client.Watch(ctx, &apiv1.WatchRequest{Selector: q.selectors[0], Cursor: f.cursor}) {
		if errors.Is(err, client.ErrCursorExpired) {
			return fmt.Errorf("the watch has missed changes, so run the command again: %w", err)
		} else if err != nil {
			return err
		}
		for _, change := range response.GetChanges() {
			if err := p.change(change); err != nil {
				return err
			}
		}
	}
	return nil
}

// untilInterrupted treats an interrupt as a success, because it is the usual way to end a watch.
func untilInterrupted(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}

// printer prints resources as a table or with an encoder. If it has neither, it prints their names.
type printer struct {
	in     *invocation
	table  *output.Table
	encode output.Encoder
}

func (g *getCommand) newPrinter(in *invocation) (printer, error) {
	format := g.format
	if g.reveal && format == "" {
		format = "yaml"
	}
	encode, err := output.NewEncoder(format)
	p := printer{in: in, encode: encode}
	switch {
	case err != nil || encode != nil:
		return p, err
	case format != "" && format != "wide" && format != "name":
		return p, fmt.Errorf("-o %s is not a format; use wide, yaml, json, name or jsonpath=TEMPLATE", format)
	case g.reveal:
		return p, fmt.Errorf("-o %s shows no values; with --reveal use yaml, json or jsonpath=TEMPLATE", format)
	case format != "name":
		p.table = &output.Table{
			Wide: format == "wide", NoHeaders: g.noHeaders, ShowLabels: g.showLabels, Namespaces: g.selection.allNamespaces,
		}
	}
	return p, nil
}

func (p printer) each(resources []*apiv1.Resource) error {
	if p.table != nil {
		return p.table.Print(p.in.stdout, resources)
	}
	for _, r := range resources {
		if p.encode == nil {
			p.in.printResult("%s", manifest.FullName(r))
			continue
		}
		doc, err := manifest.Encode(r)
		if err == nil {
			err = p.encode(p.in.stdout, doc)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p printer) list(resources []*apiv1.Resource) error {
	items := make([]any, len(resources))
	for i, r := range resources {
		var err error
		if items[i], err = manifest.Encode(r); err != nil {
			return err
		}
	}
	return p.encode(p.in.stdout, output.List(items))
}

func (p printer) change(change *apiv1.Change) error {
	if p.table != nil && change.GetType() == apiv1.ChangeType_CHANGE_TYPE_DELETED {
		return p.table.PrintDeleted(p.in.stdout, change.GetResource())
	}
	return p.each([]*apiv1.Resource{change.GetResource()})
}
